"""A command, and the files of the project that it used, as text. A lone script is a project of one file."""

import os
import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ftlog.sources.probe.folder import ProbeFolder
from ftlog_probe.core.events import Source
from ftlog_repro.patch.diffs import hunks
from ftlog_repro.patch.documents.document import PART, Document, Piece, joined
from ftlog_repro.patch.documents.kinds import is_notebook, is_template
from ftlog_repro.patch.documents.kinds import kind_of as kind_of
from ftlog_repro.patch.edits import Edit, applied
from ftlog_repro.patch.files import at_home, document_at, encoding_of, imported_by, used_texts
from ftlog_repro.patch.files import read as read

# The command is edited as one more shell script, under this name.
COMMAND = ""


@dataclass(frozen=True)
class Project:
    """`texts` has the command first, then scripts, configs and code: the order in which one overrides the next.

    Each text is in one language. A notebook's is its cells, as Python. What a file holds in another language, as a
    `!` line, a `%%writefile` cell or a heredoc, is a text of its own, whose key is no path: `place` names it.
    """

    texts: Mapping[str, str]

    @classmethod
    def used_by(cls, command: Sequence[str], journal: ProbeFolder) -> "Project":
        texts = used_texts(command, [event.path for event in journal.of(Source)])
        return cls({COMMAND: shlex.join(command)}).with_files(texts)

    @property
    def command(self) -> list[str]:
        return shlex.split(self.texts[COMMAND])

    def edited(self, path: str, edits: Iterable[Edit]) -> "Project":
        return Project({**self.texts, path: applied(self.texts[path], edits)})

    def with_files(self, more: Mapping[str, str]) -> "Project":
        """Those that it has stay as they are. A config on disk may be what an earlier run made of a template."""

        def rank(key: str) -> tuple[bool, bool]:
            return kind_of(key) == "python", kind_of(key) != "shell" and not (is_template(key) or PART in key)

        texts = {**self.texts, **more, **self.texts}
        return Project({key: texts[key] for key in sorted(texts, key=rank)})

    def with_imported_modules(self) -> "Project":
        """Also the project's modules that its code imports, and that a run which stopped early did not come to."""
        python = {path: text for path, text in self.texts.items() if kind_of(path) == "python"}
        paths = (each for path, text in python.items() for each in imported_by(path.partition(PART)[0], text))
        more = {key: text for path in paths if path not in self.texts for key, text in document_at(path).texts.items()}
        return self.with_files(more).with_imported_modules() if more else self

    def unedited(self, command: Sequence[str]) -> "Project":
        texts = {key: text for document in self._documents() for key, text in document.texts.items()}
        return Project({**texts, COMMAND: shlex.join(command)})

    def _documents(self) -> list[Document]:
        return [document_at(path) for path in self.texts if path != COMMAND and PART not in path]

    def _changes(self) -> Iterator[tuple[Document, list[Edit]]]:
        return ((each, edits) for each in self._documents() if (edits := each.edits(self.texts)))

    def changed_files(self) -> dict[str, str]:
        return {each.path: _saved(each.path, applied(each.content, edits)) for each, edits in self._changes()}

    def diff(self) -> str:
        """For `patch -p1`, which ends a name at a space, unless a tab follows."""
        named = ((each, edits, each.path + "\t" * (" " in each.path)) for each, edits in self._changes())
        return "".join(_diff(each.path, each.content, edits, f"a/{name}", f"b/{name}") for each, edits, name in named)

    def shown_diff(self) -> str:
        """For reading: cells are code, not JSON, and each hunk is headed `@@ place @@`, with no other header."""
        lines: list[str] = []
        for document, _ in self._changes():
            before = document.sections({})
            for name, pieces in document.sections(self.texts).items():
                old, new = (_ended(joined(each)) for each in (before[name], pieces))
                lines += hunks(old, [Edit(0, len(old), new)], partial(_place, document.path, name))
        return "".join(lines)

    def place(self, path: str, offset: int) -> str:
        """As "train.py:12", "train.ipynb, cell 4, line 2" or "the command"."""
        if path == COMMAND:
            return "the command"
        file = path.partition(PART)[0]
        found = _place(file, file, self.texts[path].count("\n", 0, offset) + 1)
        for name, pieces in document_at(file).sections(self.texts).items() if os.path.exists(file) else ():
            line = 1
            for piece in pieces:
                if piece.key == path and piece.start <= offset:
                    within = "" if piece.is_hidden else self.texts[path][piece.start : offset]
                    found = _place(file, name, line + min(within.count("\n"), piece.text.count("\n")))
                line += piece.text.count("\n")
        return found

    def offset(self, shown_path: str, line: int) -> tuple[str, int] | None:
        """The text, and the start of the line in it, that a traceback or an event of this project's run names."""
        file, mark, cell = shown_path.rpartition(", cell ")
        file, cell = (file, mark + cell) if is_notebook(file) else (shown_path, "")
        file = os.path.relpath(os.path.realpath(at_home(file, self.command if COMMAND in self.texts else [])))
        if file not in self.texts:
            return self._at_line(self._written_as(file), line)
        if not os.path.exists(file):
            return self._at_line([Piece(file, 0, self.texts[file])], line)
        return self._at_line(document_at(file).sections(self.texts).get(file + cell, []), line)

    def _written_as(self, path: str) -> list[Piece]:
        """The parts of which the job makes this file, or else its template."""
        pieces: list[Piece] = []
        for document in map(document_at, filter(os.path.exists, self.texts)):
            if is_template(document.path) and os.path.basename(document.path).startswith(f"{Path(path).name}."):
                pieces = document.sections(self.texts)[document.path]
            for key, name, appends in document.written:
                if key in self.texts and _may_be(name, path):
                    pieces = [*(pieces if appends else []), Piece(key, 0, _ended(self.texts[key]))]
        return pieces

    def _at_line(self, pieces: Sequence[Piece], line: int) -> tuple[str, int] | None:
        above = line - 1
        for piece in pieces if above >= 0 else ():
            rest = piece.text.split("\n", above)
            if len(rest) > above and rest[-1] and piece.key in self.texts:
                text = self.texts[piece.key]
                start = piece.start if piece.is_hidden else len(text) - len(text[piece.start :].split("\n", above)[-1])
                return piece.key, start
            above -= len(rest) - 1
        return None


def _may_be(name: str, path: str) -> bool:
    """Where the job stood when it wrote the file is not known, nor what a variable in its name held."""
    parts = Path(name).parts[-1 if "$" in name or "{" in name or os.path.isabs(name) or ".." in name else 0 :]
    return bool(parts) and Path(path).parts[-len(parts) :] == parts


def _place(path: str, section: str, line: int) -> str:
    return f"{path}:{line}" if section == path else f"{section}, line {line}"


def _ended(text: str) -> str:
    return text if text.endswith("\n") or not text else f"{text}\n"


def file_diff(path: str | Path, text: str, old_name: str, new_name: str) -> str:
    old = read(path)
    return _diff(path, old, [Edit(0, len(old), text)], old_name, new_name)


def _diff(path: str | Path, old: str, edits: Sequence[Edit], old_name: str, new_name: str) -> str:
    encoding = encoding_of(path)
    mark = "\ufeff" if encoding == "utf-8-sig" else ""
    moved = [Edit(start + len(mark), end + len(mark), text) for start, end, text in edits]
    body = _encoded("".join(hunks(mark + old, moved)), encoding.removesuffix("-sig"))
    return body and f"--- {old_name}\n+++ {new_name}\n{body}"


def _saved(path: str, text: str) -> str:
    return _encoded(text, encoding_of(path))


def _encoded(text: str, encoding: str) -> str:
    """Bytes that are no UTF-8 stand as surrogates."""
    return text.encode(encoding, "backslashreplace").decode(errors="surrogateescape")
