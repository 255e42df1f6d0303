"""The facts in one Python file. It is parsed, and never imported or run."""

import ast
import re
import warnings
from collections.abc import Iterator, Sequence

from ftlog.diagnosis.releases.facts import ANY_KEYWORD, EXISTS, INHERITS, Fact, with_default
from release_indexer.defaults import defaults_of
from release_indexer.deprecations import SPEAKS, announced, renamed_by_decorators
from release_indexer.served import respelled, served
from release_indexer.syntax import Function, bound, keywords_of, last_name, text_of, unnested

# Code under such a test knows that releases differ, so what it takes is optional.
_ASKS_FIRST = re.compile(
    r"(?i:version|hasattr|getattr|signature|parameters|greater|less|least|_ge_|_gte?_|support)|[A-Z]_[A-Z]|_v?\d"
)
_ALL = re.compile(r"(?ms)^__all__ = \[(.*?)\]")
_OLD_CLASS = re.compile(r"class `?\w+`? is deprecated")
_STAR = re.compile(r"(?m)^\s*from \.(\w+) import \*")


def skim(text: str, module: str) -> set[Fact]:
    """What a file offers to `import *`, without the cost of parsing it."""
    names = (name for listed in _ALL.findall(text) for name in re.findall(r"\w+", listed))
    stars = (Fact("stars", module, f"{module}.{name}") for name in _STAR.findall(text))
    return {Fact("modules", module, EXISTS), *(Fact("all", module, name) for name in names), *stars}


def stubs(text: str, module: str) -> set[Fact]:
    """The successors of the classes that a skimmed file keeps only under an old name."""
    facts = read(text, module, False) if _OLD_CLASS.search(text) else set()
    return {fact for fact in facts if fact.table in ("aliases", "successors") and not fact.owner}


def read(text: str, module: str, is_package: bool) -> set[Fact]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about the library's escape sequences
        try:
            tree = ast.parse(text)
        except SyntaxError:  # a template, or a newer Python's syntax
            return skim(text, module)
    reader = _Reader(module, is_package)
    reader.define(tree.body)
    reader.take(tree, "needs")
    if SPEAKS.search(text):
        reader.facts.update(announced(tree))
    return reader.facts | {each for each in skim(text, module) if each.table != "stars"}


class _Reader:
    def __init__(self, module: str, is_package: bool) -> None:
        self.module, self.is_package = module, is_package
        self.facts: set[Fact] = set()
        # The dotted path behind each name that comes from another library.
        self.foreign: dict[str, str] = {}

    def add(self, table: str, owner: str, *names: str) -> None:
        self.facts.update(Fact(table, owner, name) for name in names)

    def define(self, body: Sequence[ast.AST]) -> None:
        statements = list(unnested(body))
        self.add("modules", self.module, *served(statements))
        for node in statements:
            self.add("modules", self.module, *bound(node))
            if isinstance(node, ast.ClassDef):
                self.define_class(node)
            elif isinstance(node, Function) and not node.name.startswith("_"):
                self.define_function(node.name, node)
            elif isinstance(node, ast.ImportFrom):
                self.pass_on(node)
            if isinstance(node, ast.Assign | ast.AnnAssign) and "CONFIG_MAPPING_NAMES" in bound(node):
                self.add("model_types", "", *_keys(node))

    def pass_on(self, node: ast.ImportFrom) -> None:
        origin = self.origin(node)
        is_own = origin.partition(".")[0] == self.module.partition(".")[0]
        for alias in node.names:
            if alias.name == "*":
                self.add("stars", self.module, origin)
            else:
                table = "modules" if self.is_package and is_own else "imported"
                self.add(table, self.module, alias.asname or alias.name)

    def origin(self, node: ast.ImportFrom) -> str:
        parts = self.module.split(".")
        base = parts[: len(parts) - node.level + self.is_package] if node.level else []
        return ".".join(filter(None, [*base, node.module]))

    def define_class(self, node: ast.ClassDef) -> None:
        self.add("classes", node.name, EXISTS)
        self.add("bases", node.name, *(name for base in node.bases if (name := last_name(base)) != node.name and name))
        statements = list(unnested(node.body))
        self.add("classes", node.name, *(name for each in statements for name in bound(each)), *served(statements))
        self.add("defaults", node.name, *(with_default(*each) for each in defaults_of(node)))
        if "ModuleType" in map(last_name, node.bases):
            self.add("endings", "", *(f"{asked}>{found}" for asked, found in respelled(statements)))
        for each in ast.walk(node):
            if isinstance(each, ast.Attribute) and isinstance(each.ctx, ast.Store) and last_name(each.value) == "self":
                self.add("classes", node.name, each.attr)
            elif isinstance(each, ast.Call) and last_name(each) == "setattr" and len(each.args) == 3:
                self.add("classes", node.name, text_of(each.args[1]) if last_name(each.args[0]) == "self" else "")
        methods = [each for each in statements if isinstance(each, Function)]
        for method in methods:
            self.define_function(f"{node.name}.{method.name}", method)
        if "dataclass" in map(last_name, node.decorator_list) and all(each.name != "__init__" for each in methods):
            fields = (each for each in statements if isinstance(each, ast.AnnAssign))
            names = (name for each in fields if "init=False" not in ast.unparse(each) for name in bound(each))
            self.add("calls", f"{node.name}.__init__", EXISTS, INHERITS, *names)

    def define_function(self, name: str, node: Function) -> None:
        arguments = node.args
        most = 99 if arguments.vararg else len(arguments.posonlyargs + arguments.args)
        self.add("calls", name, EXISTS, f"#{most}", *keywords_of(node))
        self.add("calls", name, *(old for old, _ in renamed_by_decorators(node)))
        if arguments.kwarg:
            self.add("calls", name, ANY_KEYWORD)

    def take(self, node: ast.AST, table: str) -> None:
        """`needs` is what an import of the file takes, `uses` what its functions take, and `` what is optional."""
        if isinstance(node, ast.Import):
            for alias in node.names:
                top = alias.name.partition(".")[0]
                self.foreign[alias.asname or top] = alias.name if alias.asname else top
                self.add(table, alias.name, EXISTS)
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            self.foreign |= {each.asname or each.name: f"{node.module}.{each.name}" for each in node.names}
            self.add(table, node.module, EXISTS, *(each.name for each in node.names))
        elif isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Load):
            self.add(table and "reads", "", node.attr)
            if path := self.path(node.value):
                self.add(table, path, node.attr)
        elif isinstance(node, ast.Call):
            self.add(table and "passes", last_name(node), *(each.arg for each in node.keywords if each.arg))
        inner = table and "uses" if isinstance(node, Function | ast.Lambda) else table
        if isinstance(node, ast.If | ast.IfExp):
            self.take(node.test, inner)
        is_optional = isinstance(node, ast.If | ast.IfExp) and _ASKS_FIRST.search(ast.unparse(node.test))
        if is_optional or (isinstance(node, ast.Try) and any(map(_goes_on, node.handlers))):
            inner = ""
        for child in ast.iter_child_nodes(node):
            self.take(child, inner)

    def path(self, node: ast.expr) -> str:
        if isinstance(node, ast.Attribute) and (outer := self.path(node.value)):
            return f"{outer}.{node.attr}"
        return self.foreign.get(node.id, "") if isinstance(node, ast.Name) else ""


def _keys(node: ast.AST) -> Iterator[str]:
    for each in ast.walk(node):
        keys = each.elts[:1] if isinstance(each, ast.Tuple) else each.keys if isinstance(each, ast.Dict) else []
        yield from filter(None, map(text_of, keys))


def _goes_on(handler: ast.ExceptHandler) -> bool:
    return not isinstance(handler.body[-1], ast.Raise)
