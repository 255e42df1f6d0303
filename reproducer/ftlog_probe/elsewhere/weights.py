"""Weights that are not on this machine. A model that is given them keeps its random ones, whose shapes it knows."""

import os
import re
from collections import OrderedDict
from contextlib import suppress
from typing import Any, NoReturn

from ftlog_probe.core import config, journal
from ftlog_probe.elsewhere.paths import is_elsewhere
from ftlog_probe.observe.state import run

_NAMES_WEIGHTS = re.compile(
    r"(?!.*(?:opt|sched|scaler|config|args|name|path)).*(?:state|model|net|weights|params|module)"
)
_POINTER = b"version https://git-lfs"


class Absent(OrderedDict[str, Any]):
    """Stands for a state dict, or for a checkpoint that holds one. Nothing else can be read from it."""

    def __init__(self, path: str) -> None:
        super().__init__()
        self._path = path

    def __contains__(self, key: object) -> bool:
        return bool(_NAMES_WEIGHTS.match(str(key).lower())) or self._give_up()

    def __getitem__(self, key: str) -> "Absent":
        return self if key in self else self._give_up()

    def get(self, key: str, default: Any = None) -> Any:
        return self[key]

    def _give_up(self, *args: Any, **kwargs: Any) -> NoReturn:
        journal.give_up(
            f"The job reads what is in {self._path}, whose weights are not on this machine. "
            f"--map {self._path}=FILE shows it a copy."
        )

    __iter__ = __len__ = keys = values = items = pop = to = eval = train = cuda = parameters = _give_up


def load(original: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Gets between the job and a function that reads weights from a file."""
    file = args[0] if args else kwargs.get("f") or kwargs.get("filename")
    path = os.fspath(file) if isinstance(file, str | os.PathLike) else ""
    if not (_lies_elsewhere(path) or _is_a_pointer(path)):
        return original(*args, **kwargs)
    journal.skipped("weights", f"the weights in {path}, which are not on this machine")
    return Absent(path)


def _lies_elsewhere(path: str) -> bool:
    """Not in a folder that the job has, or may have saved into: a misspelt name there is the job's own fault."""
    is_mapped = any(path.startswith(f"{each}/") for each in config.get().mapped)
    is_own = is_mapped or (run.backwards and os.path.isdir(os.path.dirname(path)))
    return is_elsewhere(path) and not is_own


def _is_a_pointer(path: str) -> bool:
    """What a clone without Git LFS has in place of the file."""
    with suppress(OSError, ValueError), open(path, "rb") as file:
        return file.read(len(_POINTER)) == _POINTER
    return False
