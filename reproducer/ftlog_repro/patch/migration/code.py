"""What the names in a project's Python files stand for. Nothing is run, and every branch counts."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from pathlib import PurePosixPath
from typing import Any, TypeVar

from ftlog.diagnosis.releases.catalog import catalog
from ftlog_repro.patch.project import Project, kind_of
from ftlog_repro.patch.python import Function
from ftlog_repro.patch.script import Script, is_call, name_of, script_of

N = TypeVar("N", bound=ast.AST)
UNKNOWN: Any = object()
_DEEPEST = 6
_ASKS_FOR_THE_RELEASE = re.compile(r"(?i)version|signature|hasattr|__dataclass_fields__|co_varnames")
_OF_ANOTHER_RELEASE = re.compile(r"ImportError|ModuleNotFoundError|TypeError|AttributeError")


class Code:
    def __init__(self, project: Project) -> None:
        self.project = project
        self.scripts = {path: script_of(text) for path, text in project.texts.items() if kind_of(path) == "python"}
        self._paths = {node: path for path, script in self.scripts.items() for node in ast.walk(script.tree)}
        self._nodes = [node for script in self.scripts.values() for node in script.nodes]
        self._by_type: dict[type, list[Any]] = defaultdict(list)
        for node in self._nodes:
            self._by_type[type(node)].append(node)

    def all(self, *kinds: type[N]) -> list[N]:
        return [node for kind in kinds for node in self._by_type[kind]]

    def path(self, node: ast.AST) -> str:
        return self._paths[node]

    def script(self, node: ast.AST) -> Script:
        return self.scripts[self._paths[node]]

    def text(self, node: ast.AST) -> str:
        return self.script(node).code(node)

    def operand(self, node: ast.AST) -> str:
        """Its text, fit to stand before a dot or an `if`."""
        is_plain = isinstance(node, ast.Name | ast.Attribute | ast.Subscript | ast.Call | ast.Constant)
        return self.text(node) if is_plain else f"({self.text(node)})"

    def parent(self, node: ast.AST) -> Any:
        return self.script(node).parent(node)

    def around(self, node: ast.AST) -> Iterator[Any]:
        """From its parent outwards."""
        script = self.script(node)
        while node := script.parent(node):
            yield node

    def scope(self, node: ast.AST) -> Any:
        return next(each for each in self.around(node) if isinstance(each, Function | ast.Lambda | ast.Module))

    def mentions(self, pattern: str) -> bool:
        return any(re.search(pattern, script.text) for script in self.scripts.values())

    def is_guarded(self, node: ast.AST) -> bool:
        """Whether it is one of several spellings, among which the code chooses by the release that it finds."""
        for outer in self.around(node):
            if isinstance(outer, ast.If | ast.IfExp):
                names = (each for each in ast.walk(outer.test) if isinstance(each, ast.Name))
                tests = [outer.test, *(value for name in names for value in self.values(name))]
                if any(_ASKS_FOR_THE_RELEASE.search(_without_strings(each)) for each in tests):
                    return True
            if isinstance(outer, ast.Try) and len(outer.body) <= 2:
                retries = (each for each in outer.handlers if each.type and _does_more_than_report(each))
                if any(_OF_ANOTHER_RELEASE.search(ast.unparse(each.type or each)) for each in retries):
                    return True
        return False

    @cached_property
    def _bindings(self) -> dict[tuple[Any, str], list[Any]]:
        """What gives each name of each scope a value."""
        found: dict[tuple[Any, str], list[Any]] = defaultdict(list)
        for node in (each for each in self._nodes if not is_a_merge(self.parent(each))):
            if isinstance(node, ast.alias):
                found[self.scope(node), node.asname or node.name.partition(".")[0]].append(node)
            elif isinstance(node, Function | ast.ClassDef):
                if not isinstance(self.parent(node), ast.ClassDef):
                    found[self.scope(node), node.name].append(node)
            elif isinstance(node, ast.arg) or (isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)):
                is_field = (
                    isinstance(self.parent(self.parent(node)), ast.ClassDef) if isinstance(node, ast.Name) else False
                )
                found[None if is_field else self.scope(node), name_of(node)].append(node)
            elif isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
                found[None, node.attr].append(node)
        return found

    def bindings(self, use: ast.AST, name: str) -> list[Any]:
        """Those that may hold where `use` stands."""
        outers = list(self.around(use))
        for scope in (each for each in outers if isinstance(each, Function | ast.Lambda | ast.Module)):
            found = self._bindings.get((scope, name), [])
            if scope is self.scope(use):
                found = self._reaching(use, found)
            if found:
                return found
        stars = self._bindings.get((outers[-1], "*"), [])
        return [each for star in stars for each in self._in_module(self.parent(star), name)]

    def _reaching(self, use: ast.AST, bindings: list[Any]) -> list[Any]:
        """Those above it, from the last that is made on every way to it."""
        script, outers = self.script(use), list(self.around(use))
        found: list[Any] = []
        for each in bindings:
            statement = self.statement(each)
            if script.span(statement if _is_assignment(statement) else each)[1] <= script.span(use)[0]:
                blocks = (block for _, block in ast.iter_fields(self.parent(statement)) if isinstance(block, list))
                is_sure = any(statement in block and any(outer in block for outer in outers) for block in blocks)
                found = [each] if is_sure else [*found, each]
        return found

    def statement(self, node: ast.AST) -> Any:
        return next(each for each in (node, *self.around(node)) if isinstance(each, ast.stmt))

    def _in_module(self, statement: ast.ImportFrom, name: str) -> list[Any]:
        """In the project's own module that an import names."""
        last = (statement.module or "").rpartition(".")[2]
        paths = {path: PurePosixPath(path) for path in self.scripts if path != self.path(statement)}
        own = (
            path for path, file in paths.items() if last in (file.stem, file.stem == "__init__" and file.parent.name)
        )
        is_library = not statement.level and catalog(statement.module or "")
        return [] if is_library else [each for path in own for each in self._bindings[self.scripts[path].tree, name]]

    def values(self, node: Any, depth: int = _DEEPEST) -> list[Any]:
        """The expressions, definitions and imports from which it may have its value. Itself, if that is all there is."""
        sources = list(self._sources(node, depth)) if depth else []
        return list(dict.fromkeys(each for source in sources for each in self.values(source, depth - 1))) or [node]

    def _sources(self, node: Any, depth: int) -> Iterator[Any]:
        match node:
            case ast.Name(ctx=ast.Load()):
                yield from (each for binding in self.bindings(node, node.id) for each in self._given(binding, depth))
            case ast.Attribute(ctx=ast.Load()) if not self._is_of_a_library(node.value):
                yield from (
                    each
                    for binding in self._bindings.get((None, node.attr), ())
                    for each in self._given(binding, depth)
                )
            case ast.alias() if isinstance(statement := self.parent(node), ast.ImportFrom):
                yield from (
                    each for binding in self._in_module(statement, node.name) for each in self._given(binding, depth)
                )
            case ast.IfExp():
                yield from (node.body, node.orelse)
            case ast.Call():
                for function in self.functions(node):
                    returns = (each for each in self.all(ast.Return) if each.value and self.scope(each) is function)
                    yield from (each.value for each in returns)

    def _is_of_a_library(self, node: Any) -> bool:
        while isinstance(node, ast.Attribute):
            node = node.value
        found = self.bindings(node, node.id) if isinstance(node, ast.Name) else []
        return any(isinstance(each, ast.alias) and catalog(self._imported(each)) for each in found)

    def _given(self, binding: Any, depth: int) -> Iterator[Any]:
        parent = self.parent(binding)
        if isinstance(binding, ast.arg):
            yield from list(self._passed_to(binding)) or [binding]
        elif _is_assignment(parent) and parent.value:
            yield parent.value
        elif isinstance(parent, ast.Tuple) and isinstance(whole := self.parent(parent), ast.Assign):
            for value in self.values(whole.value, min(depth - 1, 2)):
                fits = isinstance(value, ast.Tuple) and len(value.elts) == len(parent.elts)
                yield value.elts[parent.elts.index(binding)] if fits else binding
        else:
            yield binding

    def _passed_to(self, parameter: ast.arg) -> Iterator[Any]:
        function = self.scope(parameter)
        names = [each.arg for each in function.args.args if each.arg not in ("self", "cls")]
        defaults = dict(zip(function.args.args[::-1], function.args.defaults[::-1], strict=False))
        for call in self.callers(function):
            given = dict(zip(names, call.args, strict=False)) | {each.arg: each.value for each in call.keywords}
            yield given.get(parameter.arg) or defaults.get(parameter) or parameter

    def callers(self, function: Any) -> list[ast.Call]:
        name = getattr(self.parent(function) if getattr(function, "name", "") == "__init__" else function, "name", None)
        return [call for call in self.all(ast.Call) if name_of(call.func) == name]

    def functions(self, call: ast.Call) -> list[Any]:
        """The project's own functions that it may call."""
        named = [each for each in self.all(ast.FunctionDef) if each.name == name_of(call.func)]
        if not named or not isinstance(call.func, ast.Attribute):
            return named
        is_of_a_module = any(isinstance(each, ast.alias) for each in self.bindings(call, name_of(call.func.value)))
        named = [each for each in named if is_of_a_module or isinstance(self.parent(each), ast.ClassDef)]
        return [] if self._is_of_a_library(call.func) else named

    def literal(self, node: Any) -> Any:
        """Its one value, if that is written out somewhere. Else UNKNOWN."""
        try:
            first, *others = (ast.literal_eval(each) for each in self.values(node))
        except (ValueError, TypeError):
            return UNKNOWN
        return first if all(each == first for each in others) else UNKNOWN

    def _imported(self, alias: ast.alias) -> str:
        statement = self.parent(alias)
        if isinstance(statement, ast.ImportFrom):
            return f"{'.' * statement.level}{statement.module or ''}.{alias.name}"
        return alias.name if alias.asname else alias.name.partition(".")[0]

    def qualified(self, node: Any) -> str:
        """As in `transformers.Trainer`, if it is something that was imported."""
        for value in self.values(node):
            if isinstance(value, ast.alias):
                return self._imported(value)
            if isinstance(value, ast.Attribute) and value is node and (module := self.qualified(value.value)):
                return f"{module}.{value.attr}"
            if isinstance(value, ast.Attribute) and value is not node and self._is_of_a_library(value):
                return self.qualified(value)
            if isinstance(value, ast.Name) and isinstance(value.ctx, ast.Load):
                stars = self._bindings.get((self.script(value).tree, "*"), [])
                for module in (self.parent(star).module or "" for star in stars):
                    if (library := catalog(module)) and library.offering(module, value.id):
                        return f"{module}.{value.id}"
        return ""

    def base_of(self, node: Any, depth: int = 3) -> tuple[str, list[ast.ClassDef]]:
        """The library's class or function behind a name, and the project's own subclasses on the way to it."""
        if name := self.qualified(node):
            return name, []
        for own in (each for each in self.values(node) if depth and isinstance(each, ast.ClassDef)):
            for name, between in (self.base_of(base, depth - 1) for base in own.bases):
                if catalog(name):
                    return name, [own, *between]
        return "", []

    def made_by(self, node: Any, pattern: str) -> list[ast.Call]:
        """The calls that may have made it, of a library's class or function whose name ends in this pattern."""
        calls = (each for each in self.values(node) if isinstance(each, ast.Call))
        return [call for call in calls if re.search(rf"(?:{pattern})$", self.base_of(call.func)[0])]


def is_a_merge(node: Any) -> bool:
    """`d |= {...}`, after which the name stands for the same dict."""
    if not (isinstance(node, ast.AugAssign) and isinstance(node.op, ast.BitOr)):
        return False
    return isinstance(node.value, ast.Dict) or is_call(node.value, r"\bdict")


def _is_assignment(node: Any) -> bool:
    return isinstance(node, ast.Assign | ast.AnnAssign)


def _without_strings(node: Any) -> str:
    return " ".join(name_of(each) for each in ast.walk(node) if isinstance(each, ast.Name | ast.Attribute))


def _does_more_than_report(handler: ast.ExceptHandler) -> bool:
    return not any(isinstance(each, ast.Raise) or name_of(each) == "exit" for each in ast.walk(handler))
