"""Shares Python's one trace function. It slows every call, so it is set only while somebody follows lines."""

import sys
import traceback
from collections.abc import Callable
from types import FrameType
from typing import Any

Follower = Callable[[FrameType], object]
# Each gets a frame before each line that it runs, if it wants that frame's file.
_followers: dict[Follower, Callable[[str], object]] = {}
# Those that also hear of a frame's return, and of each error that passes through it.
Leaving = Callable[[FrameType, BaseException | None], object]
_leaving: list[tuple[Leaving, Callable[[str], object]]] = []


def follow(follower: Follower, wants: Callable[[str], object], leaving: Leaving | None = None) -> None:
    """In this thread, and also in the frames that are running now."""
    _followers[follower] = wants
    if leaving:
        _leaving.append((leaving, wants))
    for frame, _ in traceback.walk_stack(sys._getframe()):
        if wants(frame.f_code.co_filename):
            frame.f_trace = _on_line
    sys.settrace(on_call)


def unfollow(follower: Follower) -> None:
    if _followers.pop(follower, None) and not _followers:
        sys.settrace(None)


def on_call(frame: FrameType, event: str, _: Any) -> Any:
    path = frame.f_code.co_filename
    for wants in tuple(_followers.values()):
        if wants(path):
            return _on_line
    return None


def _on_line(frame: FrameType, event: str, value: Any) -> Any:
    if event == "line":
        for follower, wants in tuple(_followers.items()):
            if wants(frame.f_code.co_filename):
                follower(frame)
    else:
        for leaving, wants in _leaving:
            if wants(frame.f_code.co_filename):
                leaving(frame, value[1] if event == "exception" else None)
    return _on_line
