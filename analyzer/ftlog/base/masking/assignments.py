"""A secret known by the name that it is assigned to: in code, a config, an environment or a DSN."""

import re
from collections.abc import Iterator
from itertools import islice, takewhile

from ftlog.base.masking import code
from ftlog.base.masking.lines import Line, line_before, lines_below
from ftlog.base.masking.names import HINT, NAME, is_secret_name, may_be_secret_name, secrets_among
from ftlog.base.masking.search import Form, Span
from ftlog.base.masking.values import QUOTE, looks_random
from ftlog.base.patterns import lazy

_TYPE = r"""['"]?(?:typing\.|t\.)?(?:str|bytes|Any|Secret\w*|Final|Optional|Union|Annotated|ClassVar|[Ll]ist)\b[^=\n]{0,80}?"""
_IS = rf"(?:{QUOTE}\]?)?(?P<sign>: ?{_TYPE} ?= ?|[ \t]{{0,40}}(?:=>|:=|[:=](?!=))[ \t]{{0,40}}| [=!]= (?=['\"]))"
# Rules out most words faster than their letters would.
_BEFORE_SIGN = r"""(?<![\w-])(?=(?:\w{3,7} )?[\w-]{1,100}[\\'"\] \t]{0,50}[:=!])"""

_YAML_TAG = lazy(r"(?:!!\w{1,10}|&\w{1,40}) +")
_STRING = lazy(r"""[bBrRuUfF]{0,2}['"]""")
_ESCAPED_STRING = lazy(r"""(\\{1,7}['"])((?:(?!\1).){1,4000})""")
# The quote after input("Password: opens nothing.
_CLOSING_QUOTE = lazy(r"""['"](?:\s|[),](?:[\s.)]|$)|$)""")
_BRACED = lazy(r"\{((?:\}\}|[^}\n'\"]){1,300})\}")  # ODBC's quotes
_CODE = lazy(
    r"(?i)(?:none|null|true|false|str|bool|int|bytes)(?![^\s,;)}\]'\"])|(?:args|self|os|cfg|config|settings)\.[a-z_]|"
    r"[a-z_][\w.]{0,60}(?:\((?:[)'\"\r\n]|\w{1,30}=|[bf]['\"])|\[(?:['\"\r\n]|str|[\w.]{1,60}\](?!\w)))|"
    r"[a-z_]{1,30}\.[\w.]{1,60}\(|[(\[{`]|[a-z_.]{0,40}(?:pass|pw|secret|key|token)[a-z_]{0,40}[,)(]|(?-i:[A-Z_]{2,40}[,)])|"
    r"(?<= = )(?:[a-z]{0,30}[_.][a-z_.]{1,60}(?![^\s(\[])|\w{1,40}(?: (?:or|if) |\([a-z_]))"
)
_VARIABLE = lazy(r"[A-Za-z_.]{1,60}(?![^\s,)}])")
# A bare value ends at a space, at the DSN's next field, or where the brackets and quotes around it close.
_BARE = lazy(r"""(?i)(?:(?![;&,][\w -]{2,30}=|[,;)}\]'"\\]{1,8}(?:\s|$)|\\{0,7}['"][,:)}\]])\S){1,4000}""")
_SENTENCE = lazy(r"(?i)[a-z]{1,40}[,.:]? +[^\s#]")
_STATUS = lazy(r"(?i)(?:required|missing|invalid|incorrect|expired|empty|unset|set|found|ok|yes|no)\.?")
# In YAML and INI files a value may hold spaces.
_REST_OF_LINE = lazy(
    r"(?i)(?!(?:the|an?|your|must|is|not|no|if|optional|str|string|none|used?)\b)[^\s#](?:(?! #)[^\r\n]){0,300}(?<![\s.,])"
    r"(?=[ \t]*(?:[\r\n#]|$))"
)
_NOTHING_MORE = lazy(r"(?P<block>[|>][-+\d]{0,2}|\\)?[ \t]{0,40}(?:#[^\r\n]{0,200})?(?=[\r\n])")
_STATEMENT = lazy(r"\b(?:if|elif|for|while|def|class|with|except|lambda) ")
_ONE_VALUE = lazy(
    r"""(?P<lead>- |[\w-]{1,60}: )?(?:(['"])(?P<quoted>.+)\2,?|(?P<bare>[^\s(\[{#]\S*?(?<![:,({\[]))(?:['"]\)?)?)(?: +#.*)?"""
)
_ITEM_VALUE = lazy(
    r"""(?i)['"]?,?(?:\s{1,80}|\r?\n[^\r\n]{0,80}? )?['"]?value['"]? ?[:=] ?(?:"([^"\r\n]+)|'([^'\r\n]+)|([^\r\n]+))"""
)
_MOST_LINES_BELOW = 20


def _assigned(found: re.Match[str]) -> Iterator[Span]:
    text, name, start = found.string, found["name"], found.end()
    if name == "token" and found["sign"] == "=" and _STRING.match(text, start):
        name = "hub_token"  # as Hugging Face's functions take it
    is_shells_folder = name.lower().endswith("pwd") and text.startswith(("/", "~"), start)
    if may_be_secret_name(name) and not is_shells_folder:
        yield from secrets_among(text, name, _values(found))


def _values(found: re.Match[str]) -> Iterator[Span]:
    text, start = found.string, found.end()
    if rest := _NOTHING_MORE.match(text, start):
        yield from _below(found, rest)
        return
    if tag := _YAML_TAG.match(text, start):
        start = tag.end()
    if string := _ESCAPED_STRING.match(text, start):
        yield string.span(2)
    elif _STRING.match(text, start):
        yield from () if _CLOSING_QUOTE.match(text, start) else _strings(found, start)
    elif found["sign"] == "=" and (braced := _BRACED.match(text, start)):
        yield from [braced.span(1)] if ";" in line_before(text, found.start())[-2:] else ()
    elif held := list(code.held_by_variable(text, start)):
        yield from held
    elif _CODE.match(text, start) or _is_variable(found):
        yield from code.literals(text, start)
    elif bare := _BARE.match(text, start):
        yield from _bare(found, bare)


def _strings(found: re.Match[str], start: int) -> Iterator[Span]:
    text = found.string
    for span in code.literals(text, start):
        yield span
        if text.startswith(("\r", "\n"), span[1]):  # in YAML, the quote may close on a line below
            for line in islice(lines_below(text, found.start(), span[1]), 1):
                if line.indent > 0 and line.text.count(text[start]) == 1 and line.text.endswith(text[start]):
                    yield line.start, line.span[1] - 1


def _is_variable(found: re.Match[str]) -> bool:
    """In `self.password = mine` and `{"password": mine}`, a secret would stand in quotes."""
    text = found.string
    is_python = text.endswith("self.", 0, found.start()) or text.startswith(('"', "'"), found.end("name"))
    return is_python and bool(_VARIABLE.match(text, found.end()))


def _bare(found: re.Match[str], bare: re.Match[str]) -> Iterator[Span]:
    text, start, is_colon = found.string, bare.start(), found["sign"].strip() == ":"
    if bare[0].startswith(("${", "$(", "<", ":", "\\n", "|\\n")) and not looks_random(bare[0], 8):
        return
    if is_colon and _STATUS.fullmatch(bare[0]):
        return
    is_alone = not line_before(text, found.start()).strip(" \t-") and is_secret_name(found["name"])
    if is_alone and (is_colon or found["sign"] == " = ") and (rest := _REST_OF_LINE.match(text, start)):
        yield rest.span()
    elif not (is_colon and _SENTENCE.match(text, start)):
        yield bare.span()


def _below(found: re.Match[str], rest: re.Match[str]) -> Iterator[Span]:
    """The value of a name that ends its line."""
    text = found.string
    lines = lines_below(text, found.start(), rest.end())
    if rest["block"] == "\\":
        yield from code.literals(text, rest.start())
    elif rest["block"]:
        yield from (line.span for line in takewhile(lambda line: line.indent > 0, lines))
    elif not _STATEMENT.search(line_before(text, found.start())):
        # Ranks that print in step repeat the name before the first value comes.
        name = found[0].strip()
        yield from _items(line for line in islice(lines, _MOST_LINES_BELOW) if not line.text.endswith(name))


def _items(lines: Iterator[Line]) -> Iterator[Span]:
    """One value, or those of a YAML list or mapping."""
    for index, line in enumerate(lines):
        value = _ONE_VALUE.fullmatch(line.text)
        is_inside = line.indent > 0 or (line.indent == 0 and line.text.startswith("- "))
        if not value or ((index or value["lead"]) and not (is_inside and value["lead"])):
            return
        kind = "quoted" if value["quoted"] else "bare"
        is_sure = is_inside and value["lead"] in (None, "- ", "value: ", "default: ")
        if is_sure or (looks_random(value[kind], 8) and not re.search(r"[=.]\w", value[kind])):
            yield line.start + value.start(kind), line.start + value.end(kind)
        if not value["lead"]:
            return


def _unpacked(found: re.Match[str]) -> Iterator[Span]:
    """`user, password = "a", "b"`"""
    names, values = found["names"].split(","), re.finditer(r"""(['"])(.*?)\1|[^\s,][^,]*""", found["values"])
    start = found.start("values")
    for name, value in zip(names, values, strict=False):
        if value[1]:
            yield from secrets_among(found.string, name.strip(), [(start + value.start(2), start + value.end(2))])


def _in_named_item(found: re.Match[str]) -> Iterator[Span]:
    """As Kubernetes lists an environment: a name, then its value."""
    value = _ITEM_VALUE.match(found.string, found.end())
    return secrets_among(found.string, found["name"], [value.span(value.lastindex or 0)] if value else [])


def _as_matched(found: re.Match[str]) -> Iterator[Span]:
    return secrets_among(found.string, found["name"], [found.span("value")])


FORMS = (
    # The hint spares the figures in a line of metrics.
    Form(
        rf"""{HINT}[\\'"\]]*[ \t]*(?:!=|[:=][ \t]*(?:[^-\d \t]|[\d.-]+[^\d\s.,}}-]|[\d-]{{4}}))|"""
        r"(?:passw(?:or)?d|pwd|secret)\W*[:=]",
        _BEFORE_SIGN + NAME + _IS,
        _assigned,
    ),
    Form(
        r"""(?:pass|pwd?|word|key|token|secret)(?:, [\w, ]*)? = [^\n]*['"],""",
        r"(?<![\w.])(?P<names>(?:[\w.]{1,40}, ){1,4}[\w.]{1,40}) = \(?(?P<values>.{1,600})",
        _unpacked,
    ),
    Form(rf"""name['"]? ?[:=] ?['"]?[\w-]*{HINT}""", rf"""(?i:name)['"]? ?[:=] ?['"]?{NAME}\b""", _in_named_item),
    Form(r"</[\w-]*(?:password|passphrase|secret|key|token)>", rf"<{NAME}>(?P<value>[^<]{{1,4000}})</", _as_matched),
    # A default in the shell, and in Hydra.
    Form(r"\$\{", rf"\$\{{(?:(?:oc\.)?env:)?{NAME}(?::?[-=]|, ?)(?P<value>[^}}]{{1,300}})\}}", _as_matched),
)
