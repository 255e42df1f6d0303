"""The dicts from which another takes its entries: by a copy, a merge, a lookup in a table, or a loop over one."""

import ast
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from ftlog_repro.patch.migration.code import UNKNOWN, Code
from ftlog_repro.patch.script import name_of

_DICTS = ("dict", "OrderedDict")
_NAMESPACES = ("SimpleNamespace", "Namespace", "EasyDict")
_DEEPEST = 4


def is_made_of_keywords(node: Any) -> bool:
    return isinstance(node, ast.Call) and name_of(node.func) in (*_DICTS, *_NAMESPACES)


def copied_from(code: Code, node: Any) -> list[Any]:
    """The dicts that it copies or merges, or that it is one of."""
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
        case ast.arg() if isinstance(function := code.scope(node), ast.Lambda):  # as the key of `sorted`
            given = getattr(code.parent(code.parent(function)), "args", ())
            tables = given if isinstance(code.parent(function), ast.keyword) else ()
            return [each for table in tables for each in _members(code, table, UNKNOWN, depth)]
        case ast.Name(ctx=ast.Load()):  # a comprehension's variable is used before the place that sets it
            clauses = (clause for outer in code.around(node) for clause in getattr(outer, "generators", ()))
            return [each for clause in clauses for each in ast.walk(clause.target) if name_of(each) == node.id]
    return []


def _looped_over(code: Code, variable: ast.Name) -> Any:
    outer = code.parent(variable)
    is_second = isinstance(outer, ast.Tuple) and outer.elts[1:] == [variable]
    loop = code.parent(outer) if is_second else outer
    match loop.iter if isinstance(loop, ast.For | ast.comprehension) else None:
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


@lru_cache(maxsize=4096)  # many ways may lead to one dict
def sources(code: Code, mapping: Any, depth: int = _DEEPEST) -> tuple[Any, ...]:
    """All that it may have an entry from, however far back."""
    found = []
    for value in code.values(mapping) if depth else ():
        inner = (*_unpacked_in(value), *copied_from(code, value), *taken_from(code, value, depth))
        found += [value, *(source for each in inner for source in sources(code, each, depth - 1))]
    return tuple(dict.fromkeys(found))


def asked_for(code: Code, name: str, own_key: Any, may_be_a_namespace: bool) -> Iterator[Any]:
    """The expressions from which the code takes an entry of this name, other than by giving it to a library."""
    yield from (each.value for each in code.all(ast.Attribute) if may_be_a_namespace and each.attr == name)
    keys = (each for each in code.all(ast.Constant) if each.value == name and each is not own_key)
    yield from filter(None, (looked_up_in(code, key) for key in keys))
    for unpacked in (each for each in code.all(ast.keyword) if not each.arg):
        if isinstance(call := code.parent(unpacked), ast.Call) and _names(code, call, name):
            yield unpacked.value


def looked_up_in(code: Code, key: ast.Constant) -> ast.expr | None:
    match code.parent(key):
        case (
            ast.Subscript(value=mapping, ctx=ast.Load() | ast.Del())
            | ast.Call(func=ast.Attribute(value=mapping))
            | ast.Call(func=ast.Name("getattr" | "hasattr"), args=[mapping, *_])
            | ast.Compare(ops=[ast.In() | ast.NotIn()], comparators=[mapping])
        ):
            return mapping
    return None


def _names(code: Code, call: ast.Call, name: str) -> bool:
    """Whether it is to a function of the project's with this parameter, or fills a text with this field."""
    if isinstance(call.func, ast.Attribute) and call.func.attr == "format":
        return f"{{{name}" in str(code.literal(call.func.value))
    return any(each.arg == name for own in code.functions(call) for each in (*own.args.args, *own.args.kwonlyargs))


def _unpacked_in(node: Any) -> list[Any]:
    if isinstance(node, ast.Dict):
        return [value for key, value in zip(node.keys, node.values, strict=True) if not key]
    return [each.value for each in node.keywords if not each.arg] if is_made_of_keywords(node) else []
