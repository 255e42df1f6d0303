"""For judging a diff: which lines of the project run, and which errors pass through them, caught or not."""

import os
import threading
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from types import CodeType, FrameType
from typing import Any

from ftlog_probe.core import config, events, journal, tracing
from ftlog_probe.core.frames import is_users
from ftlog_probe.observe.state import run

_MOST_ERRORS, _LONGEST = 2000, 2000  # for each line, and of a message
_SIZED = ("list", "tuple", "Dataset", "DataFrame", "ndarray")
_seen: set[tuple[str, int]] = set()
_errors: Counter[tuple[str, int]] = Counter()
_to_size = {(path, line): (first, last) for path, first, last in config.get().sized for line in range(first, last + 1)}
_sized_in: dict[tuple[str, int], list[CodeType]] = {}


@dataclass
class _Sizing:
    first: int
    last: int
    line: int
    before: dict[str, int]
    jumps: Counter[tuple[int, int]] = field(default_factory=Counter)


_sizing: dict[FrameType, _Sizing] = {}


@cache
def _name(path: str) -> str:
    """Empty for code that is not the project's. A library's clone may lie in its folder."""
    name = os.path.abspath(path)
    is_own = is_users(path) and not any(
        f"{os.sep}src{os.sep}{each}{os.sep}" in name for each in ("transformers", "trl")
    )
    return name.replace(os.environ.get(journal.MIRROR, ""), "") if is_own else ""


def _on_line(frame: FrameType) -> None:
    if not (line := frame.f_lineno):
        return
    if (place := (frame.f_code.co_filename, line)) not in _seen:
        _seen.add(place)
        journal.emit(events.Ran(_name(place[0]), line))
    if _to_size:
        _size(frame, line)


def _size(frame: FrameType, line: int) -> None:
    if sizing := _sizing.get(frame):
        if sizing.first <= line <= sizing.last:
            sizing.jumps[sizing.line, line] += 1
            sizing.line = line
            return
        _emit_sizes(frame)
    name = _name(frame.f_code.co_filename)
    if lines := _to_size.get((name, line)):
        earlier = _sized_in.setdefault((name, lines[0]), [])
        # A lambda or a comprehension in it has the same lines.
        if not earlier or (earlier[0] is frame.f_code and len(earlier) < events.MOST_SIZINGS):
            earlier.append(frame.f_code)
            _sizing[frame] = _Sizing(*lines, line, _sizes(frame))


def _on_leaving(frame: FrameType, error: BaseException | None) -> None:
    if error is None:
        return _emit_sizes(frame) if frame in _sizing else None
    place = frame.f_code.co_filename, frame.f_lineno
    if isinstance(error, Exception) and not isinstance(error, StopIteration) and _errors[place] < _MOST_ERRORS:
        _errors[place] += 1
        stage, has_passed = run.last_stage
        stage = "" if has_passed or stage in ("load", "data") else stage
        with suppress(Exception):  # the error's own __str__ may fail
            kinds = [kind.__name__ for kind in type(error).__mro__]
            journal.emit(events.Met(_name(place[0]), place[1], kinds, str(error)[:_LONGEST], stage, run.backwards))
    return None


def _emit_sizes(frame: FrameType) -> None:
    sizing = _sizing.pop(frame)
    jumps = [[*lines, count] for lines, count in sizing.jumps.items()]
    journal.emit(events.Sized(_name(frame.f_code.co_filename), sizing.first, sizing.before, _sizes(frame), jumps))


def _sizes(frame: FrameType) -> dict[str, int]:
    """Runs no `__len__` of the user's."""
    values: dict[str, Any] = {**frame.f_globals, **frame.f_locals}
    found = {}
    for name, value in values.items():
        kind = type(value)
        if kind.__name__ in _SIZED and kind.__module__.startswith(("builtins", "datasets.", "pandas", "numpy")):
            with suppress(TypeError):
                found[name] = len(value)
    return found


if config.get().follows_code:
    threading.settrace(tracing.on_call)
    tracing.follow(_on_line, _name, _on_leaving)
