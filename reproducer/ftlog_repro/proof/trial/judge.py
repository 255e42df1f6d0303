"""Rehearses a command without a diff and with it, and says what the diff does."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from ftlog.diagnosis.findings import UNKNOWN_CLASS, Finding
from ftlog.diagnosis.rules.library import Library
from ftlog_probe.core.config import Config
from ftlog_repro.engine.launch import Terms
from ftlog_repro.engine.rehearsal import Rehearsal
from ftlog_repro.proof.against import Logged
from ftlog_repro.proof.outcome import Follower, Outcome, rehearse_fully
from ftlog_repro.proof.trial.applying import apply_diff
from ftlog_repro.proof.trial.caught import broken_off, caught_errors
from ftlog_repro.proof.trial.code import Change
from ftlog_repro.proof.trial.cuts import statements_to_size
from ftlog_repro.proof.trial.rows import dropped_rows
from ftlog_repro.proof.trial.settings import Changed, changed_settings, lowered_settings
from ftlog_repro.proof.trial.signs import Runs, Sign, Weight
from ftlog_repro.proof.trial.silenced import silenced_errors
from ftlog_repro.proof.trial.skipped import skipped_work

Name = Literal["fixes", "hides", "does-not-help", "still-fails", "breaks", "inconclusive"]
Fate = Literal["gone", "remains", "hidden", "unknown"]
_JUDGES = (caught_errors, skipped_work, lowered_settings, dropped_rows, silenced_errors)


@dataclass(frozen=True)
class Trial:
    """`failure` is what became of the fault that the command has without the diff, and `logged` of the log's."""

    verdict: Name
    reason: str
    failure: Fate
    logged: Fate | None
    signs: Sequence[Sign]
    settings: Sequence[Changed]
    files: Sequence[str]
    before: Outcome
    after: Outcome

    def of_weight(self, weight: Weight) -> list[Sign]:
        return [sign for sign in self.signs if sign.weight == weight]

    @property
    def result(self) -> Rehearsal:
        """The run with the diff, where hiding is one more finding, and a verdict that is open one more doubt."""
        run = self.after.result
        hiding = [
            Finding(
                UNKNOWN_CLASS,
                "latent",
                "high",
                f"The diff hides the fault. {each.text}",
                (*filter(None, [each.evidence]),),
            )
            for each in self.of_weight("hides")
        ]
        doubts = (*run.doubts, self.reason) if self.verdict == "inconclusive" else run.doubts
        is_swallowed = any(each.kind == "caught" for each in self.of_weight("hides"))
        stages = run.stages | dict.fromkeys(broken_off(run) if is_swallowed else (), "failed")
        return replace(run, stages=stages, findings=(*run.findings, *hiding), doubts=doubts)

    def to_dict(self) -> dict[str, Any]:
        before = self.before.result
        weights: dict[str, Weight] = {"hides": "hides", "unclear": "unclear", "notes": "note"}
        return {
            "verdict": self.verdict,
            "reason": self.reason,
            "ran_to_its_end": bool(self.after.small.settings.get("seen.finished")),
            "failure": self.failure,
            "logged_failure": self.logged,
            **{key: [sign.to_dict() for sign in self.of_weight(weight)] for key, weight in weights.items()},
            "settings": [each.to_dict() for each in self.settings],
            "files": list(self.files),
            "without": {
                "status": before.status,
                "stages": before.stages,
                "findings": [each.to_dict() for each in before.findings],
                "notes": before.notes,
            },
        }


def try_diff(
    diff: str,
    command: Sequence[str],
    config: Config,
    terms: Terms,
    library: Library,
    logged: Logged | None = None,
    *,
    before: Outcome | None = None,
    largest: bool = False,
    follower: Follower = lambda _: None,
    progress: Callable[[str], None] = lambda _: None,
) -> Trial:
    """Raises InputError if the diff does not apply. To try several, pass the first trial's `before` to the others."""
    edited = apply_diff(diff)
    change, config = Change.of(edited), replace(config, follows_code=True)
    if not before:
        progress("starting the command as it is")
        before = rehearse_fully(command, config, terms, library, logged, False, follower, progress)
    progress("starting it with the diff")
    config, terms = replace(config, sized=statements_to_size(change)), replace(terms, files=edited.new)
    after = rehearse_fully(command, config, terms, library, logged, largest, follower, progress)
    return judged(before, after, change, sorted(edited.new))


def judged(before: Outcome, after: Outcome, change: Change, files: Sequence[str]) -> Trial:
    change.add_runs(before.small.journal, after.small.journal)
    runs = Runs(before.small, after.small, change)
    signs = [*dict.fromkeys(sign for judge in _JUDGES for sign in judge(runs))]
    failure = _fate(before.result, after.result, signs)
    logged = _logged_fate(before, after, failure)
    verdict, reason = _verdict(before, after.result, failure, logged, signs)
    return Trial(verdict, reason, failure, logged, signs, changed_settings(runs), files, before, after)


def _fate(before: Rehearsal, after: Rehearsal, signs: Sequence[Sign]) -> Fate:
    if not before.findings:
        return "unknown"
    first, weights = before.findings[0], {sign.weight for sign in signs}
    if before.crash and first.role == "cause":
        is_alike = after.crash and before.crash.failure.likeness(after.crash.failure) in ("same", "other figures")
        if is_alike and after.stages_passed <= before.stages_passed:
            return "remains"
        has_passed = after.settings.get("seen.finished") or (
            after.stages_passed > before.stages_passed and not is_alike
        )
    else:
        alike = [each.class_id for each in before.findings if each.class_id in {own.class_id for own in after.findings}]
        if len(alike) == len(before.findings):
            return "remains"
        has_passed = after.settings.get("seen.finished") and not after.doubts
    return "hidden" if "hides" in weights else "gone" if has_passed and "unclear" not in weights else "unknown"


def _logged_fate(before: Outcome, after: Outcome, failure: Fate) -> Fate | None:
    if not (before.verdict and after.verdict):
        return None
    if after.verdict.name == "confirmed":
        return "remains"
    if before.verdict.name == "confirmed":
        return failure
    # Another fault may have stood in its way.
    return "gone" if failure == "gone" and after.verdict.name == "refuted" else "unknown"


def _verdict(
    before: Outcome, after: Rehearsal, failure: Fate, logged: Fate | None, signs: Sequence[Sign]
) -> tuple[Name, str]:
    weights, given = {sign.weight for sign in signs}, before.result
    ends = "runs to its end" if after.settings.get("seen.finished") else "gets past its failure"
    if failure == "remains":
        return "does-not-help", "With the diff, the job has the same fault."
    if logged == "remains":
        return "does-not-help", "With the diff, the job meets the logged failure."
    if "hides" in weights:
        return "hides", "The diff passes over an error, or has the job do less than it was meant to."
    if after.findings and given.status == "ok":
        return "breaks", "Without the diff nothing was found, and with it there is a fault."
    if after.findings and failure == "gone":
        return "still-fails", "The first fault is gone, but the job has another."
    if after.findings:
        return "still-fails", "With the diff the job has another fault, and that the first is gone was not shown."
    if after.status != "ok":
        past = f"With the diff the job {ends}, but" if failure == "gone" else "With the diff,"
        return "inconclusive", f"{past} not all of it could be rehearsed."
    passes = "With the diff the job runs to its end"
    if not given.findings:
        why = "it does so without the diff too" if given.status == "ok" else "the rehearsal without it got to no answer"
        return "inconclusive", f"{passes}, but {why}. So nothing shows that the diff mends a fault."
    if "unclear" in weights:
        return "inconclusive", f"{passes}, but whether the diff mends the fault or passes over it cannot be told."
    if logged == "unknown":
        return "inconclusive", f"{passes} and its fault is gone, but that this was the logged failure was not shown."
    gone = "The logged failure" if logged else "The fault"
    return "fixes", f"{passes}. {gone} is gone, and no sign of hiding was found."
