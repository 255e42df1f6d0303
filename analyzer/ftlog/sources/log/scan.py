"""Cuts a log into pages, and finds in one streaming pass what each of them holds.

Pages are cut by content alone, so the result never depends on how the stream was chunked.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from ftlog.base.multisearch import MultiSearch
from ftlog.base.patterns import lazy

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

    HEALTHY, ZERO, NOT_FINITE, HEALTHY_GRADIENT, BAD_GRADIENT, BAD_MARGIN, BAR = (1 << bit for bit in range(7))
    ANY_LOSS = HEALTHY | ZERO | NOT_FINITE

    @staticmethod
    def state(bits: int) -> int:
        """The bits whose change means that the losses turn. A lone 0 or overflow among healthy steps is no turn."""
        all_overflow = bits & Figures.BAD_GRADIENT and not bits & Figures.HEALTHY_GRADIENT
        return bits & (Figures.HEALTHY | Figures.NOT_FINITE | Figures.BAD_MARGIN) | (
            Figures.BAD_GRADIENT if all_overflow else 0
        )

    @staticmethod
    def is_mixed(bits: int) -> bool:
        return bool(bits & Figures.HEALTHY and bits & ~(Figures.HEALTHY | Figures.HEALTHY_GRADIENT | Figures.BAR))


_IS = r"""[\\'"]{0,2}[ :=]{1,10}[\\'"]{0,2}(?:tensor\()?-?"""
_LOSS = rf"(?:[^a-z_/]|(?:train|training|step|batch|avg|avr|mean|running|total|epoch)[_/])loss(?:_step)?{_IS}"
_NOT_FINITE = r"(?:nan|inf)[^a-z]"
_FIGURES = {
    Figures.HEALTHY: rf"{_LOSS}[0.]{{0,9}}[1-9]",
    Figures.ZERO: rf"{_LOSS}0[0.]{{0,9}}[^0-9.]",
    Figures.NOT_FINITE: _LOSS + _NOT_FINITE,
    Figures.HEALTHY_GRADIENT: rf"grad[_ ]norm{_IS}[0-9]",
    Figures.BAD_GRADIENT: rf"grad[_ ]norm{_IS}{_NOT_FINITE}",
    Figures.BAD_MARGIN: rf"rewards/margins{_IS}{_NOT_FINITE}",
    Figures.BAR: r"%\|",
}
# Without these, a page whose last loss is healthy needs no closer look at its figures.
_NOT_FINITE_LITERALS = ("nan", *(f"inf{after}" for after in ",.]})'\" \t\r\n"))
_HEALTHY_LOSS = lazy(f"(?i){_FIGURES[Figures.HEALTHY]}".encode())
# Hyperscan's ids.
_SURE, _MAY_HAVE_LOSS, _MAY_BE_NOT_FINITE, _FIRST_NEEDLE = range(4)


class Hits(NamedTuple):
    """`is_sure`: one of the parsers' literals is there. Of `needles`, only the literal is known to be."""

    is_sure: bool
    figures: int
    needles: list[Needle]


class Scanner:
    """Finds many literals, in any letter case, with Hyperscan. `matches` says whether a phrase fits a line."""

    def __init__(
        self,
        literals: Collection[str],
        needles: Sequence[Needle] = (),
        matches: Callable[[str, str], bool] = lambda phrase, text: True,
    ) -> None:
        self._needles, self.matches = needles, matches
        wanted = [
            *((_SURE, literal) for literal in literals),
            (_MAY_HAVE_LOSS, "loss"),
            *((_MAY_BE_NOT_FINITE, literal) for literal in _NOT_FINITE_LITERALS),
            *enumerate((needle.literal for needle in needles), _FIRST_NEEDLE),
        ]
        # Literals alone are found several times as fast as with patterns among them.
        self._literals = MultiSearch("scanner", wanted, are_literal=True, once=True)
        self._figures = MultiSearch("figures", [*_FIGURES.items()], once=True)

    def scan(self, data: bytes) -> Hits:
        found = _found(self._literals, data)
        has_loss = _MAY_HAVE_LOSS in found
        if has_loss and (_MAY_BE_NOT_FINITE in found or not _ends_soundly(data)):
            figures = sum(_found(self._figures, data))
        else:
            has_bar = b"%" in data and b"%|" in data  # one byte is found far faster than two
            figures = (Figures.HEALTHY if has_loss else 0) | (Figures.BAR if has_bar else 0)
        needles = [self._needles[number - _FIRST_NEEDLE] for number in found if number >= _FIRST_NEEDLE]
        return Hits(_SURE in found, figures, needles)

    def finds(self, data: bytes) -> bool:
        return any(number == _SURE or number >= _FIRST_NEEDLE for number in _found(self._literals, data))


def _ends_soundly(data: bytes) -> bool:
    last = data.rfind(b"oss")
    # The first try is the usual form, with no word before "loss".
    return bool(_HEALTHY_LOSS.match(data, last - 2) or _HEALTHY_LOSS.search(data, last - 12, last + 40))


def _note(number: int, start: int, end: int, flags: int, found: Any) -> None:
    found.append(number)


def _found(search: MultiSearch, data: bytes) -> list[int]:
    found: list[int] = []
    search.scan(data, _note, found)
    return found


def cut_pages(chunks: Iterable[bytes]) -> Iterator[Page]:
    line = 1
    for number, data in enumerate(_pieces(chunks)):
        yield Page(number, line, data)
        line += len(data) - len(data.replace(b"\n", b""))  # twice as fast as count()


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
