"""Where the memory goes, as bars."""

from collections.abc import Iterator
from typing import Any

from ftlog.base.sizes import format_size
from ftlog.report.page import Page
from ftlog_repro.memory.estimate import Estimate
from ftlog_repro.memory.forecast import Forecast

_NAME_WIDTH, _FIGURE_WIDTH = 23, 12


def draw_uses(page: Page, memory: dict[str, Any]) -> None:
    uses = {use: size for use, size in memory["uses"].items() if size >= memory["peak_allocated_bytes"] / 500}
    room = max(page.width - _NAME_WIDTH - _FIGURE_WIDTH - 4, 4)
    for use, size in uses.items():
        bar = "#" * max(round(room * size / max(uses.values())), 1)
        page.code(f"{use:<{_NAME_WIDTH}}{format_size(size):>{_FIGURE_WIDTH - 2}}  {bar}", indent=2)
    if memory["host_bytes"] > 1 << 30:
        page.paragraph(f"Evaluation also takes {format_size(memory['host_bytes'])} of host RAM.", indent=2)


def show_forecast(page: Page, memory: Forecast) -> None:
    if not (found := memory.estimate):
        return
    batch = f", on the largest batch ({' x '.join(f'{size:,}' for size in memory.batch)})" if memory.batch else ""
    verdict = ", on guesses" if memory.doubt and found.assumed else f": {memory.verdict}"
    against = (
        f" of {format_size(found.capacity)}{batch}{verdict}" if found.capacity else "; --gpu holds it against a GPU"
    )
    page.paragraph(f"Simulated peak: {format_size(found.peak)}{against}.", indent=0)
    draw_uses(page, found.to_dict())
    page.paragraph(" ".join(_remarks(found, memory)), indent=2)
    page.gap()


def _remarks(found: Estimate, memory: Forecast) -> Iterator[str]:
    if found.sharding:
        yield f"That is for each GPU, under {found.sharding}."
    segments = " with expandable segments" if found.allocations.expandable else ""
    if found.lengths == "equal":
        yield f"torch reserves {format_size(found.reserved)}{segments}."
    elif found.lengths == "varying":
        yield f"As the batches change in length, torch reserves {format_size(found.reserved)}{segments}."
    else:
        least = format_size(found.allocations.reserved_at_one_length(found.peak, found.capacity))
        more = f"about {format_size(found.reserved)}" if found.capacity else "more"
        yield f"torch reserves {least}{segments} if all batches are of one length, and {more} if not."
    if found.offloaded:
        yield f"Offloading takes {format_size(found.offloaded)} of host RAM in all."
    if (batch := memory.largest_batch) is not None:
        yield f"At this length, a batch of up to {batch:,} fits." if batch else "At this length, no batch fits."
    if (length := memory.longest) is not None and not memory.doubt:  # which gives it
        yield f"At this batch, rows of up to {length:,} tokens fit." if length else "At this batch, no length fits."
    if memory.smallest_gpu:
        yield f"The smallest common GPU that would do is the {memory.smallest_gpu}."
