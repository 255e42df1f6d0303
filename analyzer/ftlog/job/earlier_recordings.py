"""Moves a recording out of the next one's way, and keeps the last few that hold a failure."""

import os
import re
from contextlib import suppress
from pathlib import Path

from ftlog.base.authorship import author_of
from ftlog.base.errors import InputError
from ftlog.run.case import load_case
from ftlog.sources.probe.folder import CASE, RECORDED, ProbeFolder
from ftlog_probe.core import config, journal

ENDED_WELL, GITIGNORE = "ended-well", ".gitignore"
_EARLIER = re.compile(r"earlier-([0-9]+)")
_NAMES = {config.FILE, journal.JOURNAL, journal.MOVED, journal.QUESTION, ENDED_WELL, GITIGNORE}
_SUFFIXES = (journal.BATCH, journal.MEMORY, journal.STANDING)
# Counted apart, so that no row of failed starts pushes out a crash in training. Without batches they are small.
_MOST_WITH_BATCHES, _MOST_WITHOUT = 3, 20


def is_movable(folder: Path) -> bool:
    """Whether a recording's two names are free here, or hold nothing but a recording."""
    case, private = folder / CASE, folder / RECORDED
    if private.is_symlink() or case.is_symlink():
        return False
    if case.exists() and not (case.is_file() and author_of(case) in ("ftlog", "unsealed")):
        return False
    if not private.exists():
        return True
    names = os.listdir(private)
    return config.FILE in names and all(_is_probes(name) or name.startswith(".") for name in names)


def set_aside(folder: Path) -> Path | None:
    """Returns where the recording went, if there was one."""
    if not any((folder / name).exists() for name in (CASE, RECORDED)):
        return None
    aside = folder / f"earlier-{max(_numbered(folder), default=0) + 1}"
    aside.mkdir(0o700)
    try:
        _move(folder, aside)
    except OSError:
        put_back(aside)
        raise
    return aside


def put_back(aside: Path) -> None:
    _move(aside, aside.parent)
    aside.rmdir()


def prune(folder: Path) -> None:
    """Of each failure only the newest is kept. What the user has edited or added to is theirs, and stays."""
    kept: dict[bool, set[tuple[str, str]]] = {True: set(), False: set()}
    for _, aside in sorted(_numbered(folder).items(), reverse=True):
        with suppress(OSError, InputError):
            if not _is_untouched(aside):
                continue
            has_batches, case = bool(ProbeFolder(aside / RECORDED).files(journal.BATCH)), load_case(aside / CASE)
            failure, others = (str(case.get("failure.class")), str(case.get("failure.message"))), kept[has_batches]
            has_room = len(others) < (_MOST_WITH_BATCHES if has_batches else _MOST_WITHOUT)
            if has_room and failure not in others and not (aside / RECORDED / ENDED_WELL).exists():
                others.add(failure)
            else:
                remove(aside)
                aside.rmdir()


def remove(folder: Path) -> None:
    """The recording in the folder, which must be ftlog's own."""
    (folder / CASE).unlink(missing_ok=True)
    if (private := folder / RECORDED).exists():
        for name in filter(_is_probes, os.listdir(private)):
            (private / name).unlink()
        private.rmdir()


def _is_untouched(aside: Path) -> bool:
    is_alone = not aside.is_symlink() and set(os.listdir(aside)) <= {CASE, RECORDED}
    return is_alone and is_movable(aside) and author_of(aside / CASE) == "ftlog"


def _is_probes(name: str) -> bool:
    return name in _NAMES or (name.lstrip(".").startswith("rank") and name.endswith(_SUFFIXES))


def _numbered(folder: Path) -> dict[int, Path]:
    return {int(match[1]): folder / match[0] for match in map(_EARLIER.fullmatch, os.listdir(folder)) if match}


def _move(source: Path, target: Path) -> None:
    for name in (RECORDED, CASE):
        if (source / name).exists():
            (source / name).rename(target / name)
