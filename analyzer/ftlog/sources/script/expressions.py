"""Evaluates expressions to abstract values."""

import ast
from abc import ABC, abstractmethod
from dataclasses import replace
from typing import Any

from ftlog.sources.script import folding
from ftlog.sources.script.frames import Column, Frame, shifted
from ftlog.sources.script.values import (
    UNRESOLVED,
    Branches,
    Call,
    Class,
    Const,
    Either,
    Function,
    Instance,
    Items,
    Member,
    Record,
    Scope,
    Symbol,
    Value,
    either,
    plain,
)


class StepLimitError(Exception):
    """The script needs more steps than reading it is worth."""


class Evaluator(ABC):
    def __init__(self, fuel: int) -> None:
        self._fuel = fuel
        self.branches: Branches = ()
        self.block_sizes: list[Value] = []
        self.spliced: list[Value] = []

    @abstractmethod
    def call(self, callee: Value, args: list[Value], kwargs: Record, node: ast.AST) -> Value: ...

    @abstractmethod
    def assign(self, target: ast.expr, value: Value, scope: Scope) -> None: ...

    def spend(self, steps: int = 1) -> None:
        self._fuel -= steps
        if self._fuel < 0:
            raise StepLimitError

    def evaluate(self, node: ast.expr, scope: Scope) -> Value:
        self.spend()
        match node:
            case ast.Constant(value=value):
                return folding.lift(value, node)
            case ast.Name(id=name):
                return scope.find(name) or Symbol(node, name=name)
            case ast.Attribute(value=owner, attr=name):
                return self.attribute(self.evaluate(owner, scope), name, node)
            case ast.Subscript(value=owner, slice=key):
                whole = self.evaluate(owner, scope)
                self._note_slice(whole, key, scope)
                return _item(whole, self.evaluate(key, scope), node)
            case ast.Call():
                callee, arguments = self.evaluate(node.func, scope), self._items(node.args, scope)
                return self.call(callee, arguments.items, self._keywords(node.keywords, scope), node)
            case ast.List(elts=elements) | ast.Tuple(elts=elements) | ast.Set(elts=elements):
                return replace(self._items(elements, scope), node=node)
            case ast.Dict():
                return self._dict(node, scope)
            case ast.ListComp() | ast.SetComp() | ast.GeneratorExp() | ast.DictComp():
                return self._comprehension(node, Scope(scope))
            case ast.BinOp():
                return self.combine(node.op, self.evaluate(node.left, scope), self.evaluate(node.right, scope), node)
            case ast.UnaryOp(op=op) if type(op) in folding.OPERATORS:
                return folding.fold(folding.OPERATORS[type(op)], [self.evaluate(node.operand, scope)], node)
            case ast.Compare(ops=[op], comparators=[right]):
                return _compare(op, self.evaluate(node.left, scope), self.evaluate(right, scope), node)
            case ast.BoolOp():
                return self._bool_op(node, scope)
            case ast.IfExp():
                truth = truth_of(self.evaluate(node.test, scope))
                taken = [node.body, node.orelse] if truth is None else [node.body if truth else node.orelse]
                return either([self.evaluate(branch, scope) for branch in taken])
            case ast.JoinedStr():
                return self._f_string(node, scope)
            case ast.Lambda():
                return self.function(node, scope)
            case ast.NamedExpr():
                named = self.evaluate(node.value, scope)
                self.assign(node.target, named, scope)
                return named
        return Value(node)

    def combine(self, op: ast.operator, left: Value, right: Value, node: ast.AST) -> Value:
        if isinstance(op, ast.Add):
            self.spliced += [left, right]
        return shifted(op, left, right, node) if isinstance(left, Column) else folding.binary(op, left, right, node)

    def _note_slice(self, whole: Value, key: ast.expr, scope: Scope) -> None:
        if isinstance(key, ast.Slice) and key.lower and key.upper:
            self.spliced.append(whole)
        match key:
            case ast.Slice(ast.Name(id=start), ast.BinOp(ast.Name(id=base), ast.Add(), width)) if start == base:
                self.block_sizes.append(self.evaluate(width, scope))

    def function(self, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda, scope: Scope) -> Function:
        spec = node.args
        positional = [*spec.posonlyargs, *spec.args][::-1]
        pairs = [
            *zip(positional, spec.defaults[::-1], strict=False),
            *zip(spec.kwonlyargs, spec.kw_defaults, strict=True),
        ]
        defaults = {parameter.arg: self.evaluate(default, scope) for parameter, default in pairs if default}
        return Function(node, definition=node, scope=scope, defaults=defaults)

    def attribute(self, owner: Value, name: str, node: ast.AST) -> Value:
        if isinstance(owner, Symbol):
            return Symbol(node, name=f"{owner.name}.{name}")
        if isinstance(owner, Instance) and name in owner.entries:
            return owner.entries[name]
        if isinstance(owner, Instance) and name == "__dict__":
            return Record(node, entries=owner.entries, key_nodes=owner.key_nodes)
        kind = owner.of if isinstance(owner, Instance) else owner
        if isinstance(kind, Class) and (member := kind.find(name)):
            return self._bound(member, owner, kind, node) if isinstance(member, Function) else member
        if isinstance(owner, Call) and name in owner.stored.entries:
            return owner.stored.entries[name]
        if isinstance(owner, Call) and owner.name.endswith(("Arguments", "Config")) and name in owner.kwargs.entries:
            return owner.kwargs.entries[name]
        return Member(node, owner=owner, key=name)

    def _bound(self, method: Function, owner: Value, kind: Class, node: ast.AST) -> Value:
        decorators = {ast.unparse(item) for item in getattr(method.definition, "decorator_list", ())}
        if "classmethod" in decorators:
            return replace(method, bound=[kind])
        if "staticmethod" in decorators or owner is kind:
            return method
        method = replace(method, bound=[owner])
        return (
            self.call(method, [], Record(), node) if any(name.endswith("property") for name in decorators) else method
        )

    def _items(self, nodes: list[ast.expr], scope: Scope) -> Items:
        result = Items(items=[], born=self.branches)
        for node in nodes:
            if isinstance(node, ast.Starred):
                spread = folding.as_items(self.evaluate(node.value, scope))
                self.spend(len(spread.items) if spread else 0)
                result.items += spread.items if spread else [Value()]
                result.partial |= not spread or spread.partial
            else:
                result.items.append(self.evaluate(node, scope))
        return result

    def _keywords(self, keywords: list[ast.keyword], scope: Scope) -> Record:
        result = Record(born=self.branches)
        for keyword in keywords:
            value = self.evaluate(keyword.value, scope)
            if keyword.arg:
                result.entries[keyword.arg], result.key_nodes[keyword.arg] = value, keyword
            else:
                result.update(value)
        return result

    def _dict(self, node: ast.Dict, scope: Scope) -> Record:
        result = Record(node, born=self.branches)
        for key_node, value_node in zip(node.keys, node.values, strict=True):
            value = self.evaluate(value_node, scope)
            if key_node is None:
                result.update(value)
            elif (key := key_of(self.evaluate(key_node, scope))) is UNRESOLVED:
                result.partial = True
            else:
                result.entries[key], result.key_nodes[key] = value, key_node
        return result

    def _comprehension(self, node: ast.ListComp | ast.SetComp | ast.GeneratorExp | ast.DictComp, scope: Scope) -> Value:
        rows = Items(node, items=[], born=self.branches)
        element = ast.Tuple([node.key, node.value], ast.Load()) if isinstance(node, ast.DictComp) else node.elt
        self._generate(node.generators, element, scope, rows)
        if isinstance(node, ast.SetComp):
            return folding.builtin("set", [rows], Record(), node) or Value(node)
        if not isinstance(node, ast.DictComp):
            return rows
        pairs = {key_of(row.items[0]): row.items[1] for row in rows.items if isinstance(row, Items)}
        partial = pairs.pop(UNRESOLVED, None) is not None or rows.partial
        return Record(node, entries=pairs, partial=partial, born=self.branches)

    def _generate(self, generators: list[ast.comprehension], element: ast.expr, scope: Scope, rows: Items) -> None:
        if not generators:
            rows.items.append(self.evaluate(element, scope))
            return
        iterable = self.evaluate(generators[0].iter, scope)
        source = folding.as_items(iterable) or Items(items=[Member(owner=iterable, key=UNRESOLVED)], partial=True)
        rows.partial |= source.partial
        for item in list(source.items):
            if len(rows.items) >= folding.MAX_ITEMS:
                rows.partial = True
                return
            self.assign(generators[0].target, item, scope)
            tests = [truth_of(self.evaluate(test, scope)) for test in generators[0].ifs]
            rows.partial |= None in tests
            if False not in tests:
                self._generate(generators[1:], element, scope, rows)

    def _bool_op(self, node: ast.BoolOp, scope: Scope) -> Value:
        deciding = isinstance(node.op, ast.Or)
        possible: list[Value] = []
        for operand in node.values:
            value = self.evaluate(operand, scope)
            truth = truth_of(value)
            if truth is not (not deciding) or operand is node.values[-1]:
                possible.append(value)
            if truth is deciding:
                break
        return either(possible)

    def _f_string(self, node: ast.JoinedStr, scope: Scope) -> Value:
        parts = []
        for part in node.values:
            spec = part.format_spec if isinstance(part, ast.FormattedValue) else None
            value = self.evaluate(part.value if isinstance(part, ast.FormattedValue) else part, scope)
            parts.append(folding.formatted(value, str(plain(self.evaluate(spec, scope))) if spec else ""))
        return Value(node) if None in parts else folding.lift("".join(filter(None, parts)), node)


def truth_of(value: Value) -> bool | None:
    if isinstance(value, Function | Class | Instance):
        return True
    data = plain(value)
    return None if data is UNRESOLVED else bool(data)


def key_of(value: Value) -> Any:
    key = plain(value)
    return UNRESOLVED if isinstance(key, list | dict) else key


def _compare(op: ast.cmpop, left: Value, right: Value, node: ast.AST) -> Value:
    is_object = isinstance(left, Record | Items | Function) or (isinstance(left, Call) and left.name[:1].isupper())
    if is_object and isinstance(op, ast.Is | ast.IsNot) and plain(right) is None:
        return Const(node, value=isinstance(op, ast.IsNot))
    return folding.fold(folding.OPERATORS[type(op)], [left, right], node)


def _item(owner: Value, index: Value, node: ast.AST) -> Value:
    key = key_of(index)
    if isinstance(owner, Frame) and isinstance(names := plain(index), list):
        return Frame(node, entries={str(name): owner.entries.get(str(name), Value()) for name in names})
    record = owner.stored if isinstance(owner, Call) else owner
    if isinstance(record, Record) and key in record.entries:
        return record.entries[key]
    if (
        isinstance(owner, Items)
        and not owner.partial
        and isinstance(key, int)
        and -len(owner.items) <= key < len(owner.items)
    ):
        return owner.items[key]
    if isinstance(owner, Items) and isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Slice):
        return Items(node, items=list(owner.items), partial=True)
    if isinstance(owner, Either):
        return either([_item(option, index, node) for option in owner.options])
    return Member(node, owner=owner, key=key)
