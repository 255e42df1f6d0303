"""A secret that follows its name with no sign between: in a message, a table, a .netrc file or SQL."""

import re
from collections.abc import Iterator

from ftlog.base.masking.lines import line_before
from ftlog.base.masking.names import NAME, is_secret, is_secret_name
from ftlog.base.masking.search import Form, Span
from ftlog.base.masking.values import looks_random

_SAYS = r"(?: (?:is|was|provided|used|given|set to|of|value)\b:?)?"
_GAP = rf"(?P<gap>{_SAYS}(?: \.{{3,80}}| {{1,60}}[|│])?[ \t]{{1,60}}[(`'\"]?)"


def _after_name(found: re.Match[str]) -> Iterator[Span]:
    name, value = found["name"], found["value"]
    before, after = line_before(found.string, found.start()), found.string[found.end() : found.end() + 1]
    is_netrc = name == "password" and re.search(r"\blogin \S+ +$|^\s*$", before) and after in "\r\n"
    is_quoted = name.lower() == "password" and found["gap"].endswith(("'", '"'))
    if is_secret(name, value) and (is_netrc or is_quoted or looks_random(value, 7 if is_secret_name(name) else 12)):
        yield found.span("value")


FORMS = (
    Form(
        r"(?:passw(?:or)?d|secret|api.?key)[ \t]|"
        rf"""(?:key|token|signature|credentials?){_SAYS}[ \t.|?]+[(`'"]?[\w+/-]*\d[\w+/-]*[a-z]""",
        rf"""{NAME}{_GAP}(?![=:|])(?P<value>[^\s'"`(]{{1,4000}}(?<![.,;:)]))""",
        _after_name,
    ),
    Form(r"identified by", r"(?i)\bidentified by \\?'([^'\\]+)"),
)
