"""A crash that follows a change of ours is the user's only if it survives a control: a run without that change."""

import linecache
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ftlog.sources.probe.folder import ProbeFolder
from ftlog_probe.core import events
from ftlog_repro.engine import endings
from ftlog_repro.engine.crash import Crash
from ftlog_repro.engine.known_limits import is_refused_by_a_gpu

# What a control may take beyond the run before it, and what its loops may be expected to.
MOST_SECONDS, _EXPECTED_SECONDS = 150, 90
_REAL_STEPS = 4
_WHATEVER_THE_LENGTH = {"ImportError", "SyntaxError", "TypeError", "AttributeError", "NotImplementedError"}
_OF_COUNTS = {"StopIteration", "IndexError", "AssertionError", "ZeroDivisionError"}
_FIGURE = re.compile(r"(?<!Errno )(?<![\d.])\d+(?!\d)")
_NOTHING_THERE = re.compile(r"empty|at least one|StopIteration")
_WIDTH = "The crash may come of the narrow copy's width, and the real model is too large to try."
_ABORT = b"terminate called without an active exception"


@dataclass(frozen=True)
class Control:
    """`changes` are to the probe's config. `doubt` says what stays open if it cannot be had, and is empty if nothing does."""

    purpose: str
    changes: Mapping[str, Any]
    doubt: str
    is_affordable: bool = True


def controls_for(crash: Crash, journal: ProbeFolder, has_bad_row: bool, stage: str) -> Iterator[Control]:
    """The likeliest first. `stage` is the one that failed. A crash that no change can explain gets none."""
    died = endings.first_crash(journal) or events.Crashed("")
    until = journal.events.index(died) if died.traceback else None
    before = [each for each in journal.events[:until] if each.rank == died.rank]
    changed = {each.what for each in before if isinstance(each, events.Changed)}
    message = died.message if died.kinds else " ".join(crash.output.decode(errors="replace").splitlines()[-3:])
    if is_refused_by_a_gpu(message, journal):
        return
    if _ABORT in crash.output and not died.kinds and journal.of(events.Exited):
        yield Control("since gloo aborted as a rank ended", {}, "gloo aborted as a rank ended, which NCCL does not.")
    if not has_bad_row and _may_be_the_width(crash, died, message, journal):
        yield Control("with the model's real width", {"real_widths": True}, _WIDTH)
    if crash.known_limit and not crash.lacks_input:  # a whole loop may have written it
        return
    if changed & {"unused rows", "rows read twice"} and (
        has_bad_row or stage == "data" or "rows read twice" in changed
    ):
        doubt = "The crash may come of rows that the rehearsal read and the job would not."
        yield Control("with only the rows that the job takes itself", {"whole_loops": True}, doubt)
    if has_bad_row:
        return
    unreached = bool(journal.of(events.Unreached))
    is_plain = not _WHATEVER_THE_LENGTH.isdisjoint(died.kinds) and "NoneType" not in message and not unreached
    if not is_plain:
        is_of_counts = (
            not _OF_COUNTS.isdisjoint(died.kinds) or _FIGURE.search(message) or _NOTHING_THERE.search(message)
        )
        is_of_length = bool(is_of_counts) or _may_be_saved_later(crash, died)
        yield from _whole([each for each in before if isinstance(each, events.Cut)], stage, is_of_length, unreached)
    if "steps" in changed and died.kinds and not (is_plain or stage == "save" or "OSError" in died.kinds):
        changes = {"real_steps_from": max(died.backwards - _REAL_STEPS, 0)}
        yield Control(
            "with real steps before the crash", changes, "The crash may come of steps that were only replayed."
        )


def _may_be_saved_later(crash: Crash, died: events.Crashed) -> bool:
    """Whether a file is missing that the script names in another place too, where it may write it."""
    name = died.message.rstrip("'\"").replace("'", "/").rpartition("/")[2] if "FileNotFoundError" in died.kinds else ""
    sources = ("".join(linecache.getlines(frame.path)) for frame in crash.frames if frame.is_users)
    return bool(name) and any(source.count(name) > 1 for source in sources)


def _whole(cuts: Sequence[events.Cut], stage: str, is_of_counts: bool, has_unreached: bool) -> Iterator[Control]:
    evaluations = [each for each in cuts if not each.is_training]
    trains = len(evaluations) < len(cuts) and stage != "evaluate"
    loops = Control(
        "with the whole loop, in case its shortening caused the crash", {"whole_loops": True},
        "The crash may come of the shortened loop, which is too long to run whole." * (is_of_counts or has_unreached),
        _are_affordable(cuts),
    )  # fmt: skip
    if evaluations and not (trains and loops.is_affordable):
        yield Control(
            "with the whole evaluation, in case its shortening caused the crash", {"whole_evaluation": True},
            "The crash may come of the shortened evaluation, which is too long to run whole." * is_of_counts,
            _are_affordable(evaluations),
        )  # fmt: skip
    if trains:
        yield loops


def _are_affordable(cuts: Sequence[events.Cut]) -> bool:
    """A loop with no known end may still end soon."""
    return sum(each.seconds or 0 for each in cuts) <= _EXPECTED_SECONDS


def _may_be_the_width(crash: Crash, died: events.Crashed, message: str, journal: ProbeFolder) -> bool:
    sizes = [pair for event in journal.of(events.Shrunk) for pair in event.sizes if pair[0] != pair[1]]
    figures = set(map(int, _FIGURE.findall(message)))
    is_own = bool(sizes and crash.frames) and (crash.frames[-1].is_users or "OSError" in died.kinds)
    is_plain = not {*_WHATEVER_THE_LENGTH, "NameError"}.isdisjoint(died.kinds)
    is_read = is_own and not is_plain and (died.reads_sizes or _checks_a_width(crash, journal))
    return is_read or any(narrow in figures for _, narrow in sizes)


def stays_open(control: Control, first: Crash, again: Crash, journal: ProbeFolder) -> bool:
    """Whether the control's own crash may still be the rehearsal's. `journal` is the control's."""
    if not control.changes:
        return _ABORT in again.output
    if "real_widths" not in control.changes or not journal.of(events.Shrunk):
        return False
    # The model was too large, so it had another narrow width, and only the script was told the real one.
    is_of_shapes = bool(re.search(r"(?i)shape|size|dim", str(again.settings.get("failure.message"))))
    narrow = {str(narrow) for event in journal.of(events.Shrunk) for _, narrow in event.sizes}
    names_it = not narrow.isdisjoint(_FIGURE.findall(str(again.settings.get("failure.message"))))
    has_changed = first.settings.get("failure.message") != again.settings.get("failure.message")
    return (has_changed and (is_of_shapes or names_it)) or _checks_a_width(again, journal)


def _checks_a_width(crash: Crash, journal: ProbeFolder) -> bool:
    """Whether the line that failed holds a tensor against a size of the real model."""
    code = next((frame.code.text for frame in crash.frames[-1:] if frame.code and frame.is_users), "")
    real = {real for event in journal.of(events.Shrunk) for real, _ in event.sizes}
    return bool(re.search(r"shape|size\(|_features|_dim\b", code) and real & set(map(int, _FIGURE.findall(code))))
