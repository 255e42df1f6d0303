"""Where the job calls a model. The miniature lists these sites, and the run at full size must reach them all.

A site is the user's lines on the stack, and whether an optimizer has stepped, since its state then takes memory.
"""

import linecache
import sys
import traceback
import zlib
from collections import Counter
from collections.abc import Callable
from functools import cache
from typing import Any

from ftlog_probe.core import events, journal
from ftlog_probe.core.calls import pass_on
from ftlog_probe.core.frames import is_users, users_line
from ftlog_probe.observe.state import run

_visits: Counter[str] = Counter()


class Calls:
    is_within = has_gradients = False
    outer_lines = ""  # of the frames that a script has lost, where it goes on after an error
    are_covered = False  # the run at full size makes these by itself, as it does a Trainer's evaluation


def outermost(handle: Callable[..., Any]) -> Callable[..., Any]:
    """For `wrap`. Only a call that is no part of another, and is of a module with weights, goes to `handle`."""

    def call(original: Any, module: Any, /, *args: Any, **kwargs: Any) -> Any:
        if Calls.is_within or _is_recomputing() or next(module.parameters(), None) is None:
            return original(module, *args, **kwargs)
        Calls.is_within, Calls.has_gradients = True, sys.modules["torch"].is_grad_enabled()
        try:
            return handle(original, module, *args, **kwargs)
        finally:
            Calls.is_within = False

    return call


def lines() -> str:
    frames = (each for each in traceback.walk_stack(sys._getframe()) if is_users(each[0].f_code.co_filename))
    return "".join(name_of(frame.f_code.co_filename, line) for frame, line in frames) + Calls.outer_lines


def site_of(lines: str, has_stepped: bool) -> str:
    return f"{lines}{'+' if has_stepped else '-'}"


@outermost
def note(original: Any, /, *args: Any, **kwargs: Any) -> Any:
    is_a_workers = sys.modules["torch"].utils.data.get_worker_info() is not None
    if not (Calls.are_covered or is_a_workers or journal.rank() or run.last_stage == ("load", False)):
        site = site_of(lines(), bool(run.steps))
        _visits[site] += 1
        if _visits[site] <= 2:
            journal.emit(events.Called(site, run.backwards, users_line()))
    return pass_on(original, *args, **kwargs)


def _is_recomputing() -> bool:
    return bool(sys.modules["torch"]._C._current_graph_task_id() >= 0)


@cache
def name_of(path: str, line: int) -> str:
    """Its text, and how often that came before. A patch may move the line."""
    text = linecache.getline(path, line).strip()
    earlier = sum(each.strip() == text for each in linecache.getlines(path)[:line]) if text else line
    return f"{zlib.crc32(f'{earlier} {text}'.encode(errors='replace')):08x}"
