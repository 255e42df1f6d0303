"""Where the memory goes, as bars."""

from collections.abc import Iterator
from typing import Any

from ftlog.base.sizes import format_size
from ftlog.report.page import Page
from ftlog_repro.memory.estimate import Estimate

_NAME_WIDTH, _FIGURE_WIDTH = 23, 12


def draw_uses(page: Page, memory: dict[str, Any]) -> None:
    uses = {use: size for use, size in memory["uses"].items() if size >= memory["peak_allocated_bytes"] / 500}
    room = max(page.width - _NAME_WIDTH - _FIGURE_WIDTH - 4, 4)
    for use, size in uses.items():
        bar = "#" * max(round(room * size / max(uses.values())), 1)
        page.code(f"{use:<{_NAME_WIDTH}}{format_size(size):>{_FIGURE_WIDTH - 2}}  {bar}", indent=2)
    if memory["host_bytes"] > 1 << 30:
        page.paragraph(f"Evaluation also takes {format_size(memory['host_bytes'])} of host RAM.", indent=2)


def beside_the_peak(found: Estimate) -> Iterator[str]:
    if found.sharding:
        yield f"That is for each card, under {found.sharding}."
    yield f"torch reserves {format_size(found.reserved)}{' with expandable segments' * found.allocations.expandable}."
    if found.offloaded:
        yield f"Offloading takes {format_size(found.offloaded)} of host RAM in all."


def headroom(batch: int | None, length: int | None, card: str | None) -> Iterator[str]:
    if batch is not None:
        yield f"At this length, a batch of up to {batch:,} fits." if batch else "At this length, no batch fits."
    if length is not None:
        yield f"At this batch, rows of up to {length:,} tokens fit." if length else "At this batch, no length fits."
    if card:
        yield f"The smallest common card that would do is the {card}."
