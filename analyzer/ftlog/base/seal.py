"""The checksum at the end of each file that ftlog writes, by which it knows the file again, and knows it unedited.

It is in the file, so it holds on any file system, and after a copy or a checkout.
"""

import hashlib
import re
from typing import Literal

# How the format takes a remark: after a #, as an XML comment, or as one more key.
Syntax = Literal["hash", "xml", "json"]
TAIL_BYTES = 128
_WORDS, _DIGITS = "ftlog, checksum ", 16
_SEAL = re.compile(f"{_WORDS}([0-9a-f]{{{_DIGITS}}})".encode())
_ENDINGS: dict[Syntax, str] = {
    "hash": "\n# Written by {}\n",
    "xml": "\n<!-- Written by {} -->\n",
    "json": ',\n  "written_by": "{}"\n}}\n',
}


def sealed(data: bytes, syntax: Syntax) -> bytes:
    if syntax == "json":
        data = data.rstrip().removesuffix(b"}").rstrip()
    before, after = (part.encode() for part in _ENDINGS[syntax].format(f"{_WORDS}\0").split("\0"))
    return data + before + _checksum(data + before + after) + after


def has_seal(data: bytes) -> bool:
    return bool(_SEAL.search(data))


def is_intact(data: bytes) -> bool:
    seals = list(_SEAL.finditer(data, max(len(data) - TAIL_BYTES, 0)))
    return any(seal[1] == _checksum(data[: seal.start(1)] + data[seal.end(1) :]) for seal in seals)


def _checksum(data: bytes) -> bytes:
    """Git may change the line endings, which is no edit."""
    return hashlib.sha256(data.replace(b"\r", b"")).hexdigest()[:_DIGITS].encode()
