"""Where a notebook's file holds the source of each cell, and how to spell a new source like the old."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

_BETWEEN = re.compile(r"[\s,:]*")
_STRING = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"')
_ESCAPE = re.compile(r"(?i)\\ud[89ab]..\\ud[c-f]..|\\u....|\\.")
_DECODER = json.JSONDecoder()


class Source(NamedTuple):
    """`number` counts all cells, those of text too. Every line of `code` ends in a plain line feed."""

    number: int
    start: int
    end: int
    code: str


def sources(content: str) -> Iterator[Source]:
    """Of the code cells that run. Raises ValueError if it is no notebook."""
    try:
        cells = _members(content, content.index("{"))["cells"]
        for number, (start, _, cell) in enumerate(_items(content, cells[0]), 1):
            if cell["cell_type"] == "code" and "skip-execution" not in ((cell.get("metadata") or {}).get("tags") or ()):
                yield Source(number, *_members(content, start)["source"], _plain("".join(cell["source"])))
    except (LookupError, TypeError, AttributeError, RecursionError) as error:
        raise ValueError("it is no notebook") from error


def spelt(code: str, like: str, is_ascii: bool) -> str:
    """As JSON, with the layout, the escapes and the line endings of the old source."""
    olds = _STRING.findall(like)
    escapes = {json.loads(f'"{escape}"'): escape for escape in _ESCAPE.findall(like)}
    ending = "\r\n" if "\r\n" in "".join(json.loads(like)) else "\n"
    kept = {_plain(json.loads(old)): old for old in olds}

    def string(text: str) -> str:
        signs = (
            escapes.get(sign) or json.dumps(sign, ensure_ascii=is_ascii)[1:-1] for sign in text.replace("\n", ending)
        )
        return kept.get(text) or f'"{"".join(signs)}"'

    if like.startswith('"'):
        return string(code)
    before, *between = _STRING.split(like) if olds else ("[", "]")
    comma = between[0] if between[1:] else f",{before[1:]}"
    is_one_string = len(olds) == 1 and "\n" in json.loads(olds[0]).rstrip("\n")
    lines = [code] if is_one_string else re.findall(r".*\n|.+", code)
    return before + comma.join(map(string, lines)) + between[-1] if lines else "[]"


def _plain(code: str) -> str:
    return re.sub(r"\r\n?", "\n", code)


def _items(content: str, at: int) -> Iterator[tuple[int, int, Any]]:
    """The values of the array that opens here, or the keys and values of the object by turns."""
    at += 1
    while (gap := _BETWEEN.match(content, at)) and content[gap.end()] not in "]}":
        value, at = _DECODER.raw_decode(content, gap.end())
        yield gap.end(), at, value


def _members(content: str, at: int) -> dict[str, tuple[int, int]]:
    items = _items(content, at)
    return {key: (start, end) for (_, _, key), (start, end, _) in zip(items, items, strict=True)}
