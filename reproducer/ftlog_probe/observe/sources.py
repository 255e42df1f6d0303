"""Reports which files of the project, and which modules of the large libraries, a process has used."""

import atexit
import os
import sys
from functools import cache
from typing import Any

from ftlog_probe.core import config, events, journal
from ftlog_probe.core.frames import is_library, is_users

_EDITABLE = (".yaml", ".yml", ".json", ".toml", ".ini", ".cfg", ".ipynb", *events.TEMPLATE_SUFFIXES)


def _audit(event: str, values: tuple[Any, ...]) -> None:
    if event == "exec" and (path := getattr(values[0], "co_filename", "")).endswith(".py"):
        _emit_source(path)
    elif event == "open" and isinstance(values[0], str | os.PathLike):
        path, is_written = str(values[0]), values[2] & (os.O_WRONLY | os.O_RDWR)
        if path.lower().endswith(_EDITABLE) and not is_written:
            _emit_source(path)


@cache
def _emit_source(path: str) -> None:
    if is_users(path):
        journal.emit(events.Source(os.path.abspath(path)))


def _emit_modules() -> None:
    journal.emit(events.Imported([name for name in list(sys.modules) if is_library(name)]))


if config.get().lists_sources:
    sys.addaudithook(_audit)
    atexit.register(_emit_modules)
