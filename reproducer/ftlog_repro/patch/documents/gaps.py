"""A template's gaps, such as `{{ rate }}` and `${RATE}`, spelled as plain words so that the text around them parses."""

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from ftlog_repro.patch.edits import Binding, Edit, Found, Link

_OF_JINJA = r"\{\{[^{}\n]*\}\}|\{%.*?%\}|\{#.*?#\}|@\w+@|%\(\w+\)[sdf]"
_OF_A_SHELL = r"\$\{[^{}\n]*\}|\$\((?:[^()\n]|\([^()\n]*\))*\)|\$\w+"
_OF_FORMAT = r"\{[\w.]+\}|<[A-Z_]+>|%[A-Z_]+%|\b__[A-Z_]+__\b"
_GAPS = {"shell": _OF_JINJA, "python": f"{_OF_JINJA}|{_OF_A_SHELL}"}
_OWN_LINE = r"(?<![^\n])[ \t]*(?:\{%.*%\}|\{#.*#\})[ \t]*(?![^\r\n])"
# The word holds the gap itself, in hex. A `c` or a `q` says that the comment sign or the quotes came with it.
_WORD = re.compile(r'#_ftlog_gapc_((?:[0-9a-f]{2})+)_|"_ftlog_gapq_((?:[0-9a-f]{2})+)_"|_ftlog_gap_((?:[0-9a-f]{2})+)_')
_NAME = re.compile(r"[\W_]*([A-Za-z][\w.]*)")
_DEFAULT = re.compile(r"""(?::?[-=]|\|\s*d(?:efault)?\(\s*)["']?([\w./+-]+)["']?\s*\)?\s*\}+$""")


def masked(text: str, kind: str) -> str:
    def word(gap: re.Match[str]) -> str:
        code = gap[0].encode().hex()
        if gap["line"]:
            return f"#_ftlog_gapc_{code}_"
        is_bare = kind == "toml" and text[: gap.start()].rstrip(" ").endswith(("=", "[", ","))
        return f'"_ftlog_gapq_{code}_"' if is_bare else f"_ftlog_gap_{code}_"

    gaps = _GAPS.get(kind, f"{_OF_JINJA}|{_OF_A_SHELL}|{_OF_FORMAT}")
    return text if _WORD.search(text) else re.sub(f"(?P<line>{_OWN_LINE})|{gaps}", word, text)


def unmasked(text: str) -> str:
    return _WORD.sub(lambda word: bytes.fromhex(word[word.lastindex or 0]).decode(), text)


def followed(text: str, found: Found) -> Found:
    """With the name from which each gap is filled, and the default that it holds."""
    for each in found:
        yield each
        value = each.value if isinstance(each, Binding) else each.source
        if word := isinstance(value, str) and re.fullmatch(r"_ftlog_gapq?_((?:[0-9a-f]{2})+)_", value):
            gap = bytes.fromhex(word[1]).decode()
            yield from (Link(each.name, name) for name in _NAME.findall(gap)[:1])
            yield from _defaults(text, each.name, gap)


def _defaults(text: str, name: str, gap: str) -> Iterator[Binding]:
    def set_to(span: tuple[int, int], old: tuple[int, int], value: Any) -> Edit:
        return Edit(*span, f"{gap[: old[0]]}{value}{gap[old[1] :]}".encode().hex())

    if default := _DEFAULT.search(gap):
        for code in re.finditer(f"(?<=_){gap.encode().hex()}(?=_)", text):
            yield Binding(name, default[1], partial(set_to, code.span(), default.span(1)))
