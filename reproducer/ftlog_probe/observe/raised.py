"""The values at the user's last line, when an exception ends the job."""

import linecache
import re
import reprlib
import sys
import textwrap
import traceback
from contextlib import suppress
from typing import Any

from ftlog_probe.core import events, journal
from ftlog_probe.core.frames import is_users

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


def emit_the_last() -> None:
    # Python keeps it here whichever excepthook the job has installed.
    if error := getattr(sys, "last_value", None):
        emit_values(error)
