"""Whose code is whose."""

import ast
import linecache
import os
import re
import sys
import sysconfig
from functools import cache
from types import FrameType

from ftlog_probe.core.events import Place

_NOT_USERS = (os.path.dirname(os.path.dirname(__file__)) + os.sep, sysconfig.get_path("stdlib") + os.sep, "<")
_IS_INSTALLED = re.compile(r"[/\\](?:site|dist)-packages[/\\]").search
WRITTEN_BY_UNSLOTH = "Unsloth"  # begins the names of its copies of trl's trainers, and of their modules
libraries: set[str] = set()  # the packages that have an adapter


def is_users(path: str) -> bool:
    return not path.startswith(_NOT_USERS) and not _IS_INSTALLED(path)


def is_library(module: object) -> bool:
    """By a module's name, and so also where the library is installed from a clone."""
    return str(module).partition(".")[0] in libraries or str(module).startswith(WRITTEN_BY_UNSLOTH)


def is_importing_a_library() -> bool:
    specs = (getattr(sys.modules.get(name), "__spec__", None) for name in libraries)
    return any(getattr(spec, "_initializing", False) and not is_users(str(spec and spec.origin)) for spec in specs)


def users_line(frame: FrameType | None = None) -> Place | None:
    """The deepest line on the stack that is no library's."""
    frame = frame or sys._getframe(1)
    while frame and not is_users(frame.f_code.co_filename):
        frame = frame.f_back
    if not frame:
        return None
    path, line = frame.f_code.co_filename, frame.f_lineno
    return {"path": os.path.abspath(path), "line": line, "text": linecache.getline(path, line).strip()}


@cache
def parsed(path: str) -> ast.AST:
    try:
        return ast.parse("".join(linecache.getlines(path)))
    except (SyntaxError, ValueError, RecursionError):
        return ast.Pass()
