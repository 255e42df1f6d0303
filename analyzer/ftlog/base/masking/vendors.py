"""Tokens known by their form alone. The prefix stays, which tells the reader what kind of secret stood there."""

import re
from collections.abc import Iterator

from ftlog.base.masking.search import Form, Span
from ftlog.base.masking.values import is_wordy
from ftlog.base.patterns import lazy

# After these come 20 or more letters and digits.
_PLAIN = (
    "hf_|hf_oauth_|api_org_|KGAT_|gsk_|r8_|npm_|rpa_|xai-|pplx-|fw_|csk-|dapi|dop_v1_|shpat_|[sr]k_live_|[sr]k_test_|whsec_|"
    "lin_api_|ntn_|tvly-|jina_|esecret_"
)
# After these, dashes and underscores too.
_DASHED = (
    r"gh[pousr]_|github_pat_|gl(?:pat|rt|dt|ptt|cbt)-|wandb_v1_|sk-(?:ant-|proj-)?|sk-lf-|xox[abeprs]-|xapp-|AIza|ya29\.|"
    r"GOCSPX-|nvapi-|pypi-AgE|dckr_pat_|hv[sb]\.|lsv2_(?:pt|sk)_|pcsk_|tgp_v1_|tskey-|glsa_|glc_|sntry[su]_|ATATT|"
    r"AGE-SECRET-KEY-"
)
_PREFIX = lazy(f"{_PLAIN}|{_DASHED}|eyJ")
_STARTS_WORD = r"(?:(?<![A-Za-z])|(?<=\\[nt])|(?<=%3[AD]))"
# What has the form of a token, and is none.
_IDS = r"sha\d+|md5|req|request|msg|run|job|file|call|chatcmpl|cmpl|ftjob|resp|org|proj|batch|toolu|tmp|id|trace"


def without_prefixes(text: str, spans: list[Span]) -> list[Span]:
    """Where a token was found by its name as well, its prefix stays all the same."""
    known = set(spans)
    return [
        (start, end)
        for start, end in spans
        if not ((prefix := _PREFIX.match(text, start)) and (prefix.end(), end) in known)
    ]


def _unless_words(found: re.Match[str]) -> Iterator[Span]:
    """As in sk-learn-compatible-estimators."""
    return iter(() if re.fullmatch(r"[a-z]{1,15}(?:[_-][a-z]{1,15}\d?)+", found[1]) else [found.span(1)])


def _if_random(found: re.Match[str]) -> Iterator[Span]:
    """Both cases and digits, as no digest has, and no words, as the name of a class or a kernel has."""
    is_mixed = all(re.search(kind, found[1]) for kind in ("[a-z]", "[A-Z]", r"\d"))
    return iter([found.span(1)] if is_mixed and not is_wordy(found[1]) else [])


FORMS = (
    Form(f"(?:{_PLAIN})[a-z0-9]{{8}}", rf"(?:hf_|{_STARTS_WORD}(?:{_PLAIN}))([A-Za-z0-9]{{20,}})"),
    Form(_DASHED, rf"(?:ghp_|{_STARTS_WORD}(?:{_DASHED}))([\w-]{{16,}})", _unless_words),
    Form("eyj", rf"{_STARTS_WORD}eyJ([\w-]{{12,}}[\w.-]*(?<!\.)={{0,2}})"),
    Form("(?:akia|asia|ltai|akid)[a-z0-9]{8}", r"(?:AKIA|ASIA)([A-Z0-9]{16})|\b(?:LTAI|AKID)([A-Za-z0-9]{16,})"),
    Form(r"sg\.", r"\bSG\.([\w-]{20,24}\.[\w-]{39,})"),  # SendGrid
    Form(r"\d:aa", r"(?<!\d)\d{6,12}:(AA[\w-]{30,})"),  # Telegram
    Form("ms-[0-9a-f]{8}-", r"\bms-([0-9a-f]{8}-[0-9a-f-]{27})\b"),  # ModelScope
    Form(r"\.[\w-]{6}\.[a-z0-9]{8}", r"\b[MNO][A-Za-z\d]{23,27}\.[\w-]{6}\.[\w-]{27,}"),  # Discord
    Form("wandb[^\n]*(?:key|login)", r"(?i)wandb.{0,80}?(?:key|login).{0,40}?((?:local-)?[0-9a-f]{40})\b"),
    # Azure: a storage key, a key of its AI services, a client secret.
    Form("[aqgw]==", r"(?<![\w+/-])[A-Za-z0-9+/]{85}[AQgw]=="),
    Form("jqqj99", r"\b[A-Za-z0-9]{52}JQQJ99[A-Za-z0-9]{18,}"),
    Form("q~", r"[\w~.-]{3}\dQ~[\w~.-]{31,}"),
    # Any other vendor's: a short prefix, and a long random string.
    Form(
        "[_-][a-z0-9]{30}",
        rf"(?<![\w./-])(?!(?:{_IDS})[_-])[a-z][a-z\d]{{1,9}}(?:[_-][a-z\d]{{1,8}}){{0,2}}[_-]([A-Za-z0-9]{{30,}}[\w-]*)",
        _if_random,
    ),
    # And with no prefix, as a word of its own. AWS's secret keys are 40 characters of Base64.
    Form(
        r"""[ '"][a-z0-9+][a-z0-9+/]{29}""",
        r"""(?<=[ '"])(?<![Ii][Dd]: )(?<![Ii][Dd]['"]: ['"])(?<![Ii][Dd]=['"])(?<![Ii][Dd] = ['"])"""
        r"""([A-Za-z0-9]{30,63}|(?!/)[A-Za-z0-9+/]{40})(?![^\s'",)])""",
        _if_random,
    ),
)
