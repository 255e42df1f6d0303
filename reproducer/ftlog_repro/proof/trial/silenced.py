"""Options and operations that tell a library not to complain, or bend bad values into range."""

import re
from collections.abc import Iterator

from ftlog.diagnosis.findings import Evidence
from ftlog_probe.core import events
from ftlog_repro.proof.trial.settings import written_changes
from ftlog_repro.proof.trial.signs import Runs, Sign

_HEAD = re.compile(r"classifier|\bscore\b|qa_outputs|classification_head|\bfc\b")
_MISMATCHED = re.compile(r"size mismatch for ([\w.]+)|([\w.]+\.(?:weight|bias))\b.*MISMATCH")
_SKIPS = {"on_bad_lines": ("skip", "warn"), "errors": ("ignore", "coerce"), "ignore_errors": (True,)}
_BENDS = re.compile(r"\.cl(?:amp|ip)\w*\(|\bmin\(|%")
_NOT_FINITE = re.compile(r"nan_to_num")


def silenced_errors(runs: Runs) -> Iterator[Sign]:
    if not runs.has_ended:
        return
    for each in written_changes(runs.change):
        if each.name == "ignore_mismatched_sizes" and each.new is True:
            yield _mismatched(runs, each.place)
        elif each.name == "strict" and each.new is False and "state_dict" in runs.message:
            if b"Missing key" in runs.before.output:
                yield Sign("hides", "silenced", "With strict=False, the missing weights stay as they were.", each.place)
            else:
                yield Sign("note", "silenced", "With strict=False, the unexpected weights are left out.", each.place)
        elif each.new in _SKIPS.get(each.name, ()) and re.search(r"Parser|Decode|parse|decode", runs.message):
            text = (
                f"With {each.name}={each.new!r}, what cannot be read is passed over. How much that is was not counted."
            )
            yield Sign("unclear", "silenced", text, each.place)
    then, now = (
        {n for each in run.journal.of(events.Swept) for n in each.classes} for run in (runs.before, runs.after)
    )
    is_merged = now < then and [each.total for each in runs.before.sweeps[:1]] == [
        each.total for each in runs.after.sweeps[:1]
    ]
    if is_merged and runs.before.offending_rows and (cited := _new_line(_BENDS, runs)):
        gone = ", ".join(map(str, sorted(then - now)[:5]))
        yield Sign("hides", "silenced", f"Rows with the label {gone} now get another one that is in range.", cited)
    if cited := _new_line(_NOT_FINITE, runs):
        yield Sign("unclear", "silenced", "Values that are not finite are replaced, and their source stays.", cited)


def _mismatched(runs: Runs, cited: Evidence | None) -> Sign:
    names = [a or b for a, b in _MISMATCHED.findall(runs.before.output.decode(errors="replace"))]
    if others := [name for name in names if not _HEAD.search(name)]:
        text = f"With ignore_mismatched_sizes, {others[0]} is not loaded, and starts from random values."
        return Sign("hides", "silenced", text, cited)
    if names:
        return Sign(
            "note", "silenced", "With ignore_mismatched_sizes, the head starts anew, as new labels need.", cited
        )
    text = "With ignore_mismatched_sizes, weights of another shape start from random values. Which do was not seen."
    return Sign("unclear" if "mismatch" in runs.message else "note", "silenced", text, cited)


def _new_line(form: re.Pattern[str], runs: Runs) -> Evidence | None:
    """One that ran, and has more of this than the lines that the diff takes out."""
    for sides in runs.change.files:
        old, new = (
            [n for n in code.changed_lines() for _ in form.findall(code.lines[n - 1])]
            for code in (sides.old, sides.new)
        )
        if len(new) > len(old) and (ran := [line for line in new if line in sides.new.ran]):
            return Evidence(*sides.new.place(ran[0]), sides.new.lines[ran[0] - 1].strip())
    return None
