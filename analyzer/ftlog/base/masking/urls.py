"""A secret in a URL: a password, a signature, or the path of a webhook."""

import re
from collections.abc import Iterator

from ftlog.base.masking.search import Form, Span
from ftlog.base.masking.values import is_placeholder, looks_random
from ftlog.base.patterns import lazy

_PORT = lazy(r"""(\d{1,5})[/?#'",]""")
_USUAL_PORT = lazy(r"80|443|[58]\d{3}|9000")
_DOMAIN = lazy(r"@[\w-]{1,63}(?:\.[\w-]{1,63}){0,8}\.[a-z]{2,20}\b")
_PATH = r"""[^\s'"?#<>()\\,]"""
# urllib3 prints the host, then some words, and then the path.
_THEN_PATH = r"""(?::\d{1,5})?(?:\\?['"], port=\d{1,5}\): [^/]{0,80}| "[A-Z]{3,6} )?/"""
# Whoever knows a path on these can post to it.
_HOOK_HOSTS = (
    r"ntfy\.sh|hc-ping\.com|hchk\.io|api\.day\.app|sc(?:tapi)?\.ftqq\.com|webhook\.site|nosnch\.in|cronitor\.link|"
    r"hooks\.zapier\.com|hook\.\w+\.make\.com|maker\.ifttt\.com|notify\.run"
)
_HOOK_WORDS = r"(?:web_?)?hooks?(?:b2)?|incomingwebhook|ping|push|heartbeat|triggers?|notify|integration"


def _credentials(found: re.Match[str]) -> Iterator[Span]:
    user, password = found["user"], found["password"]
    if port := _PORT.match(password):
        # `name:123/rest@more` may be a host, a port and a path.
        is_host = user == "localhost" or "." in user
        is_usual = bool(_USUAL_PORT.fullmatch(port[1]))
        has_other_host = bool(_DOMAIN.match(found.string, found.end()))
        if password.endswith("/") or is_host + is_usual > has_other_host:
            return
    if not is_placeholder(password):
        yield found.span("user")[0], found.end()


def _if_token(found: re.Match[str]) -> Iterator[Span]:
    """With no password, the user is a name or a token."""
    return iter([found.span(1)] if len(found[1]) >= 16 or looks_random(found[1], 12) else [])


def _if_random(found: re.Match[str]) -> Iterator[Span]:
    index = found.lastindex or 0
    return iter([found.span(index)] if looks_random(found[index], 12) else [])


def _hook_path(found: re.Match[str]) -> Iterator[Span]:
    word = re.search(rf"(?i)(?<![^/])(?:{_HOOK_WORDS})/", found["path"])
    is_hook = word or re.search(r"(?i)\b(?:web)?hooks?\.|\bntfy\.", found["host"] or "")
    start = found.start("path") + (word.end() if word else len("services/") * found["path"].startswith("services/"))
    if is_hook and looks_random(found.string[start : found.end()], 10):
        yield start, found.end()


FORMS = (
    # The password runs to the last @. An image's tag is none.
    Form(
        r"://[^\s]*@",
        r"""(?<!file)://(?!git@)(?P<user>[^\s/:\['"]{0,200}):"""
        r"""(?P<password>(?:(?!://|['"][,:] ?['"])\S){1,4000})(?=@(?!sha256:)[\w\[/%{$])""",
        _credentials,
    ),
    Form(r"://[^\s/]*@", r"https?://([^\s/@:{$]{12,300})(?=@\w)", _if_token),
    Form(r"jdbc:oracle", r"jdbc:oracle:\w{1,10}:\w{1,60}/(\S{1,200})(?=@)"),
    Form(r"@tcp\(", r"\w:([^\s:]{1,100})(?=@tcp\()"),
    Form(
        r"(?:sig|sign|signature|key|token|code|credential|auth|ticket|jwt)=[\w%+/.~-]{8}",
        r"(?i)[?&](?:[\w-]{0,30}(?:signature|token|credential)|sig|sign|s?c?key|sendkey|rlkey|code|auth|ticket|jwt)="
        r"((?=[a-z_.-]{0,40}[\d%])[\w%+/.~:-]{12,}=*|[\w%+/~-]{20,})",
    ),
    Form(_HOOK_HOSTS, rf"(?<![\w.-])(?:{_HOOK_HOSTS}){_THEN_PATH}(?![{{$]|docs\b)({_PATH}+)"),
    Form(
        rf"/(?:{_HOOK_WORDS})/|hooks?\.[\w.]*(?:com|io|net|org)|ntfy\.",
        rf"""(?:(?:://|host=\\?['"])(?P<host>[\w.-]{{1,200}}){_THEN_PATH}|(?:url: |"POST )/)(?P<path>{_PATH}+)""",
        _hook_path,
    ),
    Form(
        r"""hook(?:_?ur[il])?['"\]]* ?[:= ] ?['"]?http""",
        rf"""(?i)hook(?:_?ur[il])?['"\]]{{0,2}} ?[:= ] ?['"]?https?://[\w.:-]{{1,200}}/(?:services/)?(?![{{$])({_PATH}+)""",
    ),
    # These paths are known without their host: Slack's, Discord's, Teams', Feishu's and Telegram's.
    Form(r"/services/t", r"/services/(T[A-Z\d]{2,20}/B[A-Z\d]{2,20}/\w+)"),
    Form(r"/b0", r"\bT[A-Z\d]{1,12}/B0[A-Z\d]{0,12}/(\w{12,})", _if_random),
    Form(r"/webhooks/\d|/webhookb2/|/bot/v2/hook/", rf"/(?:webhooks(?=/\d)|webhookb2|bot/v2/hook)/({_PATH}+)", _if_random),
    Form(r"/bot\d", r"/bot(\d{5,16}(?::|%3A)[\w-]{10,})"),
)  # fmt: skip
