"""Compressed files and archives, as the files inside them. Nothing is extracted to a path."""

import bz2
import gzip
import lzma
import re
import sys
import tarfile
import zipfile
import zlib
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import PurePosixPath
from tempfile import SpooledTemporaryFile
from typing import Any

import filetype

from ftlog.base.text import CHUNK_BYTES, as_file, peek
from ftlog.sources.log.intake import Intake, Readable
from ftlog.sources.log.names import HIDDEN_AND_NO_LOG, is_lost_log

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MOST_LAYERS = 6
_MOST_SPOOLED_BYTES = 1 << 30
_NAME_CHARS = 200
_OPENERS: dict[str, Callable[[Any], Any]] = {"gz": gzip.open, "bz2": bz2.open, "xz": lzma.open, "zst": zstd.open}
_DAMAGE = (
    EOFError,
    OSError,
    ValueError,
    zlib.error,
    lzma.LZMAError,
    zstd.ZstdError,
    tarfile.TarError,
    zipfile.BadZipFile,
)
# A checkpoint is itself a zip, and code and documents quote errors that never happened.
_NOT_LOGS = re.compile(
    r"\.(py[ci]?|sh|md|rst|html|ya?ml|toml|jinja|bin|pth?|ckpt|distcp|safetensors|np[yz]|pkl|model|whl|xlsx|docx)$|"
    rf"^(vocab|merges|requirements)\.txt$|{HIDDEN_AND_NO_LOG}",
    re.IGNORECASE,
)

# A file's name, and its bytes. They must be read before the next file is asked for.
Files = Iterator[tuple[str, Iterator[bytes]]]


def unpack(name: str, chunks: Iterator[bytes], intake: Intake, file: Readable | None = None, layer: int = 0) -> Files:
    """`file` holds the same bytes and can seek, so that weights are passed over unread."""
    start, chunks = peek(chunks)
    kind = _kind(start) if start else ""
    try:
        if kind not in (*_OPENERS, "tar", "zip"):
            yield name, chunks
        elif layer == MOST_LAYERS:
            intake.cut(f"{name} is packed over {MOST_LAYERS} times; it was not read.")
        elif kind in _OPENERS:
            start, inner = peek(intake.counted(name, _read(name, _OPENERS[kind](as_file(chunks)), intake)))
            is_tar = bool(start) and _kind(start) == "tar"
            yield from unpack(name, inner, intake, layer=layer + 1)
            if is_tar:
                deque(inner, maxlen=0)  # its reader stops short of the checksum
        else:
            for member, inner in (_tar if kind == "tar" else _zip)(name, chunks, file, intake):
                yield from unpack(member, inner, intake, layer=layer + 1)
    except (*_DAMAGE, NotImplementedError, RecursionError):
        intake.damaged(name)


def _kind(start: bytes) -> str:
    return getattr(filetype.archive_match(start), "extension", "")


def _read(name: str, file: Any, intake: Intake) -> Iterator[bytes]:
    """What comes before any damage is delivered: a killed job leaves its compressed log unfinished."""
    try:
        with file:
            yield from iter(lambda: file.read1(CHUNK_BYTES), b"")
    except _DAMAGE:
        intake.damaged(name)


class _StrictHeader(tarfile.TarInfo):
    """tarfile takes a cut or damaged header for the archive's end, and so loses the members after it."""

    @classmethod
    def fromtarfile(cls, archive: tarfile.TarFile) -> Any:
        try:
            return super().fromtarfile(archive)
        except tarfile.HeaderError as error:
            if type(error).__name__ == "EOFHeaderError":  # the blocks of zeros that end an archive
                raise
            raise tarfile.ReadError from error


def _tar(name: str, chunks: Iterator[bytes], file: Any, intake: Intake) -> Files:
    if file:
        file.seek(0)
    links: dict[str, str] = {}
    with tarfile.open(fileobj=file or as_file(chunks), mode="r:" if file else "r|", tarinfo=_StrictHeader) as archive:
        for member in archive:
            if not intake.admits_member(name):
                return
            if not (path := _log_path(name, member.name)):
                continue
            if member.isfile():
                inner = _read(path, archive.extractfile(member), intake)
                yield path, intake.counted(name, inner) if member.issparse() else inner
            elif member.issym() and is_lost_log(PurePosixPath(path).parts):
                links[path] = PurePosixPath(member.linkname).name
        present = {PurePosixPath(each.name).name for each in archive.getmembers() if not each.issym()}
    intake.unread += [
        f"{path} links to a file outside the archive, and was not read; pack it with tar -h."
        for path, target in links.items()
        if target not in present
    ]


def _zip(name: str, chunks: Iterator[bytes], file: Any, intake: Intake) -> Files:
    with SpooledTemporaryFile(4 * CHUNK_BYTES) as spool:
        for chunk in () if file else chunks:  # its index is at its end
            spool.write(chunk)
            if spool.tell() > _MOST_SPOOLED_BYTES:
                intake.cut(f"{name} is a zip of over 1 GiB in a pipe or an archive; pass it as a file of its own.")
                return
        # Before Python 3.11 the spool itself lacks a method that zipfile needs.
        with zipfile.ZipFile(file or spool._file) as archive:
            for member in archive.infolist():
                if not intake.admits_member(name):
                    return
                if member.filename.endswith("/") or not (path := _log_path(name, member.filename)):
                    continue
                if member.flag_bits & 1:
                    intake.unread.append(f"{path} has a password, and was not read; unzip it first.")
                elif member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                    # zipfile puts no bound on the memory that the other methods take.
                    intake.unread.append(f"{path} is not packed with deflate, and was not read; unzip it first.")
                else:
                    yield path, intake.counted(name, _read(path, archive.open(member), intake))


def _log_path(archive: str, member: str) -> str | None:
    path = PurePosixPath(member.replace("\\", "/").lstrip("/"))
    if _NOT_LOGS.search(path.name) or ".git" in path.parts:
        return None
    return f"{archive}/" + "".join(char if char.isprintable() else "?" for char in str(path)[-_NAME_CHARS:])
