"""Lines without the rank or the time that a launcher puts in front of each."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from ftlog.base.patterns import lazy

_TIME = r"(?:\d{4}[-/]\d\d[-/]\d\d[T ])?\d\d:\d\d:\d\d(?:[.,]\d{1,9})?(?:Z|[+-]\d\d:?\d\d)?"
_USUAL_PREFIX = lazy(
    rf"\n(?:\[[a-z]{{0,7}}\d{{1,6}}\]:|\[?{_TIME}\]? | {{0,4}}\d{{1,5}}: |\(\w{{0,80}} ?pid=[^)\n]{{1,80}}\) )+"
)
_NEXT_LINE = lazy(r"(?:\r*\n|\r)([^\r\n]*)")
_WORD = lazy(r"\S+")
_VARYING = lazy(r"\d+")
_LONGEST_PREFIX = 200
_MOST_LINES = 200


class Line(NamedTuple):
    """`indent` is how much deeper it is than the line at the top."""

    start: int
    text: str
    indent: int

    @property
    def span(self) -> tuple[int, int]:
        return self.start, self.start + len(self.text)


def without_usual_prefixes(text: str) -> str:
    """Spaces take their place, so that all else stays where it is."""
    return _USUAL_PREFIX.sub(lambda found: "\n".ljust(len(found[0])), f"\n{text}")[1:]


def line_before(text: str, place: int) -> str:
    """The line up to this place, or the end of it where it is long."""
    return text[max(place - _LONGEST_PREFIX, 0) : place].rpartition("\n")[2].rpartition("\r")[2]


def lines_below(text: str, place: int, end: int) -> Iterator[Line]:
    """Those with any text, less any prefix that they share with it.

    The line at the top ends at `end`, and has its own text at `place` or before.
    """
    top = line_before(text, place)
    for found in islice(_NEXT_LINE.finditer(text, end), _MOST_LINES):
        top_prefix, prefix = _shared_prefix(top, found[1][:_LONGEST_PREFIX])
        rest, top_rest = found[1][prefix:], top[top_prefix:]
        if bare := rest.strip():
            indent = len(rest) - len(rest.lstrip())
            top_indent = len(top_rest) - len(top_rest.lstrip(" \t-"))
            yield Line(found.start(1) + prefix + indent, bare, indent - top_indent)


def _shared_prefix(one: str, other: str) -> tuple[int, int]:
    """Where the words end with which both start, whatever the numbers in them."""
    ends = 0, 0
    for first, second in zip(_WORD.finditer(one), _WORD.finditer(other), strict=False):
        if _VARYING.sub("0", first[0]) != _VARYING.sub("0", second[0]):
            break
        ends = first.end(), second.end()
    return ends
