"""The bindings of a Python file: constants, keywords, defaults and entries of dicts."""

import ast
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from ftlog_repro.patch.edits import Binding, Found, Link
from ftlog_repro.patch.script import Script, name_of

Function = ast.FunctionDef | ast.AsyncFunctionDef
# Calls that hand on one of their arguments.
_HANDS_ON = re.compile(r"int|float|str|bool|list|min|max|[fF]ield|Option|Argument|get(?:attr|env)?").fullmatch
_DECLARES_A_FLAG = ("add_argument", "option")


def functions_of(script: Script) -> Iterator[tuple[str, Function]]:
    """A class stands for its `__init__`."""
    for node in script.nodes:
        if isinstance(node, Function):
            yield getattr(script.parent(node), "name", "") if node.name == "__init__" else node.name, node


def find(script: Script, functions: Mapping[str, Function]) -> Found:
    for name, value in assignments(script, functions):
        yield from _behind(script, name, value)


def assignments(script: Script, functions: Mapping[str, Function]) -> Iterator[tuple[str, ast.expr]]:
    """Each expression that is given a name."""
    for node in script.nodes:
        match node:
            case ast.Assign(targets=[ast.Tuple(elts=names)], value=ast.Tuple(elts=values)):
                yield from zip(map(name_of, names), values, strict=False)
            case ast.Assign(targets=[target, *_]) | ast.AnnAssign(target=target) if node.value:
                yield name_of(target), node.value
            case ast.Dict():
                pairs = zip(node.keys, node.values, strict=True)
                yield from ((str(key.value), value) for key, value in pairs if isinstance(key, ast.Constant))
            case ast.FunctionDef(args=given) | ast.AsyncFunctionDef(args=given):
                defaults = zip(given.args[::-1], given.defaults[::-1], strict=False)
                named = zip(given.kwonlyargs, given.kw_defaults, strict=True)
                yield from ((each.arg, default) for each, default in (*defaults, *named) if default)
            case ast.Call():
                yield from _passed(node, functions)


def _passed(call: ast.Call, functions: Mapping[str, Function]) -> Iterator[tuple[str, ast.expr]]:
    keywords = {keyword.arg: keyword.value for keyword in call.keywords if keyword.arg}
    if name_of(call.func) in _DECLARES_A_FLAG:
        names = [str(each.value) for each in (*call.args, keywords.get("dest")) if isinstance(each, ast.Constant)]
        yield from ((name, ast.Name(other)) for name in names for other in names)
        yield from ((name, keywords["default"]) for name in names[-1:] if "default" in keywords)
        return
    yield from keywords.items()
    if function := functions.get(name_of(call.func)):
        yield from zip((each.arg for each in function.args.args if each.arg != "self"), call.args, strict=False)


def _behind(script: Script, name: str, node: ast.expr) -> Found:
    """The literals, and the other names, from which an expression may have its value."""
    if isinstance(node, ast.Attribute) and re.fullmatch(r"torch\.b?float\d+", script.code(node)):
        yield Binding(name, script.code(node), lambda new: script.replace(node, f"torch.{new}"))
    elif source := name_of(node):
        yield Link(name, source)
    elif isinstance(node, ast.Call) and name_of(node.func) == "split" and isinstance(node.func, ast.Attribute):
        yield from _behind(script, name, node.func.value)
    elif isinstance(node, ast.Call) and _HANDS_ON(name_of(node.func)):
        values = [*node.args, *(each.value for each in node.keywords if str(each.arg).startswith("default"))]
        if name_of(node.func).startswith("get"):
            key, *values = values[name_of(node.func) == "getattr" :] or [node]
            yield Link(name, str(getattr(key, "value", "")))
        for value in values:
            yield from _behind(script, name, value)
    elif isinstance(node, ast.BoolOp | ast.IfExp | ast.Lambda):
        for part in node.values if isinstance(node, ast.BoolOp) else [node.body, getattr(node, "orelse", node.body)]:
            yield from _behind(script, name, part)
    elif isinstance(node, ast.Constant | ast.List | ast.Tuple | ast.Set):
        with suppress(ValueError, TypeError):
            old = ast.literal_eval(node)
            yield Binding(name, old, lambda new: script.replace(node, script.literal(_like(script, old, new), node)))


def _like(script: Script, old: Any, new: Any) -> Any:
    """A value that was given as text, to be converted or split, stays text."""
    if isinstance(old, str) and isinstance(new, list) and "," in old and ".split(" in script.text:
        return ",".join(new)
    return str(new) if isinstance(old, str) and old.isdigit() else new
