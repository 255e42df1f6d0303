"""Whether an edit fixed a fault, and neither hid it nor changed more than its fix says."""

from dataclasses import dataclass

from ftlog.diagnosis.findings import Finding, Fix
from ftlog_probe.core import events
from ftlog_repro.engine.account import STAGES
from ftlog_repro.engine.rehearsal import Rehearsal
from ftlog_repro.patch.edits import earlier_offset, is_same
from ftlog_repro.patch.project import Project

_CHOSEN = ("training.", "lora.", "quantization.", "model.config.")


@dataclass(frozen=True)
class Outcome:
    project: Project
    run: Rehearsal

    @property
    def places(self) -> list[tuple[str, int]]:
        """The project's lines in the traceback, the outermost first."""
        frames = (each for each in self.run.crash.frames if each.is_users) if self.run.crash else ()
        return [at for frame in frames if (at := self.project.offset(frame.path, frame.lineno))]


def gain(before: Outcome, after: Outcome) -> int:
    """Above 0 if the edited job gets further, below 0 if it stops sooner, and 0 if that cannot be told."""
    if after.run.settings.get("seen.finished"):
        return 1
    if stages := after.run.stages_passed - before.run.stages_passed:
        return stages
    if not after.run.crash:  # it was stopped, and has no traceback to compare
        return len(_begun(after.run) - _begun(before.run))
    for (path, old), (new_path, new) in zip(before.places, after.places, strict=False):
        if path != new_path:
            break
        if moved := earlier_offset(before.project.texts[path], after.project.texts[path], new) - old:
            return moved
    return 0


def is_progress(finding: Finding, fix: Fix, before: Rehearsal, after: Rehearsal, gain: int) -> bool:
    """A run that ends in doubt, as at a last line that needs the network, counts only if it surely got further."""
    is_beyond_doubt = not after.doubts or (gain > 0 and bool(before.crash) and not after.settings.get("seen.finished"))
    return (
        is_beyond_doubt
        and _is_gone(finding, before, after, gain)
        and not _does_less(before, after)
        and not _has_side_effects(fix, before, after)
    )


def _is_gone(finding: Finding, before: Rehearsal, after: Rehearsal, gain: int) -> bool:
    if after.crash and after.stages_passed < before.stages_passed:
        return False
    if finding.role != "cause":
        # A length may need several steps, each of which cuts fewer rows or the same rows later.
        is_longer = after.settings.get("seen.longest_row", 0) > before.settings.get("seen.longest_row", 0)
        is_left = any(each.class_id == finding.class_id and each.fixes == finding.fixes for each in after.findings)
        return not (is_left and not is_longer) and not (after.crash and not before.crash)
    is_same_crash = before.crash and after.crash and before.crash.failure.likeness(after.crash.failure) == "same"
    return not is_same_crash or gain > 0


def _begun(run: Rehearsal) -> set[str]:
    return {event.stage for event in run.journal.of(events.Staged)}


def _does_less(before: Rehearsal, after: Rehearsal) -> bool:
    """Fewer rows, or a stage left out. Longer blocks are fewer by their nature."""
    rows = {sweep.set: sweep.total or 0 for sweep in after.sweeps}
    has_lost_rows = any(rows.get(sweep.set, 1 << 62) < (sweep.total or 0) for sweep in before.sweeps)
    is_regrouped = after.settings.get("seen.longest_row", 0) > before.settings.get("seen.longest_row", 1 << 62)
    skips = any(before.stages[name] != "not reached" == after.stages[name] for name in STAGES[2:])
    return (has_lost_rows and not is_regrouped) or (skips and bool(after.settings.get("seen.finished")))


def _has_side_effects(fix: Fix, before: Rehearsal, after: Rehearsal) -> bool:
    """One constant may serve two settings."""
    wanted, old, new = fix.change.set, before.settings, after.settings
    others = (
        key for key in new if key.startswith(_CHOSEN) and key in old and key not in wanted and "length" not in key
    )
    changed = [new.get(key) for key in others if old.get(key) != new.get(key) and not isinstance(new.get(key), bool)]
    return any(is_same(value, each) for value in changed for each in wanted.values())
