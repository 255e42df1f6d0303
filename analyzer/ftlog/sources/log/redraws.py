"""Leaves out most of a progress bar's redraws, of which one line can hold thousands."""

from itertools import groupby

from ftlog.base.patterns import lazy

_KEPT_AT_EACH_END = 12
# tqdm's count, Keras's, and tqdm's where it has no total.
_TOTAL = lazy(rb"\| *\d+/(\d+) \[|\d/(\d+)(?:\x1b\[0m)? (?:\[[=>.]|(?:\x1b\[\d+m)*\xe2\x94\x81)|\d(it) \[")
# Figures, the bar itself, and the unit, which flips between it/s and s/it. "nan" and "inf" still show.
_VARYING = b"0123456789 .,:+-e#=>/itsm\b" + bytes(range(0x80, 0x100))


def thinned(data: bytes) -> bytes:
    """Of each stretch of redraws that differ only in their figures, the first and last ones. No line feed is lost."""
    if data.count(b"\r") <= 4 * _KEPT_AT_EACH_END:
        return data
    return b"\n".join(map(_thinned_line, data.split(b"\n")))


def _thinned_line(line: bytes) -> bytes:
    if line.count(b"\r") <= 4 * _KEPT_AT_EACH_END:
        return line
    kept: list[bytes] = []
    for shape, group in groupby(filter(bytes.strip, line.split(b"\r")), _shape):
        parts = list(group)
        if shape:
            del parts[_KEPT_AT_EACH_END:-_KEPT_AT_EACH_END]
        kept += parts
    return b"\r".join(kept)


def _shape(part: bytes) -> tuple[bytes, bytes] | None:
    """None for text that is no bar."""
    found = _TOTAL.search(part)
    return (found[found.lastindex or 0], part.translate(None, _VARYING)) if found else None
