"""A copy of each log, for a report that shows it. A pipe cannot be read twice, and the cited lines are known only at its end."""

import weakref
from collections.abc import Sequence
from dataclasses import dataclass, field

from ftlog.sources.log.lines import Unwrapper
from ftlog.sources.log.scan import Page
from ftlog.sources.notebook import Notebook

_IN_MEMORY_BYTES = 1 << 20
_MOST_BYTES = 1 << 30


class Spool:
    """One nameless file for all the logs of a run."""

    def __init__(self) -> None:
        from tempfile import SpooledTemporaryFile  # slow to import, and most reports need no copy

        self._file = SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115
        self._size = 0
        weakref.finalize(self, self._file.close)

    def write(self, data: bytes) -> range:
        """Where the data stands. Nothing is kept past the limit or on a full disk, and the diagnosis goes on."""
        start = self._size
        try:
            if start < _MOST_BYTES:
                self._size += self._file.write(data)
        except OSError:
            self._size = start = _MOST_BYTES
        return range(start, self._size)

    def read(self, place: range) -> bytes:
        try:
            self._file.seek(place.start)
            return self._file.read(len(place))
        except OSError:
            return b""


@dataclass
class LogCopy:
    spool: Spool
    # Of an export: each printed line's number in the file.
    line_numbers: Sequence[int] | None
    notebook: Notebook | None
    # Of each page.
    first_lines: list[int] = field(default_factory=list)
    _places: list[range] = field(default_factory=list)

    def add(self, page: Page) -> None:
        self.first_lines.append(page.first_line)
        self._places.append(self.spool.write(page.data))

    def texts(self, index: int) -> list[tuple[int, str]]:
        """One page's lines, cleaned, masked and numbered as evidence is."""
        texts = Unwrapper("").texts(Page(index, self.first_lines[index], self.spool.read(self._places[index])))
        numbers = self.line_numbers
        return [(numbers[number - 1] if numbers else number, text) for number, text in texts if text.strip()]
