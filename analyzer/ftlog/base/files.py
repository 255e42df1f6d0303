"""Opening and writing the user's files, with errors that say what to do."""

import os
import shutil
from pathlib import Path
from typing import BinaryIO

from ftlog.base.errors import InputError
from ftlog.base.text import decode, narrowed

MAX_DOCUMENT_BYTES = 64 << 20


def open_input(path: Path, what: str) -> BinaryIO:
    if path.is_dir():
        raise InputError(f"{path} is a folder; name the {what} file inside it")
    try:
        return path.open("rb")
    except FileNotFoundError:
        raise InputError(f"{path} does not exist; check the path of the {what}") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}; check the path and its permissions") from None


def read_document(path: Path, what: str) -> str:
    """The text of a small file such as a script or a case, in whichever encoding an editor saved it."""
    with open_input(path, what) as file:
        return document_text(file.read(MAX_DOCUMENT_BYTES + 1), path, what)


def document_text(data: bytes, path: Path | str, what: str) -> str:
    if len(data) > MAX_DOCUMENT_BYTES:
        raise InputError(f"{path} is over {MAX_DOCUMENT_BYTES >> 20} MiB, too large for a {what}; check the path")
    text = decode(b"".join(narrowed([data])))
    if "\0" in text:
        raise InputError(f"{path} holds binary data; the {what} must be a text file")
    if not text.strip():
        raise InputError(f"{path} is empty; check the path of the {what}")
    return text.removeprefix("\ufeff")


def write_whole(path: Path, data: bytes) -> None:
    """Write all of the data, or leave the file as it was and raise OSError. A link is followed."""
    target = Path(os.path.realpath(path))
    if target.exists() and not target.stat().st_size:  # whoever made it, as with mktemp, may hold it open
        try:
            target.write_bytes(data)
        except OSError:
            os.truncate(target, 0)
            raise
        return
    partial = target.with_name(f".ftlog-{os.urandom(8).hex()}.partial")
    try:
        partial.write_bytes(data)
        if target.exists():
            shutil.copymode(target, partial)
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def shown_path(path: str) -> str:
    return os.path.relpath(path) if os.path.abspath(path).startswith(os.getcwd() + os.sep) else path
