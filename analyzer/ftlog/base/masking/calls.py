"""A secret among a call's arguments: the default for a name, or what a client signs in with."""

import re
from collections.abc import Iterator
from itertools import islice

from ftlog.base.masking import code
from ftlog.base.masking.names import HINT, NAME, may_be_secret_name, secrets_among
from ftlog.base.masking.search import Form, Span
from ftlog.base.masking.values import looks_random
from ftlog.base.patterns import lazy

_TAKES_NAME_AND_VALUE = lazy(r"(?i)(?:env|get|default|pop|config|_string|set\w*|header)\((?:\w+,)?$")
_ASSIGNED_BELOW = lazy(r"\s{1,80}\] ?= ?")
_ARGUMENT = r"""(?:"[^"\n]{0,100}"|'[^'\n]{0,100}'|[\w.]{1,60}),\s{0,80}(?!\s|\w+ ?=)"""
_SIGNS_IN = lazy(
    rf"\s{{0,80}}(?:(?P<user>(?:{_ARGUMENT}){{1,3}})|(?:[^()]{{0,200}}?,\s{{0,80}})?(?P<keyword>(?:key|token) ?= ?))?"
)
# The password's position, where more may follow it.
_POSITIONS = {"FTP": 2, "FTP_TLS": 2, "Minio": 2, "pymysql.connect": 2, "MySQLdb.connect": 2, "yagmail.SMTP": 1}


def _defaulted(found: re.Match[str]) -> Iterator[Span]:
    """The name is an argument of a call that may give it a default, the first of a pair, or a subscript."""
    text, name = found.string, found["name"]
    if assigned := _ASSIGNED_BELOW.match(text, found.end()):
        yield from secrets_among(text, name, code.literals(text, assigned.end()))
    if not text.startswith(",", found.end()):
        return
    before = text[max(found.start() - 200, 0) : found.start()].rstrip(" \t\r\nb")
    is_pair = before.endswith("(") and "-" in name.lstrip("-")
    is_next = not name.startswith("-") and bool(is_pair or _TAKES_NAME_AND_VALUE.search(before[-20:]))
    spans = code.defaults(text, found.end(), is_positional=is_next or (before.endswith("(") and name.isupper()))
    for start, end in islice(secrets_among(text, name, spans), 1):
        value = text[start:end]
        is_another_name = may_be_secret_name(value) or re.fullmatch(r"[A-Z]+(?:_[A-Z]+)+", value)
        if not is_another_name or looks_random(value, 7):
            yield start, end


def _argument(text: str, name: str, start: int) -> Iterator[Span]:
    return secrets_among(text, name, [*code.literals(text, start), *code.held_by_variable(text, start)])


def _in_login(found: re.Match[str]) -> Iterator[Span]:
    """The last positional argument. Where it is the only one, or the call any `connect`, it may be a user or a host."""
    call = _SIGNS_IN.match(found.string, found.end())
    assert call
    if found[0] != "connect(":
        yield from _argument(found.string, "password" if call["user"] or call["keyword"] else "token", call.end())
    elif call["user"]:
        yield from _argument(found.string, "token", call.end())


def _in_client(found: re.Match[str]) -> Iterator[Span]:
    before = re.compile(rf"\s{{0,80}}(?:{_ARGUMENT}){{{_POSITIONS[found[1]]}}}").match(found.string, found.end())
    return _argument(found.string, "password", before.end()) if before else iter(())


_CLIENTS = "|".join(map(re.escape, _POSITIONS))
FORMS = (
    Form(rf"""{HINT}['"][,\n]""", rf"""['"]{NAME}['"](?=,|$)""", _defaulted),
    Form(
        r"(?:login|auth|auth ?= ?|credential|connect)\(",
        r"(?:\blogin|\bconnect|(?:Basic|Digest|Proxy|Ntlm)Auth|\b(?:basic_|http_)?auth ?= ?|KeyCredential)\(",
        _in_login,
    ),
    Form(rf"(?:{_CLIENTS})\(", rf"\b({_CLIENTS})\(", _in_client),
)
