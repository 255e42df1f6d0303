"""What an exception that ends a process shows: its traceback, and the values at the user's last line."""

import linecache
import re
import reprlib
import textwrap
import traceback
from contextlib import suppress
from types import FrameType
from typing import Any

from ftlog_probe.core import events, journal
from ftlog_probe.core.frames import is_users
from ftlog_probe.observe.state import run
from ftlog_probe.observe.text_numbers import emit_text_number
from ftlog_probe.shrink import configs

_MOST_NAMES, _LONGEST = 6, 240


class _Short(reprlib.Repr):
    """Runs no `__repr__` of the user's."""

    def __init__(self) -> None:
        super().__init__()
        self.maxlevel, self.maxstring, self.maxdict, self.maxlist = 2, 60, 8, 4

    def repr_instance(self, value: Any, level: int) -> str:
        if type(value).__module__.partition(".")[0] in ("torch", "numpy") and hasattr(value, "shape"):
            return f"<{str(value.dtype).removeprefix('torch.')}, shape {tuple(value.shape)}>"
        return repr(value) if value is None or type(value) in (bool, float) else "..."


def emit_values(error: BaseException) -> None:
    emit_text_number(error)
    with suppress(Exception):  # they only help to understand the crash
        frames = traceback.walk_tb(error.__traceback__)
        frame, line = [each for each in frames if is_users(each[0].f_code.co_filename)][-1]
        names = re.findall(r"(?<![\w.'\"])[^\W\d]\w*(?![\w=])", linecache.getline(frame.f_code.co_filename, line))
        known = {**frame.f_globals, **frame.f_locals}
        shown = {
            name: textwrap.shorten(_Short().repr(known[name]), _LONGEST, placeholder=" ...")
            for name in names
            if name in known
        }
        values = [pair for pair in shown.items() if pair[1] != "..."][:_MOST_NAMES]
        journal.emit(events.Raised(line, frame.f_code.co_name, dict(values)))


def crash_of(error: Exception) -> events.Crashed:
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    sizes = {name for frame in frames if is_users(frame.f_code.co_filename) for name in frame.f_code.co_names}
    return events.Crashed(
        "".join(traceback.format_exception(error)),
        [kind.__name__ for kind in type(error).__mro__],
        str(error),
        run.backwards,
        reads_sizes=not configs.shrunk_names.isdisjoint(sizes),
        classes=next(filter(None, map(_classes_in, reversed(frames))), None),
    )


def _classes_in(frame: FrameType) -> int | None:
    is_loss = frame.f_code.co_name in ("cross_entropy", "nll_loss") and frame.f_globals["__name__"].startswith("torch.")
    shape = getattr(frame.f_locals.get("input"), "shape", ()) if is_loss else ()
    return int(shape[min(1, len(shape) - 1)]) if shape else None
