"""A file whose parts in another language are set aside, each as a text of its own, with a token in its place."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import tomlkit
import yaml

from ftlog_repro.patch import shell
from ftlog_repro.patch.documents import gaps
from ftlog_repro.patch.documents.kinds import CONFIGS, has_known_kind, is_template, kind_of
from ftlog_repro.patch.edits import Edit

# Between a file's path and the name of a part of it.
PART = "::"
TOKEN = re.compile(r"_set_aside_\((\d+)\)")
Texts = Mapping[str, str]
_PARSERS: dict[str, Callable[[str], object]] = {
    "yaml": partial(yaml.compose, Loader=yaml.SafeLoader),
    "json": json.loads,
    "toml": tomlkit.parse,
    "ini": str,  # a gap is a value like any other
}


class Piece(NamedTuple):
    """A stretch of the file, and where it stands in a text. All of a hidden one stands at its token."""

    key: str
    start: int
    text: str
    is_hidden: bool = False


class Written(NamedTuple):
    """The job saves this part as a file."""

    key: str
    name: str
    appends: bool = False


class Document:
    """`texts` are as on disk. The methods take them as edited; one that is left out there counts as unchanged."""

    def __init__(self, path: str, content: str) -> None:
        self.path, self.content = path, content
        self.texts = {path: ""}
        self.written: list[Written] = []
        self._aside: list[tuple[str, str]] = []
        self._with_gaps: set[str] = set()
        self.texts[path] = self._split()

    def _split(self) -> str:
        if TOKEN.search(self.content):
            return self.content
        if is_template(self.path) and not has_known_kind(self.path) and _is_mapping(self.content):
            return self._set_aside("", "config.yaml", self.content, has_gaps=True)
        has_gaps = is_template(self.path) or (kind_of(self.path) in CONFIGS and not _parses(self.path, self.content))
        return self._editable(self.path, self.content, bool(has_gaps))

    def _editable(self, key: str, text: str, has_gaps: bool) -> str:
        if has_gaps:
            self._with_gaps.add(key)
            text = gaps.masked(text, kind_of(key))
        for heredoc in reversed(list(shell.heredocs(text))) if kind_of(key) == "shell" else ():
            body = text[heredoc.start : heredoc.end]
            name = heredoc.name if has_known_kind(heredoc.name) or not _is_mapping(body) else "config.yaml"
            if kind_of(name) != "shell":
                token = self._set_aside("", name, body, has_gaps=has_gaps or not heredoc.is_literal)
                self.written.insert(0, Written(self._aside[-1][1], heredoc.name, heredoc.appends))
                text = text[: heredoc.start] + token + text[heredoc.end :]
        return text

    def _set_aside(self, hidden: str, name: str = "", text: str = "", has_gaps: bool = False) -> str:
        """The token for what cannot be edited, followed by a part that can."""
        index = len(self._aside)
        key = name and f"{self.path}{PART}{index}/{name}"
        self._aside.append((hidden, key))
        if key:
            self.texts[key] = self._editable(key, text, has_gaps)
        return f"_set_aside_({index})"

    def sections(self, texts: Texts) -> dict[str, list[Piece]]:
        """What a person knows under one name and counts lines in: the file, or each cell."""
        return {self.path: list(self._pieces(texts, self.path))}

    def edits(self, texts: Texts) -> list[Edit]:
        """What makes the edited file of `content`."""
        new = joined(self.sections(texts)[self.path])
        return [Edit(0, len(self.content), new)] if new != self.content else []

    def _pieces(self, texts: Texts, key: str, start: int = 0, end: int | None = None) -> Iterator[Piece]:
        text = texts.get(key, self.texts[key])[:end]
        shown = gaps.unmasked if key in self._with_gaps else str
        for token in TOKEN.finditer(text, start) if self._aside else ():
            hidden, part = self._aside[int(token[1])]
            yield Piece(key, start, shown(text[start : token.start()]))
            yield Piece(key, token.start(), hidden, is_hidden=True)
            if part:
                yield from self._pieces(texts, part)
            start = token.end()
        yield Piece(key, start, shown(text[start:]))


def joined(pieces: list[Piece]) -> str:
    return "".join(piece.text for piece in pieces)


def _is_mapping(text: str) -> bool:
    with suppress(yaml.YAMLError, RecursionError):
        is_script = text.startswith("#!")
        return not is_script and isinstance(yaml.compose(gaps.masked(text, "yaml"), yaml.SafeLoader), yaml.MappingNode)
    return False


def _parses(path: str, config: str) -> bool:
    """One that does not may be a template under a plain name."""
    with suppress(ValueError, yaml.YAMLError, RecursionError):
        _PARSERS[kind_of(path)](config)
        return True
    return False
