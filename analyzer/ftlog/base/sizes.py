"""Byte counts as logs print them and as people read them."""

import re
from dataclasses import dataclass

from ftlog.base.patterns import lazy

GIB = 1 << 30
SIZE = r"\d+(?:\.\d+)? ?(?:[KMGTP]i?B|bytes|B)\b"
_PARTS = lazy(r"\s*(\d+(?:\.(\d+))?)\s*(?:([KMGTP])(?:i?B)?|bytes|B)?\s*", re.IGNORECASE)


@dataclass(frozen=True)
class Size:
    """A printed size. The true one lies within `slack` bytes of it."""

    bytes: int
    slack: int = 0

    def __str__(self) -> str:
        return format_size(self.bytes)


def parse_size(text: str) -> Size | None:
    """Read "7.72 GiB". GB counts as GiB, which is what GPU makers and torch mean by it."""
    parts = _PARTS.fullmatch(text)
    if not parts or len(parts[1]) > 30:
        return None
    unit = 1024 ** ("KMGTP".index(parts[3].upper()) + 1) if parts[3] else 1
    return Size(round(float(parts[1]) * unit), unit // (2 * 10 ** len(parts[2] or "")))


def format_size(count: float) -> str:
    for power, unit in ((3, "GiB"), (2, "MiB"), (1, "KiB")):
        if count >= 1024**power:
            return f"{count / 1024**power:,.2f} {unit}"
    return f"{count:.0f} bytes"
