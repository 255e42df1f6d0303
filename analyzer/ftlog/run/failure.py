"""A failure as a value. Every verdict compares two of these: the logged one, and the one that a run met."""

import re
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Literal, NamedTuple

from ftlog.base.patterns import lazy
from ftlog.run.settings import Settings

# "cpu form" is the CPU's error for a CUDA one, and "unspecific" a CUDA error that does not say what went wrong.
Likeness = Literal[
    "same", "cpu form", "another row", "other figures", "reworded", "unspecific", "unstated", "different"
]
FAILURE_KEYS = ("failure.message", "failure.operation", "failure.kernel_assert")
MESSAGE_CHARS = 300
_LEAST_SHARED_WORDING = 0.6
_LEAST_SHARED_OPENING = 8  # words; releases add detail after the part that says what is wrong
_EXCEPTION = lazy(r"\s*(?:\w+\.)*([A-Z]\w*(?:Error|Exception|Warning|Interrupt|Iteration))\b:?")
_QUOTED = r"""(?<!\w)(?:'[^']{0,200}'|"[^"]{0,200}"|`[^`]{0,200}`)(?!\w)"""
_CUT_LIST = lazy(r", \w*$")
_NAME = r"[^\W\d]\w*"
_PIECE = lazy(
    rf"""(?P<path>['"]?(?:[\w.~:-]*[/\\])+[\w.-]*\w['"]?)
    |(?P<names>{_QUOTED}(?:,\s*{_QUOTED})*|{_NAME}(?:,\s{_NAME}){{2,}}|{_NAME}(?:[.,]{_NAME})+|\w+_\w*)
    |(?P<figure>-?\d+(?:[.,x]\d+)*(?:,\s\d+)*)
    |(?P<word>\w+)
    |(?P<stop>[.!?](?=\s|$))""",
    re.VERBOSE,
)


class Piece(NamedTuple):
    """A word, a figure, a path, a full stop, or one or more names."""

    kind: str
    values: frozenset[str]

    def agrees(self, other: "Piece") -> bool:
        # A library may list more of the same names in one release than in another.
        return "path" in (self.kind, other.kind) or self.values <= other.values or other.values <= self.values


@dataclass(frozen=True)
class Failure:
    """An empty `exception` or `operation` is one that the log does not show."""

    exception: str = ""
    operation: str = ""
    pieces: tuple[Piece, ...] = ()
    is_kernel_assert: bool = False

    @classmethod
    def parse(cls, message: str, operation: str = "", kernel_assert: str = "") -> "Failure":
        exception = _EXCEPTION.match(message)
        text = _CUT_LIST.sub("", message[:MESSAGE_CHARS])
        pieces = [_piece(found) for found in _PIECE.finditer(text, exception.end() if exception else 0)]
        if len(message) >= MESSAGE_CHARS:  # the cut may fall within a word or a quotation
            pieces = pieces[:-3]
        is_assert = bool(kernel_assert) or "device-side assert triggered" in message
        return cls(exception[1] if exception else "", operation, tuple(pieces), is_assert)

    @classmethod
    def of(cls, settings: Settings) -> "Failure":
        return cls.parse(*(str(settings.get(key) or "") for key in FAILURE_KEYS))

    @property
    def form(self) -> list[str]:
        """The message's words, with its names and figures blanked."""
        return [min(piece.values) if piece.kind == "word" else f"<{piece.kind}>" for piece in self.pieces]

    @property
    def names(self) -> set[str]:
        return {name for piece in self.pieces if piece.kind == "names" for name in piece.values}

    def likeness(self, met: "Failure") -> Likeness:
        """How this logged failure stands to one that a run met, given that both are of one class."""
        if self.is_kernel_assert:
            return "same" if met.is_kernel_assert else "cpu form"
        if self.form[:2] in (["cuda", "error"], ["cudnn", "error"]):
            return "unspecific"
        if not self.pieces:
            return "unstated"
        wording = self._wording_of(met)
        is_elsewhere = self.operation and met.operation and self.operation != met.operation
        if wording == "different" and self.operation and self.operation == met.operation and self._names_cuda:
            return "cpu form"
        if wording in ("same", "other figures") and (is_elsewhere or self.exception not in ("", met.exception)):
            return "reworded"
        return wording

    @property
    def _names_cuda(self) -> bool:
        return any("cuda" in name for name in self.names)

    def _wording_of(self, met: "Failure") -> Likeness:
        """The first sentence decides. What follows is advice, which changes between releases."""
        result: Likeness = "same"
        for own, other in zip(self.pieces, met.pieces, strict=False):
            if "stop" in (own.kind, other.kind) and own.kind == other.kind:
                return result
            if own.agrees(other):
                continue
            if own.kind == other.kind == "figure":
                result = "other figures"
            elif own.kind == other.kind == "names":
                return "different"
            else:
                return self._nearly(met)
        return result if met.pieces else "different"

    def _nearly(self, met: "Failure") -> Likeness:
        own, other = self._first_sentence, met._first_sentence
        shares_wording = SequenceMatcher(None, own.form, other.form).ratio() >= _LEAST_SHARED_WORDING
        shares_opening = own.form[:_LEAST_SHARED_OPENING] == other.form[:_LEAST_SHARED_OPENING]
        shares_names = not (own.names and other.names) or own.names <= other.names or other.names <= own.names
        return "reworded" if (shares_wording or shares_opening) and shares_names else "different"

    @property
    def _first_sentence(self) -> "Failure":
        kinds = [piece.kind for piece in self.pieces]
        return Failure(pieces=self.pieces[: kinds.index("stop")] if "stop" in kinds else self.pieces)


def _piece(found: re.Match[str]) -> Piece:
    kind, text = str(found.lastgroup), found[0].casefold()
    if kind != "names":
        return Piece(kind, frozenset([text]))
    # `Trainer.__init__` and `__init__` are one name, as different releases of Python print it.
    names = (name.strip(" '\"`") for name in text.split(","))
    is_quoted = text[0] in "'\"`"
    return Piece(kind, frozenset(name if is_quoted else name.rpartition(".")[2] for name in names))
