"""Hides passwords, tokens and keys, so that a report can be pasted anywhere.

The patterns are our own. docs/masking.md has the libraries that were tried, and why none serves.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from ftlog.base.masking import assignments, calls, commands, headers, private_keys, sentences, urls, vendors
from ftlog.base.masking.names import is_secret, is_secret_key
from ftlog.base.masking.search import Search, Span
from ftlog.base.masking.values import MASK, looks_random
from ftlog.base.patterns import lazy

__all__ = ["MASK", "is_secret_key", "mask", "mask_lines", "masked"]

_KINDS = (assignments, calls, commands, headers, private_keys, sentences, urls, vendors)
_SEARCH = Search([form for kind in _KINDS for form in kind.FORMS])
_COLOUR = lazy(r"\x1b\[[0-9;]*[A-Za-z]")
_MOST_REPEATED = 20


def mask(text: str) -> str:
    """Every line keeps its number. Pass all the text at hand, since a secret's name may be on another line."""
    if "\x1b" not in text:
        return _masked(text)
    # A colour code can stand between a name and its value, so a line with a secret loses its colours.
    plain = _COLOUR.sub("", text)
    lines = zip(text.split("\n"), plain.split("\n"), _masked(plain).split("\n"), strict=True)
    return "\n".join(line if before == after else after for line, before, after in lines)


def mask_lines(lines: Sequence[str]) -> list[str]:
    """Lines that belong together, none of which holds a newline."""
    return mask("\n".join(lines)).split("\n") if lines else []


def masked(data: Any) -> Any:
    """The same for every string in JSON data."""
    if isinstance(data, dict):
        return {
            masked(key): MASK if _is_secret_entry(str(key), value) else masked(value) for key, value in data.items()
        }
    if isinstance(data, list | tuple):
        return _masked_command(data) if _is_command(data) else [masked(item) for item in data]
    return mask(data) if isinstance(data, str) else data


def _is_secret_entry(key: str, value: Any) -> bool:
    return type(value) in (str, int) and (is_secret_key(key) or is_secret(key, str(value)))


def _is_command(items: Sequence[Any]) -> bool:
    are_words = all(isinstance(item, str) and item.isprintable() for item in items)
    return are_words and any(item.startswith("-") for item in items)


def _masked_command(words: Sequence[str]) -> list[str]:
    """Only the word before shows that a word is a secret, so they are masked as the list that Python would print."""
    printed = [f"{word!r}," for word in words]
    return [
        alone if (alone := mask(word)) != word or before == after else MASK
        for word, before, after in zip(words, printed, mask_lines(printed), strict=True)
    ]


def _masked(text: str) -> str:
    # What touches a mask was dealt with before, so masking twice changes nothing.
    spans = [
        (start, end)
        for start, end in _SEARCH.spans(text)
        if text.find(MASK, max(start - len(MASK) + 1, 0), end + len(MASK)) < 0
    ]
    if not spans:
        return text
    spans = vendors.without_prefixes(text, spans)
    parts, done = [], 0
    for start, end in _merged([*spans, *_repeats(text, spans)]):
        parts += [text[done:start], MASK]
        done = end
    return "".join(parts) + text[done:]


def _repeats(text: str, spans: Iterable[Span]) -> Iterator[Span]:
    """A secret that one line gives away is one on the other lines too."""
    secrets = dict.fromkeys(text[start:end] for start, end in spans)
    for secret in [each for each in secrets if looks_random(each, 10)][:_MOST_REPEATED]:
        end = 0
        while (start := text.find(secret, end)) >= 0:
            end = start + len(secret)
            yield start, end


def _merged(spans: Iterable[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged
