"""The dicts from which another takes its entries: by a copy, a merge, a lookup in a table, or a loop over one."""

import ast
from collections.abc import Iterator
from typing import Any

from ftlog_repro.patch.migration.code import UNKNOWN, Code
from ftlog_repro.patch.script import name_of

_DICTS = ("dict", "OrderedDict")
_NAMESPACES = ("SimpleNamespace", "Namespace", "EasyDict")
_DEEPEST = 4


def is_made_of_keywords(node: Any) -> bool:
    return isinstance(node, ast.Call) and name_of(node.func) in (*_DICTS, *_NAMESPACES)


def copied_from(code: Code, node: Any) -> list[Any]:
    """Those that it has all the entries of, or of one of which it has."""
    match node:
        case ast.BinOp(op=ast.BitOr(), left=left, right=right):
            return [left, right]
        case ast.BoolOp(op=ast.Or(), values=values):
            return [each for each in values if not isinstance(each, ast.Constant)]
        case ast.Call(func=ast.Attribute(attr="copy", value=original), args=[]):
            return [original]
        case ast.Call(func=function, args=[original]) if name_of(function) in (*_DICTS, "copy", "deepcopy"):
            return [original]
        case ast.Attribute(attr=name):
            methods = [each for each in code.all(ast.FunctionDef) if each.name == name and _is_a_property(each)]
            return [each.value for each in code.all(ast.Return) if each.value and code.scope(each) in methods]
    return []


def _is_a_property(method: ast.FunctionDef) -> bool:
    return any(name_of(each).endswith("property") for each in method.decorator_list)


def taken_from(code: Code, node: Any, depth: int = _DEEPEST) -> list[Any]:
    """Those that it may be, though something that is not followed may add to it or stand in its place."""
    match node:
        case ast.Subscript(value=table, slice=key):
            return [*_members(code, table, code.literal(key), depth)]
        case ast.Call(func=ast.Attribute(attr="get" | "pop", value=table), args=[key, *default]):
            return [*default, *_members(code, table, code.literal(key), depth)]
        case ast.Call(func=ast.Name("vars"), args=[owner]) | ast.Attribute(attr="__dict__", value=owner):
            return [owner]
        case ast.Call(func=function, keywords=keywords) if name_of(function) == "field":
            return [each.value.body for each in keywords if isinstance(each.value, ast.Lambda)]
        case ast.DictComp(key=ast.Name(key), generators=[ast.comprehension(iter=ast.Call(func=items), ifs=tests)]):
            selects = any(name_of(each) == key for test in tests for each in ast.walk(test))
            return [items.value] if isinstance(items, ast.Attribute) and items.attr == "items" and not selects else []
        case ast.Name(ctx=ast.Store()):
            return [*_members(code, _looped_over(code, node), UNKNOWN, depth)]
    return []


def _looped_over(code: Code, variable: ast.Name) -> Any:
    outer = code.parent(variable)
    is_second = isinstance(outer, ast.Tuple) and outer.elts[1:] == [variable]
    loop = code.parent(outer) if is_second else outer
    match loop.iter if isinstance(loop, ast.For) else None:
        case ast.Call(func=ast.Attribute(attr=method, value=table)) if method == ("items" if is_second else "values"):
            return table
        case ast.Call(func=ast.Name("enumerate"), args=[table, *_]) if is_second:
            return table
        case table:
            return None if is_second else table


def _members(code: Code, table: Any, key: Any, depth: int) -> Iterator[Any]:
    """The value under this key, or all of them if it is not known."""
    for each in sources(code, table, depth - 1) if table else ():
        if isinstance(each, ast.List | ast.Tuple):
            yield from each.elts
        elif isinstance(each, ast.Dict):
            pairs = zip(each.keys, each.values, strict=True)
            yield from (value for name, value in pairs if name and key in (UNKNOWN, code.literal(name)))
        elif is_made_of_keywords(each):
            yield from (given.value for given in each.keywords if given.arg and key in (UNKNOWN, given.arg))


def sources(code: Code, mapping: Any, depth: int = _DEEPEST) -> Iterator[Any]:
    """All that it may have an entry from, however far back."""
    for value in code.values(mapping) if depth else ():
        yield value
        for inner in (*_unpacked_in(value), *copied_from(code, value), *taken_from(code, value, depth)):
            yield from sources(code, inner, depth - 1)


def _unpacked_in(node: Any) -> list[Any]:
    if isinstance(node, ast.Dict):
        return [value for key, value in zip(node.keys, node.values, strict=True) if not key]
    return [each.value for each in node.keywords if not each.arg] if is_made_of_keywords(node) else []
