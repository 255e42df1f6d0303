"""Finds the forms of secret in a text. One Hyperscan pass picks the lines on which each form is worth a look.

Time is linear in the text: a repeat in a pattern is either bounded, or followed by nothing that can fail.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from ftlog.base.masking.lines import without_usual_prefixes
from ftlog.base.multisearch import MultiSearch
from ftlog.base.patterns import lazy

Span = tuple[int, int]
compiled = cache(re.compile)
_LINE_OF_TEXT = lazy(r"\S(?:[^\r\n]*\S)?")


def last_group(found: re.Match[str]) -> Iterable[Span]:
    return [found.span(found.lastindex or 0)]


class Form(NamedTuple):
    """`pattern` is tried on each line where `hint` ends, and `secrets` says which text to hide for a match.

    Hints ignore case. Keep them simple, since they are compiled on a first run, and rare in ordinary logs.
    """

    hint: str
    pattern: str
    secrets: Callable[[re.Match[str]], Iterable[Span]] = last_group


def _as_bytes(text: str) -> bytes:
    """One byte for each character, and one kind of line end."""
    return text.encode("ascii", "replace").replace(b"\r", b"\n") + b"\n"


class Search:
    def __init__(self, forms: Sequence[Form]) -> None:
        self._forms = forms
        self._hints = MultiSearch("masking", [*enumerate(form.hint for form in forms)])

    def spans(self, text: str) -> Iterator[Span]:
        """Where the secrets are. One that takes several lines has a span on each."""
        if hits := self._hits(_as_bytes(text)):
            yield from self._around(hits, text)
            if "\\n" in text:  # a file that was printed as one string has its lines all the same
                yield from self._around(hits, text.replace("\\n", "\r\n"))

    def _around(self, hits: Iterable[tuple[int, int]], text: str) -> Iterator[Span]:
        data, text = _as_bytes(text), without_usual_prefixes(text)
        searched: dict[int, int] = {}
        for index, hit in hits:
            if hit > searched.get(index, -1):
                start, end = data.rfind(b"\n", 0, hit) + 1, data.find(b"\n", hit)
                searched[index], form = end, self._forms[index]
                for found in compiled(form.pattern).finditer(text, start, end):
                    for secret in form.secrets(found):
                        yield from (part.span() for part in _LINE_OF_TEXT.finditer(text, *secret))

    def _hits(self, data: bytes) -> list[tuple[int, int]]:
        """Each hint's form, and the place of its last character."""
        hits: list[tuple[int, int]] = []
        self._hints.scan(data, lambda index, start, end, flags, found: found.append((index, end - 1)), hits)
        return hits
