"""A rehearsal for a terminal."""

from pathlib import Path
from typing import TYPE_CHECKING

from ftlog.report.page import Page
from ftlog.report.text import show_finding
from ftlog_repro.commands.chart import show_forecast
from ftlog_repro.commands.patch_text import show_patch
from ftlog_repro.commands.reading import show_reading
from ftlog_repro.engine.account import Sweep
from ftlog_repro.engine.rehearsal import Rehearsal
from ftlog_repro.memory.forecast import Forecast
from ftlog_repro.proof.against import Verdict

if TYPE_CHECKING:
    from ftlog_repro.patch.result import Patch

_COLOURS = {"confirmed": "red", "refuted": "green", "inconclusive": "yellow"}
_INDENT = 9
_LONGEST_STRETCH = 240
_MOST_STRETCHES = 6


def render_rehearsal(
    result: Rehearsal,
    memory: Forecast | None,
    verdict: Verdict | None = None,
    patch: "Patch | None" = None,
    patch_file: Path | None = None,
    says_ok: bool = True,
) -> str:
    page = Page()
    if verdict:
        page.heading(f"against the log: {verdict.name}", _COLOURS[verdict.name])
        page.paragraph(verdict.reason, indent=2)
        page.gap()
    if result.status == "ok" and says_ok:
        page.heading("ok: it ran to its end, and nothing was found", "green")
    elif result.status == "inconclusive":
        page.heading("inconclusive: nothing was found, but not all could be rehearsed", "yellow")
    for finding in result.findings:
        show_finding(page, finding)
        page.gap()
    for note in result.notes:
        page.paragraph(note, indent=2)
    page.gap()
    for index, row in enumerate(result.offending_rows):
        page.paragraph(f"{row['row']}: {row['problem']}", "" if index else "Bad row", _INDENT)
        page.quote(row["text"], indent=_INDENT + 2)
    page.gap()
    unreached = "not in this run" if result.settings.get("seen.finished") else "not reached"
    states = (f"{name} {state.replace('not reached', unreached)}" for name, state in result.stages.items())
    page.paragraph(", ".join(states), "Stages", _INDENT)
    if any(key.startswith(("model.", "training.")) for key in result.settings):
        show_reading(page, result.settings, "Seen")
    page.paragraph("; ".join(map(_swept, result.sweeps)), "Swept", _INDENT)
    if any(is_learnt for _, is_learnt in result.row):
        page.paragraph(_marked(result.row), "Row", _INDENT)
        page.paragraph("The model learns what stands [[in brackets]].", indent=_INDENT)
    page.paragraph("; ".join(result.skipped), "Not run", _INDENT)
    if result.needs:
        page.paragraph(f"{', '.join(result.needs)} on the machine that trains. Stand-ins ran here.", "Needs", _INDENT)
    page.gap()
    if memory:
        show_forecast(page, memory)
        page.paragraph(" ".join(memory.notes), indent=0)
    page.paragraph(result.protection, indent=0)
    if patch and patch_file:
        page.gap()
        show_patch(page, patch, patch_file)
    return str(page)


def _swept(sweep: Sweep) -> str:
    rows = "rows" if sweep.set == "first" else f"{sweep.set} rows"
    if sweep.is_whole:
        is_part = sweep.total and sweep.rows < sweep.total
        return (
            f"the {sweep.rows:,} of {sweep.total:,} {rows} that the job takes"
            if is_part
            else f"all {sweep.rows:,} {rows}"
        )
    total = f" of {sweep.total:,}" if sweep.total else ""
    return f"only {sweep.rows:,}{total} {rows}"


def _marked(row: list[tuple[str, bool]]) -> str:
    half = _MOST_STRETCHES // 2
    stretches = row if len(row) <= _MOST_STRETCHES else [*row[:half], (" ... ", False), *row[-half:]]
    texts = ((_shortened(text).replace("\n", "\\n"), is_learnt) for text, is_learnt in stretches)
    return "".join(f"[[{text}]]" if is_learnt else text for text, is_learnt in texts)


def _shortened(text: str) -> str:
    half = _LONGEST_STRETCH // 2
    return text if len(text) <= _LONGEST_STRETCH else f"{text[:half]} ... {text[-half:]}"
