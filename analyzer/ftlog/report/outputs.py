"""The files that options name for output. None replaces anything but what ftlog itself wrote."""

import itertools
import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from ftlog.base.authorship import author_of
from ftlog.base.errors import InputError
from ftlog.base.files import write_whole
from ftlog.base.seal import Syntax, sealed
from ftlog.report.stderr import warn


def refuse_overwrite(outputs: Iterable[Path | None], inputs: Sequence[Path | None] = ()) -> None:
    """Before the work. An input is spared even if ftlog wrote it."""
    files = [path for path in outputs if path and not _is_pipe_or_terminal(path)]
    for index, output in enumerate(files):
        if os.path.realpath(output) in map(os.path.realpath, files[:index]):
            raise InputError(f"{output} is named for two outputs; give each its own file")
        if os.path.exists(output) and any(path and os.path.exists(path) and output.samefile(path) for path in inputs):
            raise InputError(f"{output} is also an input and would be overwritten; choose another name for the output")
        if reason := objection_to(output):
            raise InputError(f"{output} {reason} and would be overwritten; choose another name, or remove it first")


def refuse_unwritable(outputs: Iterable[Path | None]) -> None:
    """Before long work, whose result would be lost to a mistyped folder."""
    for path in outputs:
        if path and not os.path.exists(path) and not os.access(os.path.dirname(os.path.realpath(path)), os.W_OK):
            raise InputError(f"cannot write {path}; choose a file in a folder that exists and that you can write to")


def objection_to(path: Path) -> str:
    """Why the path must not be written, as words that follow its name. Empty if it may be."""
    if not os.path.exists(path) or _is_pipe_or_terminal(path) or _descriptor_of(path):
        return ""
    if not path.is_file():
        return "is a folder" if path.is_dir() else "is no ordinary file"
    if not os.access(path, os.W_OK):
        return "is read-only"
    try:
        author = author_of(path) if path.stat().st_size else "ftlog"
    except OSError:
        return "cannot be read"
    return {"edited": "was changed after ftlog wrote it", "other": "is not known as ftlog's own"}.get(author, "")


def place_for(path: Path) -> Path:
    """The path, or a name beside it if someone else has written there since the work began."""
    if not (reason := objection_to(path)):
        return path
    other = next(_free_names(path, "ftlog"))
    warn(f"{path} {reason}, so it is left as it is; writing {other} instead")
    return other


def write_output(path: Path, text: str, syntax: Syntax = "hash") -> Path:
    """Returns where it was written, as `place_for` has it."""
    path, data = place_for(path), text.encode(errors="surrogateescape")
    try:
        if descriptor := _descriptor_of(path):  # as /dev/stdout, which may lead to the job's log
            with open(descriptor, "wb", closefd=False) as file:
                file.write(data)
        elif _is_pipe_or_terminal(path):
            path.write_bytes(data)
        else:
            _keep_if_unsealed(path)
            write_whole(path, sealed(data, syntax))
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}; choose a file in a folder you can write to") from None
    return path


def _keep_if_unsealed(path: Path) -> None:
    if path.exists() and author_of(path) == "unsealed":
        copy = next(_free_names(path, "old"))
        shutil.copy(path, copy)
        warn(f"{path} had no checksum to show that it was unedited, so it is kept as {copy}")


def _free_names(path: Path, word: str) -> Iterator[Path]:
    names = (path.with_name(f"{path.stem}.{word}-{number}{path.suffix}") for number in itertools.count(1))
    return (name for name in names if not os.path.lexists(name))


def _is_pipe_or_terminal(path: Path) -> bool:
    """Or another device that holds nothing, unlike a disk."""
    with suppress(OSError):
        return path.is_fifo() or path.is_char_device()
    return False


def _descriptor_of(path: Path) -> int | None:
    """The open file that the path leads to, if ftlog was given it to write to."""
    named = [int(path.name)] if path.parent.parts[-1:] == ("fd",) and path.name.isdecimal() else []
    for descriptor in (1, 2, *named):
        with suppress(OSError):
            if os.path.samestat(path.stat(), os.fstat(descriptor)):
                return descriptor
    return None
