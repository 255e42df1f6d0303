"""Whether an edit fixed a fault, and neither hid it nor changed more than its fix says."""

from ftlog.diagnosis.findings import Finding, Fix
from ftlog_probe.core import events
from ftlog_repro.engine.account import STAGES
from ftlog_repro.engine.rehearsal import Rehearsal
from ftlog_repro.patch.edits import is_same

_CHOSEN = ("training.", "lora.", "quantization.", "model.config.")


def is_progress(finding: Finding, fix: Fix, before: Rehearsal, after: Rehearsal) -> bool:
    return (
        not after.doubts
        and _is_gone(finding, before, after)
        and not _does_less(before, after)
        and not _has_side_effects(fix, before, after)
    )


def _is_gone(finding: Finding, before: Rehearsal, after: Rehearsal) -> bool:
    if after.crash and _reach(after) < _reach(before):
        return False
    if finding.role != "cause":
        # A length may need several steps, each of which cuts fewer rows or the same rows later.
        is_longer = after.settings.get("seen.longest_row", 0) > before.settings.get("seen.longest_row", 0)
        is_left = any(each.class_id == finding.class_id and each.fixes == finding.fixes for each in after.findings)
        return not (is_left and not is_longer) and not (after.crash and not before.crash)
    is_same_crash = before.crash and after.crash and before.crash.failure.likeness(after.crash.failure) == "same"
    return not is_same_crash or _reach(after) > _reach(before)


def _reach(run: Rehearsal) -> int:
    """A stage may come round again and fail then, as the rows do: first mapped, later collated."""
    return len({event.stage for event in run.journal.of(events.Staged) if event.has_passed})


def _does_less(before: Rehearsal, after: Rehearsal) -> bool:
    """Fewer rows, or a stage left out. Longer blocks are fewer by their nature."""
    rows = {sweep.set: sweep.total or 0 for sweep in after.sweeps}
    has_lost_rows = any(rows.get(sweep.set, 1 << 62) < (sweep.total or 0) for sweep in before.sweeps)
    is_regrouped = after.settings.get("seen.longest_row", 0) > before.settings.get("seen.longest_row", 1 << 62)
    skips = any(before.stages[name] != "not reached" == after.stages[name] for name in STAGES[2:])
    return (has_lost_rows and not is_regrouped) or (skips and not after.crash)


def _has_side_effects(fix: Fix, before: Rehearsal, after: Rehearsal) -> bool:
    """One constant may serve two settings."""
    wanted, old, new = fix.change.set, before.settings, after.settings
    others = (
        key for key in new if key.startswith(_CHOSEN) and key in old and key not in wanted and "length" not in key
    )
    changed = [new.get(key) for key in others if old.get(key) != new.get(key) and not isinstance(new.get(key), bool)]
    return any(is_same(value, each) for value in changed for each in wanted.values())
