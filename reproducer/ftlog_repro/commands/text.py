"""A reproduction or a check for a terminal."""

import json
from dataclasses import replace

from ftlog.report.page import Page
from ftlog.report.text import NO_COST, show_finding
from ftlog_repro.commands.chart import draw_uses, show_forecast
from ftlog_repro.commands.reading import show_left_out, show_reading
from ftlog_repro.proof.preflight import Preflight
from ftlog_repro.results import Hypothesis, Reproduction, TestedFix

_COLOURS = {"confirmed": "green", "plausible": "yellow", "inconclusive": "yellow", "refuted": "red"}
_INDENT = 9
# What follows these in a note is a command, and must not be wrapped.
APPLY_WITH, DECIDE_WITH = "Apply it with: ", "A rehearsal of your own command can decide: "


def render_reproduction(reproduction: Reproduction) -> str:
    page = Page()
    for hypothesis in reproduction.hypotheses:
        engine = f"engine: {hypothesis.engine}" if hypothesis.script else ""
        page.heading(f"{hypothesis.class_id}: {hypothesis.verdict}", _COLOURS[hypothesis.verdict], engine)
        for sentence in (hypothesis.reason, *hypothesis.observations):
            page.paragraph(sentence, indent=2)
        page.gap()
        if hypothesis.memory:
            draw_uses(page, hypothesis.memory)
            page.gap()
        _details(page, hypothesis)
        page.gap()
    for index, row in enumerate(reproduction.offending_rows):
        page.paragraph(f"{row['row']}: {row['problem']}", "" if index else "Rows", _INDENT)
        page.quote(row.get("text", ""), indent=_INDENT + 2)
    page.gap()
    for note in reproduction.notes:
        words, introduction, command = note.partition(DECIDE_WITH if DECIDE_WITH in note else APPLY_WITH)
        page.paragraph(words + introduction, indent=0)
        page.code(command, indent=2)
    if any(hypothesis.fixes for hypothesis in reproduction.hypotheses):
        page.paragraph(reproduction.tested_on, indent=0)
    return str(page)


def render_preflight(result: Preflight) -> str:
    page, memory = Page(), result.memory
    show_reading(page, result.settings)
    _assumed(page, memory.estimate.assumed if memory and memory.estimate else {})
    show_left_out(page, result.settings)
    page.gap()
    if result.status == "ok":
        page.heading("ok: no failure foreseen" + ("" if memory else ", but memory was not checked"), "green")
    elif result.status == "inconclusive":
        page.heading("inconclusive: no failure foreseen, but not all could be checked", "yellow")
    for finding in result.findings:
        is_searched = memory and finding is memory.finding and memory.fixes
        show_finding(page, replace(finding, fixes=()) if is_searched else finding)
        page.gap()
    for doubt in result.doubts:
        page.paragraph(doubt, indent=2)
    page.gap()
    if memory:
        show_forecast(page, memory)
        for tested in memory.fixes:
            _fix(page, tested)
    page.gap()
    for note in result.notes:
        page.paragraph(note, indent=0)
    return str(page)


def _assumed(page: Page, assumed: dict[str, object]) -> None:
    for index, (key, value) in enumerate(assumed.items()):
        text = value if isinstance(value, str) else json.dumps(value)
        page.paragraph(f"{key} = {text}", "" if index else "Assumed", _INDENT)


def _fix(page: Page, tested: TestedFix) -> None:
    page.paragraph(f"{tested.fix.id}: {tested.fix.summary}", "Passed" if tested.passed else "Failed", _INDENT)
    page.code(tested.fix.code, _INDENT + 2)
    for step in tested.next_failures:
        remedy = f"Fixed too: {step.fix.summary}" if step.fix else "No fix got further."
        page.paragraph(f"Next comes {step.class_id}: {step.summary}. {remedy}", indent=_INDENT)
    has_cost = tested.passed and tested.fix.cost not in NO_COST
    page.paragraph(tested.detail, indent=_INDENT)
    page.paragraph(f"Cost: {tested.fix.cost}" if has_cost else "", indent=_INDENT)


def _details(page: Page, hypothesis: Hypothesis) -> None:
    _assumed(page, hypothesis.assumed)
    for index, advice in enumerate(hypothesis.find_out):
        page.paragraph(advice, "" if index else "Check", _INDENT)
    for tested in hypothesis.fixes:
        _fix(page, tested)
