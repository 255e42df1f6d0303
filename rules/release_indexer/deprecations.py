"""The successors that a file's own deprecation messages name."""

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from ftlog.diagnosis.releases.facts import Fact
from release_indexer.syntax import Function, bound, keywords_of, last_name, text_of, unnested

SPEAKS = re.compile(r"(?i)deprecat|renamed")
_OPEN, _CLOSE = r"(?:\[?[`'\"]+~?)", r"(?:[`'\"]+\]?)"
_NAME = r"(?:--)?(?:[\w{}]+\.)*\b([A-Za-z_]\w*)(?:\((?:\.\.\.)?\))?"
_OLD = re.compile(
    rf"(?:{_OPEN}{_NAME}{_CLOSE}[^`'.]{{0,40}}?|{_NAME} (?:is|was|has been) (?:now )?)(?:deprecated|renamed)"
)
_ITSELF = ("method", "function", "class", "argument", "parameter", "property", "attribute", "this", "it")
# A value after the name means another form, unless it only stands for the old one's.
_NEW = re.compile(
    r"\b(?:[Uu]se|[Uu]sing|in favou?r of|renamed(?: to)?|replaced (?:by|with)|switch to) "
    r"(?:the |its |new |class |method |function |argument |parameter )*"
    rf"(?:{_OPEN}{_NAME}(?:=(?:\{{\}}|<\w+>|\.\.\.))?{_CLOSE}|{_NAME}(?= instead|\.?$))"
    r"(?P<more>,? (?:and|or|with|in|on|from) (?!version|will))?"
)
# The start of a parameter's entry in a docstring.
_ENTRY = re.compile(r"(?m)^\s*(\w+)(?: \(.*\))?:(?:$|(?<=\):))")


class _Advice(NamedTuple):
    old: str
    new: str
    # It names one successor, and nothing that must go with it.
    is_plain: bool


def announced(tree: ast.Module) -> Iterator[Fact]:
    for node in unnested(tree.body):
        if isinstance(node, Function):
            yield from _of_function(node, None)
        elif isinstance(node, ast.ClassDef):
            yield from _of_class(node)


def renamed_by_decorators(node: Function) -> Iterator[tuple[str, str]]:
    """Each keyword that `deprecate_kwarg` still takes, with its new name if it has one."""
    for decorator in node.decorator_list:
        if isinstance(decorator, ast.Call) and last_name(decorator) == "deprecate_kwarg":
            given = {each.arg: text_of(each.value) for each in decorator.keywords}
            yield text_of(decorator.args[0]) if decorator.args else given.get("old_name", ""), given.get("new_name", "")


def _of_class(node: ast.ClassDef) -> Iterator[Fact]:
    for each in (*node.decorator_list, *unnested(node.body)):
        if isinstance(each, Function):
            yield from _of_function(each, node)
        else:
            for advice in _advice_in(each, next(iter(bound(each)), node.name)):
                yield from _about_class(node, advice)


def _of_function(node: Function, holder: ast.ClassDef | None) -> Iterator[Fact]:
    owner = holder.name if holder else ""
    is_constructor = node.name in ("__init__", "__post_init__")
    callee = owner if is_constructor else f"{owner}.{node.name}".lstrip(".")
    yield from (Fact("aliases", callee, f"{old}>{new}") for old, new in renamed_by_decorators(node) if new)
    yield from (Fact("aliases", callee, f"{old}>{new}") for old, new in _renamed_in_loops(node))
    for advice in _advice_in(node, owner if is_constructor else node.name):
        if advice.old == node.name:
            yield from _facts(owner, advice, _only_calls(node, advice.new))
        elif advice.old in keywords_of(node):
            yield from _facts(callee, advice, _assigns(node, advice))
        elif holder:
            yield from _about_class(holder, advice)


def _renamed_in_loops(node: Function) -> Iterator[tuple[str, str]]:
    """The pairs of `for old, new in (("a", "b"), ...)`, where the loop warns and copies."""
    for loop in ast.walk(node):
        match loop:
            case ast.For(ast.Tuple([ast.Name(old), ast.Name(new)]), ast.Tuple(rows) | ast.List(rows)):
                code = ast.unparse(loop)
                if SPEAKS.search(code) and f"setattr(self, {new}, getattr(self, {old}))" in code:
                    pairs = (row.elts for row in rows if isinstance(row, ast.Tuple))
                    yield from ((text_of(pair[0]), text_of(pair[1])) for pair in pairs)


def _about_class(node: ast.ClassDef, advice: _Advice) -> Iterator[Fact]:
    if advice.old != node.name:
        return _facts(node.name, advice, _assigns(node, advice))
    members = (each for each in node.body if not isinstance(each, ast.Expr))
    adds_nothing = all(isinstance(each, Function) and _only_calls(each, each.name) for each in members)
    return _facts("", advice, adds_nothing and [*map(last_name, node.bases)] == [advice.new])


def _facts(owner: str, advice: _Advice, is_handed_on: bool) -> Iterator[Fact]:
    if is_handed_on or advice.is_plain:
        yield Fact("aliases" if is_handed_on else "successors", owner, f"{advice.old}>{advice.new}")


def _assigns(scope: ast.AST, advice: _Advice) -> bool:
    """Whether the code gives the old name's value, as it is, to the new one."""
    assignments = (each for each in ast.walk(scope) if isinstance(each, ast.Assign))
    return any((_holder(each.value), _holder(each.targets[0])) == advice[:2] for each in assignments)


def _holder(node: ast.expr) -> str:
    """The `x` of `x`, `self.x`, `kwargs["x"]` and `kwargs.pop("x")`."""
    if isinstance(node, ast.Call):
        return text_of(node.args[0]) if node.args and last_name(node) in ("pop", "get") else ""
    return text_of(node.slice) if isinstance(node, ast.Subscript) else last_name(node)


def _only_calls(node: Function, name: str) -> bool:
    """Whether the function does nothing but warn, and hand its arguments as they are to `name`."""
    *before, last = node.body
    result = last.value if isinstance(last, ast.Return | ast.Expr) else None
    if not result or last_name(result) != name or not all(isinstance(each, ast.Expr) for each in before):
        return False
    given = [*result.args, *(each.value for each in result.keywords)] if isinstance(result, ast.Call) else []
    return all(isinstance(each, ast.Name | ast.Starred) for each in given)


def _advice_in(node: ast.AST, subject: str) -> Iterator[_Advice]:
    """A message that names nothing as deprecated is about the `subject`."""
    for message in filter(SPEAKS.search, _messages(node)):
        head, *entries = _ENTRY.split(message)
        for about, part in [(subject, head), *zip(entries[::2], entries[1::2], strict=True)]:
            text = " ".join(part.split())
            if said := SPEAKS.search(text):
                named = _OLD.search(text)
                old = named[1] or named[2] if named else "it"
                old, start = about if old.lower() in _ITSELF else old, (named or said).start()
                if (found := _NEW.search(text, start, start + 330)) and (new := found[1] or found[2]) != old:
                    yield _Advice(old, new, not found["more"])


def _messages(node: ast.AST) -> Iterator[str]:
    if isinstance(node, ast.JoinedStr):
        yield "".join(text_of(each) or "{}" for each in node.values)
    elif isinstance(node, ast.Call) and last_name(node) == "deprecated":
        yield from (f"deprecated. {text}" for each in ast.iter_child_nodes(node) for text in _messages(each))
    elif text := text_of(node):
        yield text
    else:
        for child in ast.iter_child_nodes(node):
            yield from _messages(child)
