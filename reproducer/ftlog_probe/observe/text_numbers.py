"""Finds a number that arrived as text, such as YAML's 5e-5, among the values that a failing statement names."""

import linecache
import re
import traceback
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from types import FrameType
from typing import Any

from ftlog_probe.core import events, journal

_NUMBER = re.compile(r"[-+]?(?:\d+\.\d*|\.\d+|\d+(?=[eE]))(?:[eE][-+]?\d{1,2})?")
_DEEPEST_FRAMES, _DEEPEST_VALUE, _MOST_ITEMS = 4, 4, 8


def emit_text_number(error: BaseException) -> None:
    with suppress(Exception):  # it only helps to understand the crash
        frames = (frame for frame, _ in traceback.walk_tb(error.__traceback__))
        places = zip(frames, traceback.extract_tb(error.__traceback__), strict=True)
        theirs = [(frame, place) for frame, place in places if "ftlog_probe" not in place.filename]
        found = (each for frame, place in theirs[::-1][:_DEEPEST_FRAMES] for each in _in_frame(frame, place))
        for text in islice(found, 1):
            journal.emit(events.Observed({"seen.number_as_text": text}))


def _in_frame(frame: FrameType, place: traceback.FrameSummary) -> Iterator[str]:
    first = place.lineno or 1
    last = getattr(place, "end_lineno", None) or first  # from Python 3.11
    words = re.findall(r"[^\W\d]\w*", "".join(linecache.getlines(place.filename)[first - 1 : last]))
    return _within("", {**frame.f_globals, **frame.f_locals}, list(dict.fromkeys(words)), _DEEPEST_VALUE)


def _within(name: str, value: Any, words: list[str], depth: int) -> Iterator[str]:
    """Follows only the keys and attributes that the statement names, and runs none of the user's code."""
    kind = type(value)
    if kind is str:
        yield from [f"{name} = {value!r}"] if _NUMBER.fullmatch(value) else ()
    elif depth and kind in (list, tuple):
        for item in value[:_MOST_ITEMS]:
            yield from _within(name, item, words, depth - 1)
    elif depth:
        with suppress(AttributeError):
            held = value if issubclass(kind, dict) else object.__getattribute__(value, "__dict__")
            for word, item in dict.items(held) if isinstance(held, dict) else held.items():
                if type(word) is str and word in words:
                    yield from _within(word, item, words, depth - 1)
