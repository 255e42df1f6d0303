"""Cuts a log into pages, and finds in one streaming pass what each of them holds.

Pages are cut by content alone, so the result never depends on how the stream was chunked.
"""

import os
import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from ftlog.base.cache import cached

PAGE_BYTES = 16 << 10
# The start holds banners, config dumps and a post's script; the end shows how far the run came.
HEAD_PAGES = 8
TAIL_PAGES = 2
_LONGEST_LINE = 256 << 10
_SEAM_OVERLAP = 2 << 10


class Page(NamedTuple):
    """An excerpt holds some lines of the page with that number. `has_turn`: the losses turn bad or recover here."""

    number: int
    first_line: int
    data: bytes
    is_excerpt: bool = False
    has_turn: bool = False


class Needle(NamedTuple):
    """A rule's phrase, with its longest fixed text and its other words. A clue is evidence, and no failure by itself."""

    literal: str
    words: str
    phrase: str
    is_clue: bool


class Figures:
    """The kinds of figure that a page's steps show, as bits."""

    SOUND, ZERO, NOT_FINITE, SOUND_GRADIENT, BAD_GRADIENT, BAD_MARGIN, BAR = (1 << bit for bit in range(7))
    ANY_LOSS = SOUND | ZERO | NOT_FINITE

    @staticmethod
    def state(bits: int) -> int:
        """What tells a turn. A lone 0 or overflow among sound steps is none."""
        all_overflow = bits & Figures.BAD_GRADIENT and not bits & Figures.SOUND_GRADIENT
        return bits & (Figures.SOUND | Figures.NOT_FINITE | Figures.BAD_MARGIN) | (
            Figures.BAD_GRADIENT if all_overflow else 0
        )

    @staticmethod
    def is_mixed(bits: int) -> bool:
        return bool(bits & Figures.SOUND and bits & ~(Figures.SOUND | Figures.SOUND_GRADIENT | Figures.BAR))


_IS = r"""[\\'"]{0,2}[ :=]{1,10}[\\'"]{0,2}(?:tensor\()?-?"""
_LOSS = rf"(?:[^a-z_/]|(?:train|training|step|batch|avg|avr|mean|running|total|epoch)[_/])loss(?:_step)?{_IS}"
_NOT_FINITE = r"(?:nan|inf)[^a-z]"
_FIGURES = {
    Figures.SOUND: rf"{_LOSS}[0.]{{0,9}}[1-9]",
    Figures.ZERO: rf"{_LOSS}0[0.]{{0,9}}[^0-9.]",
    Figures.NOT_FINITE: _LOSS + _NOT_FINITE,
    Figures.SOUND_GRADIENT: rf"grad[_ ]norm{_IS}[0-9]",
    Figures.BAD_GRADIENT: rf"grad[_ ]norm{_IS}{_NOT_FINITE}",
    Figures.BAD_MARGIN: rf"rewards/margins{_IS}{_NOT_FINITE}",
    Figures.BAR: r"%\|",
}
# Hyperscan's ids: 0 for any of the parsers' literals, each figure's bit, and then the needles.
_FIRST_NEEDLE = max(_FIGURES) + 1


class Hits(NamedTuple):
    """`is_sure`: one of the parsers' literals is there. Of `needles`, only the literal is known to be."""

    is_sure: bool
    figures: int
    needles: list[Needle]


class Scanner:
    """Finds many literals, in any letter case, with Hyperscan. `matches` tells whether a phrase fits a line."""

    def __init__(
        self,
        literals: Collection[str],
        needles: Sequence[Needle] = (),
        matches: Callable[[str, str], bool] = lambda phrase, text: True,
    ) -> None:
        self._literals, self._needles, self.matches = literals, needles, matches
        self._thread = threading.local()

    @cached_property
    def _database(self) -> Any:
        import hyperscan

        def compiled() -> bytes:
            patterns = [
                *((0, _escaped(literal)) for literal in self._literals),
                *((bit, pattern.encode()) for bit, pattern in _FIGURES.items()),
                *enumerate((_escaped(needle.literal) for needle in self._needles), _FIRST_NEEDLE),
            ]
            database = hyperscan.Database()
            database.compile(
                [pattern for _, pattern in patterns],
                ids=[number for number, _ in patterns],
                flags=hyperscan.HS_FLAG_CASELESS | hyperscan.HS_FLAG_SINGLEMATCH,
            )
            return hyperscan.dumpb(database)

        literals = (*self._literals, *(needle.literal for needle in self._needles))
        key = (os.stat(hyperscan.__file__).st_mtime_ns, _FIGURES, literals)
        return cached("scanner", key, compiled, lambda data: hyperscan.loadb(data, hyperscan.HS_MODE_BLOCK))

    def scan(self, data: bytes) -> Hits:
        if not hasattr(self._thread, "scratch"):
            import hyperscan

            self._thread.scratch = hyperscan.Scratch(self._database)
        found: list[int] = []
        self._database.scan(data, match_event_handler=_note, context=found, scratch=self._thread.scratch)
        needles = [self._needles[number - _FIRST_NEEDLE] for number in found if number >= _FIRST_NEEDLE]
        return Hits(0 in found, sum(_FIGURES.keys() & found), needles)

    def finds(self, data: bytes) -> bool:
        hits = self.scan(data)
        return hits.is_sure or bool(hits.needles)


def _note(number: int, start: int, end: int, flags: int, found: Any) -> None:
    found.append(number)


def _escaped(literal: str) -> bytes:
    return b"".join(b"\\x%02x" % byte for byte in literal.encode())


def cut_pages(chunks: Iterable[bytes]) -> Iterator[Page]:
    line = 1
    for number, data in enumerate(_pieces(chunks)):
        yield Page(number, line, data)
        line += len(data) - len(data.replace(b"\n", b""))  # four times as fast as count()


def _pieces(chunks: Iterable[bytes]) -> Iterator[bytes]:
    buffer, start = b"", 0
    for chunk in chunks:
        buffer, start = buffer[start:] + chunk, 0
        while cut := _page_end(buffer, start):
            yield buffer[start : cut[0]]
            start = cut[1]
    if start < len(buffer):
        yield buffer[start:]


def _page_end(buffer: bytes, start: int) -> tuple[int, int] | None:
    """Where this page ends and the next one starts, or None while more bytes could change that."""
    soonest, latest = start + PAGE_BYTES, start + _LONGEST_LINE
    if end := buffer.find(b"\n", soonest, latest) + 1:
        return end, end
    if len(buffer) < latest:
        return None
    if end := buffer.rfind(b"\r", soonest, latest) + 1:
        return end, end
    return latest, latest - _SEAM_OVERLAP  # a message on the seam is whole in the next page
