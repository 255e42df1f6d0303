"""The string literals that a piece of Python may evaluate to.

`ast` and `tokenize` take only whole, valid code. Here it is as often one line of a traceback, or a paste in a log.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from ftlog.base.masking.lines import line_before
from ftlog.base.masking.search import Span
from ftlog.base.patterns import lazy

_TOKEN = lazy(
    r"""(?P<string>[bBrRuUfF]{0,2}(?P<quote>\"{3}|'{3}|['"]))|(?P<keyword>\w+)[ ]?=(?!=)|(?P<name>[\w.]+)|"""
    r"""\#[^\r\n]{0,300}|\\\r?\n|[^ \t]"""
)
_BODIES = {
    quote: lazy(rf"(?s)(?:(?!{quote})(?:\\.|{char})){{0,8000}}")
    for mark in "'\""
    for quote, char in ((mark, r"[^\r\n]"), (mark * 3, "."))
}
# Calls that return their first argument in another shape, and those whose second is a default.
_WRAPPER = lazy(r"(?:Secret\w*|str|bytes|b64decode|b64encode|quote|quote_plus|dedent|Field|Option|Fernet|join)$")
_LOOKUP = lazy(r"(?i)(?:get|env|setdefault|pop|config|getattr|_string|set)$")
_DEFAULT_KEYWORDS = ("default", "default_factory", "value", "fallback")
_VARIABLE = lazy(r"[A-Za-z_]\w{0,40}(?=[,)}\r\n])")
_MOST_TOKENS, _DEEPEST = 80, 4
_FARTHEST_VARIABLE = 20_000


@dataclass
class _Bracket:
    """Which of its items may be the value: those from `first` on, and those under a keyword like `default`."""

    first: float
    is_dict: bool = False
    position: int = 0
    keyword: str = ""
    is_skipped: bool = False

    @property
    def is_at_value(self) -> bool:
        is_item = self.keyword in _DEFAULT_KEYWORDS if self.keyword else self.position >= self.first
        return is_item and not self.is_skipped


def literals(text: str, start: int) -> Iterator[Span]:
    """Of the expression that starts here: `"a"`, `x or "a"` and `getenv("NAME", "a")` all give the a."""
    return _walk(text, start, _Bracket(0), is_call=False)


def defaults(text: str, start: int, is_positional: bool) -> Iterator[Span]:
    """Of the rest of a call's arguments: `default="a"`, and the next one where it `is_positional`."""
    return _walk(text, start, _Bracket(1 if is_positional else float("inf")), is_call=True)


def held_by_variable(text: str, start: int) -> Iterator[Span]:
    """Of the variable that stands here: `login(token=mine)` gives away the `mine = "a"` above it."""
    if variable := _VARIABLE.match(text, start):
        for sign in (" = ", "=", ": str = "):
            place = text.rfind(variable[0] + sign, max(start - _FARTHEST_VARIABLE, 0), start)
            if place >= 0 and not line_before(text, place).strip():
                yield from literals(text, place + len(variable[0] + sign))


def _walk(text: str, start: int, outer: _Bracket, is_call: bool) -> Iterator[Span]:
    stack, before = [outer], ""
    for token, span in islice(_tokens(text, start), _MOST_TOKENS):
        inner = stack[-1]
        is_outside = len(stack) == 1 and not is_call
        if token in ('"', "name"):
            word = text[span[0] : span[1]]
            now = word if token == "name" else token
            is_joined = not before or now == before == '"' or now[0] == "." or {now, before} & {"or", "if", "else"}
            if is_outside and not (is_joined or inner.is_skipped):
                return  # prose, the next field, or the end of a string that holds this code
            if now in ("if", "for", "else"):
                inner.is_skipped = now != "else"
            elif now == '"' and all(each.is_at_value for each in stack):
                yield span
            before = now
            continue
        if token in "([{":
            stack.append(_opened(token, before))
        elif token in ")]}":
            stack.pop()
        elif is_outside and token not in "+|" and not inner.is_skipped:
            return
        elif token == ",":
            inner.position, inner.keyword, inner.is_skipped = inner.position + 1, "", inner.is_dict
        elif token == "keyword":
            inner.keyword = text[span[0] : span[1]]
        elif token == ":" and inner.is_dict:
            inner.is_skipped = False
        if not stack or len(stack) > _DEEPEST or (is_outside and token in "\r\n"):
            return
        before = token if token in ")]}" else ""


def _opened(bracket: str, before: str) -> _Bracket:
    if bracket == "{":
        return _Bracket(0, is_dict=True, is_skipped=True)
    if before in ("", "or", "else") or (bracket == "(" and _WRAPPER.search(before[-40:])):
        return _Bracket(0)
    return _Bracket(1 if bracket == "(" and _LOOKUP.search(before[-40:]) else float("inf"))


def _tokens(text: str, place: int) -> Iterator[tuple[str, Span]]:
    """Each one's kind or its sign. A string is `"`, with the span between its quotes."""
    while found := _TOKEN.search(text, place):
        place = found.end()
        if quote := found["quote"]:
            body = _BODIES[quote].match(text, place)
            assert body
            yield '"', body.span()
            place = body.end()
            if text.startswith(quote, place):
                place += len(quote)
        elif found.lastgroup:
            yield found.lastgroup, found.span(found.lastgroup)
        elif len(found[0]) == 1:
            yield found[0], found.span()
