"""Reports which frames of a logged traceback this run passes through.

A point is a function in a file. In the user's own code it is the logged line too, as long as the file still has it.
"""

import linecache
import os
import threading
from functools import cache
from types import CodeType, FrameType
from typing import Any

from ftlog_probe.core import config, events, journal, tracing
from ftlog_probe.core.frames import is_users

_open: dict[int, dict[str, Any]] = dict(enumerate(map(dict, config.get().points)))
_files = {point["file"].rpartition("/")[2] for point in _open.values()}


def _pass(index: int) -> None:
    if _open.pop(index, None):
        journal.emit(events.Passed(index))


@cache
def _points_in(path: str) -> list[int]:
    if os.path.basename(path) not in _files:
        return []
    # A library's file is named with its folder, and the user's alone.
    names = ("/".join(path.split(os.sep)[-2:]), os.path.basename(path) if is_users(path) else None)
    own = {index: point for index, point in _open.items() if point["file"] in names}
    text = "".join(linecache.getlines(path))
    for index, point in own.items():
        if point["function"].isidentifier() and f"def {point['function']}(" not in text:
            _pass(index)  # the file is in use, and no longer has that function
        elif point["code"] not in text:
            point["code"] = ""
    return list(own)


def _waiting(code: CodeType) -> list[int]:
    return [n for n in _points_in(code.co_filename) if n in _open and _open[n]["function"] == code.co_name]


def _on_line(frame: FrameType) -> None:
    for index in _waiting(frame.f_code):
        if _open[index]["code"] in linecache.getline(frame.f_code.co_filename, frame.f_lineno):
            _pass(index)
    if not _open:
        tracing.unfollow(_on_line)


if _open:
    threading.settrace(tracing.on_call)
    tracing.follow(_on_line, _points_in)
