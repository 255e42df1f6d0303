"""The logs of one run, from paths and streams to transcripts."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from ftlog.base.errors import InputError
from ftlog.base.files import open_input
from ftlog.base.text import CHUNK_BYTES, is_plain, peek
from ftlog.sources.log.copy import LogCopy, Spool
from ftlog.sources.log.exports import is_json_log
from ftlog.sources.log.intake import MOST_UNPACKED_BYTES, Intake, Readable
from ftlog.sources.log.scan import Scanner
from ftlog.sources.log.source import EmptyLogError, NoLogError, Source, hides_log
from ftlog.sources.log.transcript import Transcript, read_transcript
from ftlog.sources.script.text import ScriptText

# In an archive these are configs, data and predictions, unless they hold a logger's records.
_TABLE = re.compile(r"\.(jsonl?|ndjson|[ct]sv)(\.(gz|bz2|xz|zst))?$", re.IGNORECASE)
_DUMP = re.compile(
    rb"(?s)\x80.{0,200}(?:pg_config|entries.{0,30}frames)|"
    rb'\s*\{\s*"(?:comm_lib_version|nccl_version|nccl_comm_state|entries|version)":.*"(?:pg_config|collective_seq_id)"'
)


def read_logs(
    logs: Iterable[str | os.PathLike[str] | Readable],
    scanner: Scanner,
    most_bytes: int = MOST_UNPACKED_BYTES,
    keeps_text: bool = False,
) -> tuple[list[Transcript], ScriptText | None]:
    """The transcript of each log and of each log in an archive, and the cells of the first notebook.

    One file is open at a time. `most_bytes` bounds what all of them unpack to. With `keeps_text`, each transcript has a copy.
    """
    reader = _Reader(scanner, Intake(most_bytes), Spool() if keeps_text else None)
    for log in logs:
        is_path = isinstance(log, str | os.PathLike)
        with open_input(Path(log), "log") if isinstance(log, str | os.PathLike) else nullcontext(log) as file:
            reader.read(os.fsdecode(log) if is_path else str(getattr(log, "name", "<stream>")), file)  # type: ignore[arg-type]
    if reader.empty and not reader.transcripts:
        raise reader.empty[0]
    if reader.empty:  # a rank may print nothing
        others = f" Likewise {len(reader.empty) - 1:,} more." if reader.empty[1:] else ""
        reader.transcripts[0].notes.append(f"{reader.empty[0]}.{others}")
    return reader.transcripts, reader.cells


class _Reader:
    def __init__(self, scanner: Scanner, intake: Intake, spool: Spool | None) -> None:
        self._scanner, self._intake, self._spool = scanner, intake, spool
        self.transcripts: list[Transcript] = []
        self.cells: ScriptText | None = None
        self.empty: list[EmptyLogError] = []

    def read(self, name: str, file: Readable) -> None:
        intake, before, refusal = self._intake, len(self.transcripts), None
        for path, chunks in _files(name, file, intake):
            try:
                self._add(path, chunks, is_member=path != name)
            except InputError as error:
                if isinstance(error.__cause__, OSError):
                    raise
                if path == name:
                    refusal = error
                elif hides_log(error, path.rpartition("/")[2]):  # an archive holds more than logs
                    intake.unread.append(f"{error}.")
        unread, intake.unread = list(dict.fromkeys(intake.unread)), []
        if len(self.transcripts) == before and intake.is_cut:
            self.transcripts.append(Transcript(name))
        if len(self.transcripts) > before:
            self.transcripts[-1].unread += unread
            self.transcripts[-1].is_cut = intake.is_cut
        elif unread:
            raise InputError(f"{unread[0]} No log could be read; copy the archive again, or pass the plain log")
        elif isinstance(refusal, EmptyLogError):
            self.empty.append(refusal)
        else:
            raise refusal or NoLogError(f"{name} is an archive with no log in it; pass the text that the run printed")

    def _add(self, name: str, chunks: Iterator[bytes], is_member: bool) -> None:
        start, chunks = peek(chunks)
        if _DUMP.match(start):
            from ftlog.sources.flight_recorder import read_dump

            self.transcripts.append(read_dump(name, chunks))
            return
        source = Source(chunks, name)
        if is_member and _TABLE.search(source.name) and source.line_numbers is None and not is_json_log(source.start):
            return
        copy = LogCopy(self._spool, source.line_numbers, source.notebook) if self._spool else None
        self.transcripts.append(read_transcript(source.chunks, source.name, self._scanner, source.line_numbers, copy))
        self.transcripts[-1].unread += source.unread
        if source.notebook and not self.cells:
            try:
                self.cells = ScriptText.of_notebook(source.name, source.notebook)
            except InputError as error:
                self.transcripts[-1].notes.append(f"Only the outputs were read: {error}.")


def _files(name: str, file: Any, intake: Intake) -> Iterable[tuple[str, Iterator[bytes]]]:
    can_seek = hasattr(file, "seekable") and file.seekable() and file.tell() == 0
    start, chunks = peek(_chunks(name, file))
    if is_plain(start):
        return [(name, chunks)]
    from ftlog.sources.log.packing import unpack

    return unpack(name, chunks, intake, file if can_seek else None)


def _chunks(name: str, file: Readable) -> Iterator[bytes]:
    try:
        yield from iter(lambda: file.read(CHUNK_BYTES), b"")
    except OSError as error:
        raise InputError(f"cannot read {name}: {error.strerror or error}; check the file and try again") from error
