"""The body of a private key. Any part of it may be all there is, since only excerpts of a large log are read."""

import re
from collections.abc import Iterator
from itertools import islice

from ftlog.base.masking.lines import lines_below
from ftlog.base.masking.search import Form, Span
from ftlog.base.patterns import lazy

_KIND = r"[A-Z\d ]{0,20}PRIVATE KEY(?: BLOCK)? ?-{4,5}"
_BASE64 = "[A-Za-z0-9+/]"
# In a script, a line of the body is a string. In a rich traceback it is boxed.
_LINE_END = r"""(?:\\+[rn]){0,2}['",\\ \t│|+]{0,200}"""
_LAST_WORD = lazy(rf"""(?<![^\s'"])({_BASE64}+={{0,2}}){_LINE_END}$""")
_SAME_LINE = lazy(r"[\w+/=\\ ]{16,}")
_REST_OF_LINE = lazy(r"[^\r\n]{0,200}")
_MOST_OTHER_LINES = 4  # headers, or what other ranks print meanwhile


def _after_begin(found: re.Match[str]) -> Iterator[Span]:
    text, others = found.string, 0
    if same_line := _SAME_LINE.match(text, found.end()):
        yield from [same_line.span()] if re.search(f"{_BASE64}{{12}}", same_line[0]) else ()
    rest = _REST_OF_LINE.match(text, found.end())
    if not rest or "-----" in rest[0]:
        return
    for line in lines_below(text, found.start(), rest.end()):
        if "-----" in line.text or others > _MOST_OTHER_LINES:
            return
        word = _LAST_WORD.search(line.text)
        if word and len(word[1]) >= 12 and not word[1].istitle() and not word[1].startswith(("/home/", "/usr/")):
            others = 0
            yield line.start + word.start(1), line.start + word.end(1)
        else:
            others += 1


def _before_end(found: re.Match[str]) -> Iterator[Span]:
    """The last line, which may be too short to be known by its looks."""
    text, end = found.string, found.start()
    start = max(end - 400, 0)
    above, _, own = text[start:end].replace("\r", "\n").rpartition("\n")
    if glued := re.search(rf"{_BASE64}{{16,}}={{0,2}}$", own):
        yield end - len(glued[0]), end
    elif "KEY-----" not in own and (word := _LAST_WORD.search(above.rstrip("\n"))):
        yield start + word.start(1), start + word.end(1)


def _by_its_looks(found: re.Match[str]) -> Iterator[Span]:
    """A full line of Base64 has many letters of each case, unlike a digest or a path. A short line may follow."""
    sample = found[1][:200]
    if min(sum(map(str.isupper, sample)), sum(map(str.islower, sample))) * 6 > len(sample) or "AAAA" in sample[1:]:
        yield found.span(1)
        for line in islice(lines_below(found.string, found.start(), found.end()), 1):
            if re.fullmatch(rf"(?:{_BASE64}{{4}})*{_BASE64}{{2}}[A-Za-z0-9+/=]{{2}}", line.text):
                yield line.span


FORMS = (
    Form("begin [a-z0-9 ]*private key", rf"BEGIN {_KIND}", _after_begin),
    Form("end [a-z0-9 ]*private key", rf"-{{4,5}} ?END {_KIND}", _before_end),
    Form(
        r"""[a-z0-9+/]{64}[^a-z0-9+/]""",
        rf"""(?<![^\s'"])(?=\S{{0,64}}[a-z])({_BASE64}{{64}}(?:{_BASE64}{{6}}){{0,2}}|{_BASE64}{{128,}}={{0,2}})"""
        rf"(?:{_LINE_END}$|(?=-----END))",
        _by_its_looks,
    ),
)
