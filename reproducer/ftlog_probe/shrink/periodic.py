"""Whether a loop should go on, for code of the user's that runs only at a later step.

While it trains, each test in the user's code is followed. One that reads a count of steps shows when it will flip.
A step here is a batch, or under Trainer an optimizer step.
"""

import collections
import linecache
import math
import os
import statistics
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from types import FrameType

from ftlog_probe.core import events, journal, tracing
from ftlog_probe.core.calls import safely
from ftlog_probe.observe.endings import last_words
from ftlog_probe.observe.state import run
from ftlog_probe.shrink import replay
from ftlog_probe.shrink.conditions import Condition, Counter
from ftlog_probe.shrink.source import Test, tests_in

# The seconds of going on that code is worth: within so many optimizer steps, beyond them, and for its second time.
_NEAR, _SECONDS_IF_NEAR, _SECONDS_IF_FAR, _SECONDS_FOR_AGAIN = 512, 100, 25, 10
_FLIPS_OF_TWO_TIMES = 3
# One line may serve several intervals in one step, as in a helper or in two callbacks of one class.
_MOST_VISITS = 4
_TIMED = 5
_SLOW_SECONDS, CHEAP_SECONDS = 0.02, 0.03


@dataclass
class _Followed:
    condition: Condition
    test: Test
    place: events.Place
    is_under_a_trainer: bool


@dataclass
class _Loop:
    step: int = 0
    open_passes: int = 0
    pass_length: int | None = None
    left_out: float = 0
    further_steps: int = 0
    further_seconds: float = 0
    flipped_at: int = -2
    clock: float = 0
    seconds: "collections.deque[float]" = field(default_factory=lambda: collections.deque(maxlen=_TIMED))


_loop = _Loop()
_followed: dict[tuple[Test, int], _Followed] = {}
_counters: dict[tuple[object, ...], Counter] = {}
_visits: "collections.Counter[Test]" = collections.Counter()


@contextmanager
def following() -> Iterator[None]:
    _loop.open_passes += 1
    _loop.clock = _now() if _loop.open_passes == 1 else _loop.clock
    tracing.follow(_on_line, tests_in)
    try:
        yield
    finally:
        _loop.open_passes -= 1
        if not _loop.open_passes:
            tracing.unfollow(_on_line)


@contextmanager
def paused() -> Iterator[None]:
    """For the making of batches, whose code counts rows and not steps."""
    tracing.unfollow(_on_line)
    try:
        yield
    finally:
        if _loop.open_passes:
            tracing.follow(_on_line, tests_in)


def begin_pass(length: int | None, trains: bool) -> None:
    if trains or not _loop.open_passes:  # and not an evaluation within the loop
        _loop.pass_length = length if trains else _loop.pass_length
        for counter in _counters.values():
            counter.begin_pass()


def end_step() -> None:
    _loop.step += 1
    _loop.seconds.append(_now() - _loop.clock)
    _loop.clock = _now()
    _visits.clear()
    replay.end_step()


def step_seconds() -> float:
    return statistics.median_low(_loop.seconds or [0])


def make_cheap() -> None:
    """A loop whose steps are quick takes them as they are."""
    if step_seconds() > _SLOW_SECONDS:
        replay.start()


def goes_on(most: float = math.inf) -> bool:
    """Whether a test will flip within `most` steps, and within the time that this is worth."""
    cost = min(_loop.seconds) if _loop.further_steps > _TIMED else 0  # steps may yet become cheap
    # The step after a save or an evaluation meets what that has left behind.
    is_wanted = bool(_loop.further_steps) and _loop.step <= _loop.flipped_at + 1
    for followed, due in _awaited(most):
        is_near = due * run.steps <= _NEAR * _loop.step
        worth = _SECONDS_FOR_AGAIN if followed.condition.flips else _SECONDS_IF_NEAR if is_near else _SECONDS_IF_FAR
        is_wanted |= _loop.further_seconds + max(due - _loop.step, 1) * max(cost, 0.001) <= worth
    if is_wanted:
        _loop.further_seconds += _loop.seconds[-1] if _loop.further_steps and _loop.seconds else 0
        _loop.further_steps += 1
    return is_wanted


def cut(left: float, seconds: float) -> None:
    """Training ends `left` steps before the real run's would, which would take `seconds` here."""
    _loop.left_out += left
    if _emit_unreached not in last_words:
        last_words.append(_emit_unreached)
    journal.emit(events.Cut(True, seconds if math.isfinite(seconds) else None))


def note_own_end() -> None:
    """The job has left its loop by its own count, so the shortened passes have cost it no step."""
    _loop.left_out = 0


def _awaited(most: float) -> Iterator[tuple[_Followed, float]]:
    """Each test that has yet to flip, or to come round again, with the step at which it will."""
    open_tests = [each for each in _followed.values() if each.condition.flips < _FLIPS_OF_TWO_TIMES]
    dues = [(each, each.condition.due(_loop.pass_length)) for each in open_tests]
    ends = [due for each, due in dues if each.test.ends_loop and not each.condition.flips]
    last = min([_loop.step + most, *ends])
    for each, due in dues:
        is_open = not each.test.is_bare and (not each.condition.flips or each.condition.is_periodic)
        # A test within a rare branch is overdue until that comes round.
        if is_open and math.isfinite(due) and _loop.step - _NEAR <= due <= last:
            yield each, due


def _emit_unreached() -> None:
    for each in _followed.values() if _loop.left_out else ():
        # A trainer is stopped within its first epochs, whereas a hand-written loop goes through all.
        is_missed = each.condition.is_unreadable or (each.is_under_a_trainer and each.condition.counts_epochs)
        if is_missed and not each.test.is_bare:
            where = f"{os.path.basename(each.place['path'])}:{each.place['line']}"
            journal.skipped(
                "steps", f"perhaps the code behind `{each.place['text']}` ({where}), which was not followed"
            )
    for each, due in _awaited(_loop.left_out):
        if not each.condition.flips and due >= _loop.step:
            journal.emit(events.Unreached(each.place, _loop.step, each.condition.is_periodic))


def _on_line(frame: FrameType) -> None:
    for test in tests_in(frame.f_code.co_filename).get(frame.f_lineno, ()):
        if (visit := _visits[test]) < _MOST_VISITS:
            _visits[test] += 1
            safely(_visit, frame, test, visit)


def _visit(frame: FrameType, test: Test, visit: int) -> None:
    if (test, visit) not in _followed:
        path, line, scope = frame.f_code.co_filename, frame.f_lineno, frame.f_code.co_firstlineno

        def counter_for(name: str) -> Counter:
            is_known = run.is_training is not None and name.endswith(".global_step>")
            return _counters.setdefault((path, scope, name, visit), Counter(stride=int(is_known)))

        place = events.Place(path=os.path.abspath(path), line=line, text=linecache.getline(path, line).strip())
        _followed[test, visit] = _Followed(Condition(test.node, counter_for), test, place, run.is_training is not None)
    condition = _followed[test, visit].condition
    if (flips := condition.flips) < _FLIPS_OF_TWO_TIMES:
        condition.visit(frame, _loop.step)
        if condition.flips and not flips and condition.counters:
            _loop.flipped_at = _loop.step
            replay.forget()


def _now() -> float:
    return time.monotonic() - run.seconds_swept
