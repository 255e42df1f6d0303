"""A notebook as one Python text, with a comment above each cell. What only IPython understands is set aside."""

import ast
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress

from ftlog_repro.patch.documents import notebook_json
from ftlog_repro.patch.documents.document import TOKEN, Document, Piece, Texts, Written, joined
from ftlog_repro.patch.documents.kinds import has_known_kind
from ftlog_repro.patch.edits import Edit

_CELL = re.compile(r"(?m)^(?:if True:  )?# <cell (\d+)>$")
_TIMED = re.compile(r"(?m)^([ \t]*)(.*)  # <timed (\d+)>")
_CELL_MAGIC = re.compile(r"(?:[ \t]*(?:#.*)?\n)*[ \t]*%%(\w+)(.*)\n?")
_HAS_PYTHON = ("time", "timeit", "capture", "prun", "ftlog", "wandb")
_HAS_SHELL = re.compile(r"(?:bash|sh|shell|sx|system)\b|script\s+\S*\b(?:ba|z)?sh\b")
_TARGET = r"(?:[\w.,()\[\]'\" ]+=[ \t]*)?"
_MAGIC = re.compile(rf"([ \t]*{_TARGET})([!%](?:.*\\\n)*.*)|([ \t]*)(\?.*|[\w.*]+\?\??[ \t]*$)", re.MULTILINE)
_TIMER = re.compile(r"%time(?:it)?[ \t]+(?=[^\s!%-])")
_COMMAND = re.compile(r"!!?|%(?:sx|system)\s|%(?=(?:run|cd|env|set_env|pip|uv|conda)\s)")
_BARE_COMMAND = re.compile(r"\s*(?:pip install|run [\w./-]+\.py)\b.*\s*")  # a cell of one line needs no %
_STRING = "|".join(rf"{quote}(?:\\.|[^\\])*?{quote}" for quote in ('"""', "'''", '"', "'"))
_LEXEME = re.compile(rf"{_STRING}|#[^\n]*|\\\n|[][(){{}}\n]", re.DOTALL)


class Notebook(Document):
    """Raises ValueError for a file that is none."""

    def _split(self) -> str:
        self._sources = list(notebook_json.sources(self.content))
        self._heads: dict[int, str] = {}
        self._timers: list[tuple[str, str, str]] = []
        return "".join(self._cell(source.number, source.code) for source in self._sources)

    def _cell(self, number: int, code: str) -> str:
        marker, head = f"# <cell {number}>\n", ""
        if any(own.search(code) for own in (_CELL, _TIMED, TOKEN)):
            return f"{marker}{self._set_aside(code)}\n"
        while magic := _CELL_MAGIC.match(code, len(head)):
            head = code[: magic.end()]
            if magic[1] not in _HAS_PYTHON:
                return f"{marker}{self._foreign(head, magic[1], magic[2], code[len(head) :])}\n"
        if _BARE_COMMAND.fullmatch(code):
            return f"{marker}{self._set_aside('', 'command.sh', code)}\n"
        known = set(self.texts)
        body = "".join(self._lines(code[len(head) :]))
        blanks = body[: len(body) - len(body.lstrip(" \t"))]
        # IPython forgives a cell that is indented, as a whole or in its first line.
        for opening, dropped in (("", ""), ("", blanks), ("if True:  ", "")):
            if python := self._compiling(opening + marker + body[len(dropped) :]):
                self._heads[number] = head + dropped
                return f"{python}\n"
        self.texts = {key: text for key, text in self.texts.items() if key in known}
        return f"{marker}{self._set_aside(code)}\n"

    def _foreign(self, head: str, magic: str, options: str, body: str) -> str:
        if _HAS_SHELL.match(magic + options):
            return self._set_aside(head, "cell.sh", body)
        name = re.sub(r"^\s*(?:(?:-a|--append)\s+)?|\s+(?:-a|--append)\s*$", "", options).strip(" '\"")
        if magic not in ("writefile", "file") or not has_known_kind(name):
            return self._set_aside(head + body)
        index, token = len(self._aside), self._set_aside(head, name, body)
        self.written.append(Written(self._aside[index][1], name, bool({"-a", "--append"} & {*options.split()})))
        return token

    def _lines(self, code: str) -> Iterator[str]:
        """A magic stands only where a statement could begin, and so in no string and no bracket."""
        at = 0
        while at < len(code):
            magic = _MAGIC.match(code, at)
            end = magic.end() if magic else _end_of_statement(code, at)
            yield self._masked(magic[1] or magic[3] or "", magic[2] or magic[4]) if magic else code[at:end]
            at = end

    def _masked(self, before: str, magic: str) -> str:
        if (timer := _TIMER.match(magic)) and "\n" not in magic:
            line = before + magic[timer.end() :]
            self._timers.append((before.lstrip(), timer[0], line.lstrip()))
            return f"{line}  # <timed {len(self._timers) - 1}>"
        if command := _COMMAND.match(magic):
            return before + self._set_aside(command[0], "command.sh", magic[command.end() :])
        return before + self._set_aside(magic)

    def _compiling(self, code: str) -> str:
        """Without the statements that are right in a cell, but not in the middle of a file, as `await` is."""
        if not (tree := _parsed(code)):
            return ""
        lines = code.split("\n")
        for node in reversed(tree.body):
            first = min(each.lineno for each in (node, *getattr(node, "decorator_list", ()))) - 1
            if not _fits_a_file(node):
                statement = "\n".join(lines[first : node.end_lineno])
                if _CELL.search(statement):
                    return ""
                shown = joined(list(self._with_timers(self._pieces({self.path: statement}, self.path))))
                lines[first : node.end_lineno] = [self._set_aside(shown)]
                return self._compiling("\n".join(lines))
        return code

    def sections(self, texts: Texts) -> dict[str, list[Piece]]:
        text = texts.get(self.path, self.texts[self.path])
        markers = list(_CELL.finditer(text))
        cells: dict[int, list[Piece]] = {source.number: [] for source in self._sources}
        for marker, end in zip(markers, [*(each.start() for each in markers[1:]), len(text)], strict=False):
            number, end = int(marker[1]), end - text.endswith("\n", 0, end)
            cells[number] += [Piece(self.path, marker.end(), self._heads.get(number, ""), is_hidden=True)]
            cells[number] += self._with_timers(self._pieces(texts, self.path, min(marker.end() + 1, end), end))
        if self._heads and markers and (top := text[: markers[0].start()]):  # added above the first cell
            cells[min(self._heads)].insert(1, Piece(self.path, 0, top))
        return {f"{self.path}, cell {number}": pieces for number, pieces in cells.items()}

    def _with_timers(self, pieces: Iterator[Piece]) -> Iterator[Piece]:
        def timed(line: re.Match[str]) -> str:
            """`%time` takes one whole line, so it goes if an edit has made more of its statement."""
            (indent, code, _), (target, timer, old) = line.groups(), self._timers[int(line[3])]
            is_whole = code == old or (code.startswith(target) and _parsed(code))
            return indent + (target + timer + code[len(target) :] if is_whole else code)

        for piece in pieces:
            is_code = piece.key == self.path and not piece.is_hidden
            yield piece._replace(text=_TIMED.sub(timed, piece.text)) if is_code else piece

    def edits(self, texts: Texts) -> list[Edit]:
        codes, is_ascii = map(joined, self.sections(texts).values()), self.content.isascii()
        return [
            Edit(old.start, old.end, notebook_json.spelt(code, self.content[old.start : old.end], is_ascii))
            for old, code in zip(self._sources, codes, strict=True)
            if code != old.code
        ]


def _end_of_statement(code: str, start: int) -> int:
    depth = 0
    for lexeme in _LEXEME.finditer(code, start):
        depth += (lexeme[0] in "([{") - (lexeme[0] in ")]}")
        if lexeme[0] == "\n" and depth <= 0:
            return lexeme.end()
    return len(code)


def _parsed(code: str) -> ast.Module | None:
    with suppress(SyntaxError, ValueError, RecursionError), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return None if code.endswith(("\\", "\\\n")) else ast.parse(code)
    return None


def _fits_a_file(node: ast.stmt) -> bool:
    is_scope = isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef)
    if getattr(node, "module", "") == "__future__":
        return False
    with suppress(SyntaxError, ValueError, RecursionError), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        compile(ast.Module([node], []), "cell", "exec", dont_inherit=True)
        return is_scope or not any(isinstance(each, ast.Global) for each in ast.walk(node))
    return False
