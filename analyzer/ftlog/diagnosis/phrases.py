"""The text patterns of a rule, and the templates that its sentences are written in.

A phrase is a message as the library prints it, with `{name}`, `{name:regex}` or `{}` where it varies.
Letter case, quotes and the amount of white space never matter, since pastes change them.
"""

import re
from collections.abc import Mapping
from functools import cache, cached_property
from typing import Any

import regex

MATCH_SECONDS = 0.25
_DISTINCTIVE_CHARS = 20
_PLACEHOLDER = re.compile(r"\{(\w*)(?::((?:[^{}]|\{[\d,]+\})+))?\}")
_QUOTES = re.compile("[`'\"]+")
_BREAKS = re.compile(r"""\{\w*(?::(?:[^{}]|\{[\d,]+\})+)?\}|[`'"]""")
_ANY_QUOTES = r"(?:\\?[`'\"]){0,3}"
_SLOT = re.compile(r"\{([a-z_][\w.]*)(?:\|([^{}]*))?\}")


class Phrase:
    def __init__(self, source: str) -> None:
        self.source = source
        # What the scanner looks for, and what spares most lines the regular expression.
        pieces = _BREAKS.split(source) if "{" in source or "'" in source or "`" in source or '"' in source else [source]
        self.literal = max([piece.strip() for piece in pieces], key=len).lower()

    @property
    def other_words(self) -> list[str]:
        """Those of the fixed text that `literal` lacks."""
        words = re.findall(r"[a-z]{2,}", _BREAKS.sub(" ", self.source).lower())
        return [word for word in words if word not in self.literal]

    @cached_property
    def pattern(self) -> "regex.Pattern[str]":
        return _compiled(self.source)

    def search(self, text: str, folded: str | None = None) -> dict[str, str] | None:
        """The captured values, or None. `folded` is `fold(text)`, for a caller that has it already."""
        if self.literal not in (fold(text) if folded is None else folded):
            return None
        try:
            found = self.pattern.search(text, timeout=MATCH_SECONDS)
        except TimeoutError:
            return None
        return {name: value.strip("`'\" ") for name, value in found.groupdict().items() if value} if found else None

    def begins_at_end_of(self, folded: str) -> bool:
        """Whether a text breaks off in this phrase, and far enough in to be no chance."""
        fixed = fold(_PLACEHOLDER.split(self.source)[0])
        start = folded.rfind(fixed[:_DISTINCTIVE_CHARS]) if len(fixed) > _DISTINCTIVE_CHARS else -1
        return start >= 0 and fixed.startswith(folded[start:])


@cache
def _compiled(source: str) -> "regex.Pattern[str]":
    """Many rules share a phrase."""
    parts, position = [], 0
    for found in _PLACEHOLDER.finditer(source):
        at_edge = found.start() == 0 or not _QUOTES.sub("", source[found.end() :])
        word = r"[^\s`'\"]+" if found.start() else r"(?<![^\s`'\"])[^\s`'\"]+"
        body = found[2] or (word if at_edge else ".{1,300}?" if found[1] else ".{0,600}?")
        parts += [
            _flexible(source[position : found.start()]),
            f"(?P<{found[1]}>{body})" if found[1] else f"(?:{body})",
        ]
        position = found.end()
    pattern = "".join([*parts, _flexible(source[position:])])
    return regex.compile(pattern.removeprefix(_ANY_QUOTES), regex.IGNORECASE)


def fold(text: str) -> str:
    return " ".join(_QUOTES.sub("", text).lower().split())


def _flexible(text: str) -> str:
    """Quotes may stand between any two words or signs."""
    pieces = [r"\s+" if piece.isspace() else re.escape(piece) for piece in re.findall(r"\w+|\s+|[^`'\"]", text)]
    return _ANY_QUOTES + "".join(piece + _ANY_QUOTES for piece in pieces) if text else ""


def render(template: str, values: Mapping[str, Any]) -> str | None:
    """Fill in `{name}` and `{name|fallback}`. None if a value without a fallback is missing."""
    if any(name not in values and "|" not in slot[0] for slot in _SLOT.finditer(template) for name in [slot[1]]):
        return None
    return _SLOT.sub(lambda slot: str(values.get(slot[1], slot[2])), template)


def resolve(template: Any, values: Mapping[str, Any]) -> Any:
    """Like `render`, but a template that is one slot keeps the value's type. KeyError if it is missing."""
    if not isinstance(template, str):
        return template
    slot = _SLOT.fullmatch(template)
    value = values[slot[1]] if slot and slot[1] in values else render(template, values)
    if value is None:
        raise KeyError(template)
    return int(value) if slot and isinstance(value, str) and re.fullmatch(r"-?[0-9]{1,18}", value) else value
