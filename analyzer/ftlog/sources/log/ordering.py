"""An export's records as the log that the job printed, whichever end the export starts at."""

import re
import sqlite3
from array import array
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing

from ftlog.base.errors import InputError
from ftlog.sources.log.exports import Record, direction

_HEADER, _FRAME = "Traceback (most recent call last)", re.compile(r'File "[^"]+", line \d')
_BATCH_ROWS = 200


def oldest_first(records: Iterable[Record]) -> tuple[Iterator[bytes], Sequence[int]]:
    """The log, and the line of the file that each of its lines is from. The second fills as the first is read."""
    numbers = array("L")
    return _chunks(records, numbers), numbers


def _chunks(records: Iterable[Record], numbers: "array[int]") -> Iterator[bytes]:
    votes = _Votes()
    try:
        # A database without a name moves to a temporary file when it grows, so memory stays bounded.
        with closing(sqlite3.connect("", check_same_thread=False)) as database:
            database.execute("CREATE TABLE records (moment, entry, line, text)")
            database.executemany("INSERT INTO records VALUES (?, ?, ?, ?)", map(votes.row, records))
            rows = database.execute(f"SELECT line, text FROM records ORDER BY {votes.order()}")
            while batch := rows.fetchmany(_BATCH_ROWS):
                numbers.extend(line for line, _ in batch)
                yield b"\n".join(text for _, text in batch) + b"\n"
    except sqlite3.Error as error:
        raise InputError(f"cannot sort the export's records: {error}; set TMPDIR to a folder with room") from error


class _Votes:
    """Times give the order. Among records of one time, a traceback's heading does: its first frame follows it."""

    def __init__(self) -> None:
        self._by_time = self._by_text = self._moment = self._entry = 0
        self._last = Record(0, "")

    def row(self, record: Record) -> tuple[int, int, int, bytes]:
        last, step = self._last, direction((self._last, record))
        self._by_time += step
        self._moment += abs(step)
        if record.time or not last.time:  # a record without a time goes on from the one before
            self._entry += 1
            self._last = record
            if not step and record.stream == last.stream:
                self._by_text += _opens(last.text, record.text) - _opens(record.text, last.text)
        # A carriage return parts the lines that share one line of the file.
        prefix = f"[stream/{re.sub(r'[^!-Z^-~]', '_', record.stream[-200:])}] " if record.stream else ""
        text = prefix + re.sub(r"\r\n?|\n|#015", lambda _: "\r" + prefix, record.text.rstrip("\r\n"))
        return self._moment, self._entry, record.line, text.encode(errors="replace")

    def order(self) -> str:
        moments, entries = ("DESC" if vote < 0 else "ASC" for vote in (self._by_time, self._by_text or self._by_time))
        return "rowid" if moments == entries == "ASC" else f"moment {moments}, entry {entries}, rowid"


def _opens(first: str, second: str) -> bool:
    return _HEADER in first and not _FRAME.search(first) and _HEADER not in second and bool(_FRAME.search(second))
