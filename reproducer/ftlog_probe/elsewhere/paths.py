"""Notes the absolute paths that the job looks for in vain. Its crash may come later, and not name them."""

import glob
import os
import pathlib
import re
import sys
from typing import Any

from ftlog_probe.core import events, journal
from ftlog_probe.core.calls import wrap
from ftlog_probe.core.frames import is_users
from ftlog_probe.observe.endings import last_words

_MOST = 20
_sought: dict[str, None] = {}
_STARTING_FOLDER = os.getcwd()


def is_elsewhere(path: str) -> bool:
    """Missing, and not a path of the project, where that would be the job's own fault."""
    return os.path.isabs(path) and not path.startswith(_STARTING_FOLDER + os.sep) and not os.path.lexists(path)


def _look(original: Any, /, *args: Any, **kwargs: Any) -> Any:
    is_path = args and isinstance(args[0], str | pathlib.PurePath)
    is_the_jobs = original.__name__ == "chdir" or is_users(sys._getframe(2).f_code.co_filename)  # IPython runs %cd
    if is_path and is_the_jobs and len(_sought) < _MOST:
        path = re.sub(r"/[^/]*[*?[].*", "", str(args[0]))  # a pattern's folder
        if is_elsewhere(path):
            _sought[path] = None
    return original(*args, **kwargs)


def install() -> None:
    def report() -> None:
        added = [each for each in sys.path if isinstance(each, str) and each not in first and is_users(each)]
        if missed := [*filter(is_elsewhere, [*_sought, *added])]:  # the job may have made them since
            journal.emit(events.Missed(missed))

    first = set(sys.path)
    last_words.append(report)
    for owner, names in (
        (os.path, ("exists", "isdir", "isfile")),
        (os, ("walk", "chdir")),
        (glob, ("glob", "iglob")),
        (pathlib.Path, ("exists", "is_dir", "is_file", "glob", "rglob")),
    ):
        for name in names:
            wrap(owner, name)(_look)
