"""The job's Python on both sides of a diff: which lines are new, and which of them ran."""

import ast
import json
import os
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from pathlib import Path
from typing import TypeVar

from ftlog.diagnosis.findings import Evidence
from ftlog.sources.probe.folder import ProbeFolder
from ftlog_probe.core import events
from ftlog_probe.notebook.cells import without_observers
from ftlog_repro.proof.trial.applying import Edited

Node = TypeVar("Node", bound=ast.AST)
Function = ast.FunctionDef | ast.AsyncFunctionDef
_MAGIC = re.compile(r"(?m)^([ \t]*)(?:\w+[ \t]*=[ \t]*)?[!%][^=\s].*")
_CELL = re.compile(r"(.*?)(?:, cell (\d+))?")


class Code:
    """One file. A notebook's code cells follow each other, as if they were a script."""

    def __init__(self, path: str, text: str) -> None:
        self.path, self._cells = path, dict[int, int]()
        text = text.removeprefix("\ufeff")
        text = self._joined(text) if path.lower().endswith(".ipynb") else text
        self.lines = re.split(r"\r\n?|\n", text)
        self.tree = (_parsed(text) if is_python(path) else None) or ast.Module([], [])
        self._parents = {child: node for node in ast.walk(self.tree) for child in ast.iter_child_nodes(node)}
        self.ran: set[int] = set()
        # For each line that the other side of the diff has too, its number there. Indentation does not count.
        self.kept: dict[int, int] = {}

    def _joined(self, text: str) -> str:
        joined = ""
        with suppress(ValueError, KeyError, TypeError):
            for number, cell in enumerate(json.loads(text)["cells"], 1):
                source = without_observers("".join(cell["source"])) if cell["cell_type"] == "code" else ""
                source = source if _parsed(source) else _MAGIC.sub(r"\1pass", source)
                self._cells[number] = joined.count("\n")
                joined += f"{source}\n" if source and _parsed(source) else ""
        return joined

    def line_of(self, name: str, line: int) -> int | None:
        """For a place as a traceback names it, if that is in this file."""
        path, cell = split_name(name)
        return line + self._cells.get(cell, 0) if path == self.path else None

    def place(self, line: int) -> tuple[str, int]:
        cell = max((number for number, above in self._cells.items() if above < line), default=0)
        return (f"{self.path}, cell {cell}", line - self._cells[cell]) if cell else (self.path, line)

    def cite(self, node: ast.AST, note: str = "") -> Evidence:
        line = span(node)[0]
        return Evidence(*self.place(line), self.lines[line - 1].strip(), note)

    def all(self, kind: type[Node]) -> list[Node]:
        return sorted((node for node in self._parents if isinstance(node, kind)), key=lambda node: span(node)[0])

    def around(self, node: ast.AST) -> Iterator[ast.AST]:
        """The node, then those that hold it, up to its function or the module."""
        yield node
        while node in self._parents:
            yield (node := self._parents[node])
            if isinstance(node, Function):
                return

    def scope(self, node: ast.AST) -> ast.AST:
        return [*self.around(node)][-1]

    def statement(self, node: ast.AST) -> ast.stmt:
        return next(each for each in self.around(node) if isinstance(each, ast.stmt))

    def statement_at(self, line: int) -> ast.stmt | None:
        return next((each for each in reversed(self.all(ast.stmt)) if line in span(each)), None)

    def siblings(self, node: ast.AST) -> list[ast.stmt]:
        blocks = (getattr(self._parents.get(node), name, None) for name in ("body", "orelse", "finalbody"))
        return next((block for block in blocks if isinstance(block, list) and node in block), [])

    def has_run(self, node: ast.AST) -> bool:
        if isinstance(node, ast.Module):
            return bool(self.ran)
        if isinstance(node, Function | ast.ExceptHandler):
            return any(not self.ran.isdisjoint(span(each)) for each in node.body)
        return not self.ran.isdisjoint(span(self.statement(node)))

    def is_changed(self, node: ast.AST) -> bool:
        """Of a compound statement, only the head counts."""
        return any(line not in self.kept and self.lines[line - 1].strip() for line in head(node))

    def is_beside(self, module: str) -> bool:
        """Whether a module is the project's own."""
        top = module.partition(".")[0]
        return any(
            (folder / name).exists() for folder in (Path(), Path(self.path).parent) for name in (top, f"{top}.py")
        )

    def changed_lines(self) -> list[int]:
        return [line for line in range(1, len(self.lines) + 1) if line not in self.kept]


@dataclass
class Sides:
    """A file before and after the diff."""

    old: Code
    new: Code

    def __post_init__(self) -> None:
        old, new = ([line.strip() for line in each.lines] for each in (self.old, self.new))
        blocks = (
            [(0, 0, len(old))] if old == new else SequenceMatcher(None, old, new, len(old) > 5000).get_matching_blocks()
        )
        self.old.kept = {a + n: b + n for a, b, size in blocks for n in range(1, size + 1)}
        self.new.kept = {b: a for a, b in self.old.kept.items()}

    def successor(self, node: ast.AST) -> ast.stmt | None:
        """The new statement that has a line of this old one."""
        lines = (self.old.kept[line] for line in head(self.old.statement(node)) if line in self.old.kept)
        return next(filter(None, map(self.new.statement_at, lines)), None)


@dataclass
class Change:
    """The files that the diff changes, and once the runs are known the other Python that they ran."""

    files: list[Sides] = field(default_factory=list)

    @classmethod
    def of(cls, edited: Edited) -> "Change":
        paths = {path: edited.renamed.get(path, path) for path in edited.new if path not in edited.renamed.values()}
        return cls([Sides(Code(a, edited.old[a] or ""), Code(b, edited.new.get(b) or "")) for a, b in paths.items()])

    def add_runs(self, before: ProbeFolder, after: ProbeFolder) -> None:
        used = {split_name(event.path)[0] for journal in (before, after) for event in journal.of(events.Ran)}
        for path in sorted(used - {code.path for each in self.files for code in (each.old, each.new)}):
            with suppress(OSError):  # the job may have written it
                text = Path(path).read_text("utf-8", "replace")
                self.files.append(Sides(Code(path, text), Code(path, text)))
        for journal, codes in (before, [each.old for each in self.files]), (after, [each.new for each in self.files]):
            names = {event.path for event in journal.of(events.Ran)}
            found = {
                name: (code, top) for name in names for code in codes if (top := code.line_of(name, 0)) is not None
            }
            for event in (each for each in journal.of(events.Ran) if each.path in found):
                code, top = found[event.path]
                code.ran.add(top + event.line)

    def find(self, name: str, line: int, is_new: bool) -> tuple[Sides, int] | None:
        found = ((each, (each.new if is_new else each.old).line_of(name, line)) for each in self.files)
        return next(((each, own) for each, own in found if own is not None), None)


def is_python(path: str) -> bool:
    return path.lower().endswith((".py", ".ipynb"))


def split_name(name: str) -> tuple[str, int]:
    """The path from the working folder, and the cell."""
    found = _CELL.fullmatch(name)
    return (os.path.relpath(os.path.realpath(found[1])), int(found[2] or 0)) if found else (name, 0)


def span(node: ast.AST) -> range:
    first = getattr(node, "lineno", 1)
    return range(first, (getattr(node, "end_lineno", None) or first) + 1)


def head(node: ast.AST) -> range:
    body, whole = getattr(node, "body", None), span(node)
    return range(whole[0], max(body[0].lineno, whole[0] + 1)) if body and isinstance(body, list) else whole


def called(node: ast.AST) -> str:
    """`trainer.train` for a call of that."""
    return ast.unparse(node.func) if isinstance(node, ast.Call) else ""


def calls_in(*nodes: ast.AST) -> list[ast.Call]:
    return [each for node in nodes for each in ast.walk(node) if isinstance(each, ast.Call)]


def _parsed(text: str) -> ast.Module | None:
    with suppress(SyntaxError, ValueError, RecursionError), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ast.parse(text.encode(errors="replace").decode())
    return None
