"""One step of a migration, and the edits that steps are made of."""

import ast
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.resources import files
from typing import Any

from ftlog_repro.patch.edits import Edit, line_around, new_line
from ftlog_repro.patch.migration.code import Code
from ftlog_repro.patch.script import name_of

Edits = list[tuple[str, Edit]]  # each with its file


@dataclass(frozen=True)
class Update:
    """`differs` says what is no longer as it was. `needs` has the releases that run the code without this step.

    `bound` says the same of a library that is not migrated. With no edits, it only says something about the place `at`.
    """

    edits: Edits
    summary: str
    differs: str = ""
    needs: Mapping[str, int] = field(default_factory=dict)
    at: tuple[str, int] | None = None
    bound: str = ""

    @property
    def place(self) -> tuple[str, int]:
        return self.at or (self.edits[0][0], self.edits[0][1].end)


def place_of(code: Code, node: ast.AST) -> tuple[str, int]:
    return code.path(node), code.script(node).span(node)[0]


def replace(code: Code, node: ast.AST, text: str) -> Edits:
    return [(code.path(node), code.script(node).replace(node, text))]


def rename_attribute(code: Code, node: ast.Attribute, name: str) -> Edits:
    end = code.script(node).span(node)[1]
    return [(code.path(node), Edit(end - len(node.attr), end, name))]


def append(code: Code, owner: ast.AST, *texts: str) -> Edits:
    return [(code.path(owner), code.script(owner).append(owner, *texts))] if texts else []


def drop(code: Code, item: ast.AST) -> Edits:
    script = code.script(item)
    edits = [script.drop_statement(item)] if isinstance(item, ast.stmt) else script.drop_item(item)
    return [(code.path(item), edit) for edit in edits]


def insert_before(code: Code, statement: Any, text: str) -> Edits:
    script = code.script(statement)
    start = script.span(statement)[0]
    for decorator in getattr(statement, "decorator_list", [])[:1]:
        start = script.text.rindex("@", 0, script.span(decorator)[0])
    if script.text[script.text.rfind("\n", 0, start) + 1 : start].strip():
        return [(code.path(statement), Edit(start, start, f"{text}; "))]
    gap = new_line(script.text, start)
    return [(code.path(statement), Edit(start, start, text.replace("\n", gap) + gap))]


def insert_after(code: Code, statement: ast.stmt, text: str) -> Edits:
    script = code.script(statement)
    gap = new_line(script.text, script.span(script.block_of(statement)[0])[0])
    at = line_around(script.text, *script.span(statement))[1]
    ending = gap.rstrip(" \t")
    return [(code.path(statement), Edit(at, at, "".join(gap + line if line else ending for line in text.split("\n"))))]


def _outermost(code: Code, node: ast.AST) -> Any:
    return [node, *code.around(node)][-2]


def imported(code: Code, user: ast.AST, module: str, name: str = "") -> Edits:
    """Makes a module's name, or else the module, known where `user` stands."""
    if code.bindings(user, name or module):
        return []
    script, scopes = code.script(user), list(code.around(user))
    blocks = [each.body for each in scopes if isinstance(each, ast.Module | ast.FunctionDef)]
    imports: list[Any] = [each for block in blocks for each in block if isinstance(each, ast.Import | ast.ImportFrom)]
    above = [each for each in imports if script.span(each) < script.span(user)]
    own = [each for each in above if getattr(each, "module", "") == module and each.names[0].name != "*"]
    if name and own:
        return append(code, own[-1], name)
    line = f"from {module} import {name}" if name else f"import {module}"
    if above:
        return [(code.path(user), script.add_statement(max(above, key=script.span), line))]
    return insert_before(code, _outermost(code, user), line)


def defined(code: Code, user: ast.AST, name: str) -> Edits:
    """Puts the snippet that defines this name before the statement that `user` is in, unless the file has it."""
    own: list[Any] = code.all(ast.FunctionDef, ast.ClassDef)
    own += [each for each in code.all(ast.Name) if name.isupper() and isinstance(each.ctx, ast.Store)]
    if any(getattr(each, "name", name_of(each)) == name and code.path(each) == code.path(user) for each in own):
        return []
    snippet = (files(__package__) / "snippets" / f"{name}.py.in").read_text("utf-8")
    if re.search(r":\r?\n\t", code.script(user).text):
        snippet = re.sub(r"(?m)^ +", lambda indent: "\t" * (len(indent[0]) // 4), snippet)
    return insert_before(code, _outermost(code, user), f"{snippet}\n")
