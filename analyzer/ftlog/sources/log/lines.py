"""From a page of bytes to lines with their wrapping undone."""

import re
from collections.abc import Iterator

from ftlog.base.masking import mask
from ftlog.base.patterns import lazy
from ftlog.base.text import decode
from ftlog.sources.log.events import Line
from ftlog.sources.log.exports import from_json_line
from ftlog.sources.log.prefixes import Prefixes
from ftlog.sources.log.samples import is_sample
from ftlog.sources.log.scan import Page
from ftlog.sources.log.wrapping import Rows

MAX_LINE_CHARS = 8000
_OVERLAP_CHARS = 1000
# Of the page before, where the name of a secret may stand.
_CONTEXT_CHARS = 500

# Colour codes, also as they look once a paste has lost or spelled out the escape byte.
_ESCAPES = lazy(
    r"(?:\x1b|\^\[|\ufffd|␛|\\u001b|\\x1b|#033)\[[0-9;?]*[A-Za-z]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)|"
    r"\[\d{1,2}(?:;\d{1,3}){0,5}m|[\x00-\x08\x0b\x0c\x0e-\x1f\x7f\ufeff\u200b]"
)
_TYPOGRAPHY = {"“": '"', "”": '"', "„": '"', "‘": "'", "’": "'", "\xa0": " ", "：": ": ", "#015": "\r"}
_ENTITIES = {"&quot;": '"', "&#39;": "'", "&#x27;": "'", "&lt;": "<", "&gt;": ">", "&amp;": "&"}
_ESCAPED_TRACEBACK = lazy(r'call last\):\\+n|\\n {2}File \\*"|\\n\w+Error: ')
_REPEATED = lazy(r" ?\[repeated \d+x across cluster\](?: \(Ray deduplicates logs[^\r\n]*)?")
_JSON_ESCAPES = {"n": "\n", "r": "\n", "t": "\t"}
# Where a new line was meant to start: after a progress bar, between ranks, or in a paste that lost its line ends.
_GLUED = lazy(
    r"(?<=\S)(?<!Original)(?<!Group)(?<![─╭-]) {0,2}(?=Traceback \(most recent call last\):)|"
    r'(?<=\S)(?= {0,8}File "[^"]+", line \d)|(?<=\S)(?=\[rank\d+\]:)|(?<=/s\])(?=\S)|(?<=s/it\])(?=\S)'
)
_BAR_END = lazy(r"%\|[^|]*\|[^\[]{0,40}\[[^\]{]{0,300}(?:\] *(?=\S)|(?=\{'))")
_CODE = lazy(r"\s*(?:from \S+ import |import \w|with \w+\(|return |(?:\w+ = )?[\w.]+\()")
_GLUED_EXCEPTION = lazy(r"(?<=[\s)\]])(?=(?:[A-Za-z_][\w.]{0,80})?(?:Error|Exception): )")


class Unwrapper:
    def __init__(self, source: str) -> None:
        self._source = source
        self._prefixes = Prefixes()
        self._rows = Rows()
        self._next_page, self._context = 0, ""

    def texts(self, page: Page) -> list[tuple[int, str]]:
        """Each line's number and masked text, with its prefix still on."""
        # A whole page at once is several times as fast as its lines one by one.
        whole = "\n".join(map(from_json_line, decode(page.data.removesuffix(b"\n")).split("\n")))
        rows = self._rows.joined(without_escapes(whole).split("\n"))
        whole = self._masked(_plain("\n".join(row or "" for row in rows)), page.number)
        return [
            (number, text)
            for number, physical in enumerate(whole.split("\n"), page.first_line)
            if rows[number - page.first_line] is not None
            for text in physical.rstrip("\r").split("\r")
        ]

    def _masked(self, text: str, page: int) -> str:
        context = self._context if page == self._next_page else ""
        self._next_page, self._context = page + 1, text[-_CONTEXT_CHARS:]
        return mask(f"{context}\n{text}").split("\n", context.count("\n") + 1)[-1]

    def lines(self, page: Page) -> Iterator[Line]:
        texts = self.texts(page)
        self._prefixes.learn([text for _, text in texts])
        for number, wrapped in texts:
            text, rank, stream = self._prefixes.strip(wrapped)
            first, *others = _separated(text.rstrip())
            yield Line(self._source, number, first, rank, stream)
            for other in others:
                text, own_rank, own_stream = self._prefixes.strip(other)
                yield Line(self._source, number, text, rank if own_rank is None else own_rank, own_stream or stream)


def without_escapes(text: str) -> str:
    return _ESCAPES.sub("", text)


def _plain(text: str) -> str:
    text = _REPEATED.sub("", text) if "x across cluster]" in text else text
    for odd, plain in (_TYPOGRAPHY | _ENTITIES).items() if "&" in text else _TYPOGRAPHY.items():
        text = text.replace(odd, plain)
    return text


def _separated(text: str) -> list[str]:
    """The lines that one physical line holds."""
    parts = [text]
    if ("Traceback (" in text or "Error: " in text) and is_sample(text):
        return [text[:MAX_LINE_CHARS]]
    if "\\n" in text and _ESCAPED_TRACEBACK.search(text):
        unescaped = re.sub(r"\\+(.)", lambda escape: _JSON_ESCAPES.get(escape[1], escape[1]), text)
        parts = mask(unescaped).split("\n")  # only now does its code read as code
    if _may_be_glued(text):
        parts = [piece for part in parts for piece in _GLUED.split(part)]
    if "%|" in text:
        parts = [piece for part in parts for piece in _after_bar(part)]
    if "Error: " in text or "Exception: " in text:
        parts = [piece for part in parts for piece in (_GLUED_EXCEPTION.split(part, 1) if _is_stack(part) else [part])]
    if len(text) > MAX_LINE_CHARS:
        stride = MAX_LINE_CHARS - _OVERLAP_CHARS
        parts = [part[start : start + MAX_LINE_CHARS] for part in parts for start in range(0, len(part), stride)]
    return parts or [""]


def _may_be_glued(text: str) -> bool:
    """Spares most lines the pattern, which is slow."""
    is_after_bar = "/s]" in text[:-1] or "s/it]" in text[:-1]
    return is_after_bar or "Traceback (" in text or 'File "' in text or text.find("[rank", 1) > 0


def _is_stack(text: str) -> bool:
    return 'File "' in text or text.startswith("Traceback (") or bool(_CODE.match(text) and "print(" not in text)


def _after_bar(text: str) -> list[str]:
    found = _BAR_END.search(text)
    return [text[: found.end()], text[found.end() :]] if found else [text]
