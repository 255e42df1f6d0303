"""An edit replaces a stretch of a file's text, in any language, so all the rest stays as it was."""

import re
from collections.abc import Callable, Iterable, Iterator
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import accumulate
from typing import Any, NamedTuple

Span = tuple[int, int]


class UnsafeEditError(Exception):
    """Its message is the reason that the user reads."""


class Edit(NamedTuple):
    start: int
    end: int
    text: str


class Binding(NamedTuple):
    """A value under a name: a flag, a key, a variable or a default. `add` puts another name and value beside it."""

    name: str
    value: Any
    set: Callable[[Any], Edit]
    rename: Callable[[str], Edit] | None = None
    remove: Callable[[], Edit] | None = None
    add: Callable[[str, Any], Edit] | None = None
    group: int = 0  # where the mapping that holds it starts


class Link(NamedTuple):
    """What is called `name` takes its value from what is called `source`."""

    name: str
    source: str


Found = Iterator[Binding | Link]


def applied(text: str, edits: Iterable[Edit]) -> str:
    """Of two edits that overlap, only one is made."""
    pieces, done = [], 0
    for start, end, new in sorted(dict.fromkeys(edits), key=lambda edit: edit.start):
        if start >= done:
            pieces += [text[done:start], new]
            done = end
    return "".join(pieces) + text[done:]


def earlier_offset(old: str, new: str, offset: int) -> int:
    """Where, in the old text, the line starts that has become the one at this offset of the new."""
    line = new.count("\n", 0, offset)
    _, first, last, start, _ = [each for each in _line_changes(old, new) if each[3] <= line][-1]
    return _line_starts(old)[max(min(first + line - start, last - 1), first)]


def changed_offsets(old: str, new: str) -> list[int]:
    """Where each stretch of changed lines starts in the old text."""
    return [_line_starts(old)[first] for kind, first, *_ in _line_changes(old, new) if kind != "equal"]


@lru_cache(maxsize=64)
def _line_changes(old: str, new: str) -> list[tuple[Any, int, int, int, int]]:
    return list(SequenceMatcher(None, old.split("\n"), new.split("\n")).get_opcodes())


def _line_starts(text: str) -> list[int]:
    return [min(start, len(text)) for start in accumulate((len(line) + 1 for line in text.split("\n")), initial=0)]


def new_line(text: str, offset: int) -> str:
    """A line break of this file's kind, and the blanks that lead to the column of this offset."""
    indent = re.sub(r"[^\t]", " ", text[text.rfind("\n", 0, offset) + 1 : offset])
    return ("\r\n" if "\r\n" in text else "\n") + indent


def line_around(text: str, start: int, end: int) -> Span:
    """From the line break before `start` up to the one after `end`."""
    before = text[:start].rpartition("\n")[0].removesuffix("\r")
    return len(before), end + len(text[end:].partition("\n")[0].removesuffix("\r"))


def is_same(one: Any, other: Any) -> bool:
    """Whatever the spelling, as `1e-4` and 0.0001, or `a,b` and a list."""
    return bool(_plain(one) == _plain(other))


def _plain(value: Any) -> Any:
    if isinstance(value, list | tuple | set):
        value = ",".join(map(str, value))
    text = str(value).lower().removeprefix("torch.")
    try:
        return float(text)
    except ValueError:
        return sorted(part.strip(" '\"[]") for part in text.split(","))
