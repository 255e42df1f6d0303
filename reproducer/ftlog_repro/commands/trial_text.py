"""The verdict on a diff, for a terminal."""

from dataclasses import replace
from typing import Any

from ftlog.report.page import Page
from ftlog_repro.commands.rehearsal_text import render_rehearsal
from ftlog_repro.proof.trial.judge import Trial
from ftlog_repro.proof.trial.signs import Weight

_HEADINGS = {
    "fixes": ("the diff fixes the fault", "green"),
    "hides": ("the diff only hides the fault", "red"),
    "does-not-help": ("the diff does not help", "red"),
    "still-fails": ("with the diff the job still fails", "red"),
    "breaks": ("the diff breaks the job", "red"),
    "inconclusive": ("inconclusive: whether the diff fixes the fault cannot be told", "yellow"),
}
_LABELS: dict[Weight, str] = {"hides": "Hides", "unclear": "Unclear", "note": "Note"}
_LOGGED = {
    "gone": "Its failure is gone.",
    "remains": "Its failure is still met.",
    "hidden": "Its failure is only hidden.",
    "unknown": "Whether its failure is gone cannot be told.",
}
_INDENT = 9


def render_trial(trial: Trial) -> str:
    """The verdict comes last, below the report on the run with the diff."""
    page, before, after = Page(), trial.before.result, trial.after
    page.heading(*_HEADINGS[trial.verdict])
    page.paragraph(trial.reason, indent=2)
    page.gap()
    for weight, label in _LABELS.items():
        for sign in trial.of_weight(weight):
            page.paragraph(sign.text, label, _INDENT)
            if cited := sign.evidence:
                page.quote(f"{cited.source}:{cited.line}  {cited.text}", indent=_INDENT + 2)
                page.paragraph(cited.note, indent=_INDENT + 2, colour="yellow")
    found = [f"{each.class_id}: {each.summary}" for each in before.findings]
    for index, text in enumerate(found or before.notes[:1] or ["It ran to its end, and nothing was found."]):
        page.paragraph(text, "" if index else "Without", _INDENT)
    if trial.logged and trial.before.verdict:
        page.paragraph(f"{_LOGGED[trial.logged]} Without the diff: {trial.before.verdict.reason}", "Log", _INDENT)
    changes = [f"{each.name}: {_shown(each.old)} -> {_shown(each.new)}" for each in trial.settings]
    for index, text in enumerate(changes or ["no setting that ftlog sees"]):
        page.paragraph(text, "" if index else "Changes", _INDENT)
    page.paragraph(", ".join(trial.files), "Files", _INDENT)
    run = render_rehearsal(replace(after.result, stages=trial.result.stages), after.memory, says_ok=False)
    return f"The run with the diff:\n\n{run}\n\n{page}"


def _shown(value: Any) -> str:
    return "not set" if value is None else f'"{value}"' if isinstance(value, str) else str(value)
