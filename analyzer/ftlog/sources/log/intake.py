"""What one run's logs may unpack to, all together, and what was left unread."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Protocol

from ftlog.base.sizes import format_size

MOST_UNPACKED_BYTES = 32 << 30
MOST_MEMBERS = 20_000


class Readable(Protocol):
    """A binary stream, such as an open file."""

    def read(self, size: int = ..., /) -> bytes: ...


@dataclass
class Intake:
    most_bytes: int
    # A sentence for each log, or part of one, that was not read.
    unread: list[str] = field(default_factory=list)
    is_cut: bool = False
    _bytes: int = 0
    _members: int = 0

    def counted(self, name: str, chunks: Iterator[bytes]) -> Iterator[bytes]:
        while self._bytes <= self.most_bytes and (chunk := next(chunks, b"")):
            self._bytes += len(chunk)
            if self._bytes > self.most_bytes:
                self.cut(f"{name} unpacks to over {format_size(self.most_bytes)}; the rest was not read.")
            yield chunk

    def admits_member(self, name: str) -> bool:
        self._members += 1
        if self._members > MOST_MEMBERS:
            self.cut(f"{name} holds over {MOST_MEMBERS:,} files; the rest were not read.")
        return self._members <= MOST_MEMBERS and self._bytes <= self.most_bytes

    def cut(self, note: str) -> None:
        if not self.is_cut:
            self.unread.append(note)
        self.is_cut = True

    def damaged(self, name: str) -> None:
        if not self.is_cut:  # a stream that was stopped at the limit looks damaged to the layers inside it
            self.unread.append(f"{name} is cut short or damaged, and could not be unpacked to its end.")
