"""A secret in an HTTP header whose name does not say so. `X-Api-Key` and its like are assignments."""

import re
from collections.abc import Iterator

from ftlog.base.masking import code
from ftlog.base.masking.search import Form, Span
from ftlog.base.masking.values import QUOTE

_SCHEMES = "basic|bearer|token|bot|key|api-?key|ssws|negotiate|ntlm"


def _in_dict(found: re.Match[str]) -> Iterator[Span]:
    return code.literals(found.string, found.end())


FORMS = (
    Form(r"bearer ", r"(?i)\bBearer ((?=[a-z._-]{0,40}[\d+/=~])[\w.~+/=-]{8,}|[\w.~+/=-]{16,})(?<!\.)"),
    Form(
        r"""authorization[\\'"\]]* ?[:=,]""",
        rf"(?i)authorization(?:{QUOTE}\]?)? ?[:=,] ?[bf]?(?:{QUOTE})?"
        rf"(?:(?:{_SCHEMES}) ([\w.~+/=:-]{{4,}})|(?!AWS4-)(?=[a-z_-]{{0,40}}\d)([\w.~+/=:-]{{8,}}))",
    ),
    Form(
        r"""cookie[\\'"\]]*[ :=,]""",
        rf"""(?i)\bcookie(?:{QUOTE}\]?)?(?: ?[:=,] ?| )b?(?:{QUOTE})?[\w.-]{{1,60}}=("?[^'"\\>]+)""",
    ),
    Form(r"""cookies['"]? ?[:=] ?\{""", r"""(?i)\bcookies['"]? ?[:=] ?(?=\{)""", _in_dict),
)
