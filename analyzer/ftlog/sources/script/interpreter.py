"""Walks a script's statements and notes every call into a library, with its arguments."""

import ast
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any

from ftlog.sources.script import folding, stdlib
from ftlog.sources.script.expressions import Evaluator, StepLimitError, key_of, truth_of
from ftlog.sources.script.foreign import is_foreign
from ftlog.sources.script.frames import Frame
from ftlog.sources.script.values import (
    UNRESOLVED,
    Branches,
    Call,
    Class,
    Const,
    Function,
    Instance,
    Items,
    Member,
    Record,
    Scope,
    Store,
    Symbol,
    Value,
    either,
)

_FUEL = 300_000
_MAX_CALL_DEPTH = 12
_MAX_UNROLLED = 16
_MAX_ROWS_BUILT = 200
_MAX_PLACES = 1000


@dataclass(frozen=True)
class Place:
    """The moment after a simple statement, with the library objects that have a name there."""

    statement: ast.stmt
    order: int
    branches: Branches
    names: dict[str, Value]


@dataclass
class Trace:
    places: list[Place] = field(default_factory=list)
    # The width of each slice of the form `[i : i + width]`, with which scripts cut text into blocks.
    block_sizes: list[Value] = field(default_factory=list)
    # What the script joins to something else, or takes a piece out of.
    spliced: list[Value] = field(default_factory=list)
    # What each of the script's own datasets returns for an index.
    rows: dict[Value, Value] = field(default_factory=dict)
    calls: list[Call] = field(default_factory=list)
    stores: list[Store] = field(default_factory=list)
    # The script's own class behind a library call, as in `class MyTrainer(Trainer)`.
    subclasses: dict[Call, Class] = field(default_factory=dict)
    # The objects of the script's own classes.
    instances: list[Instance] = field(default_factory=list)
    # What the test of each choice came to, each time that it was met. None is unknown.
    truths: dict[ast.expr, set[bool | None]] = field(default_factory=dict)
    finished: bool = False


def trace_script(module: ast.Module, flags: stdlib.Flags) -> Trace:
    interpreter = _Interpreter(flags)
    with suppress(StepLimitError, RecursionError):
        interpreter.run_module(module)
        interpreter.trace.finished = True
    return interpreter.trace


class _Interpreter(Evaluator):
    def __init__(self, flags: stdlib.Flags) -> None:
        super().__init__(_FUEL)
        self.trace = Trace(block_sizes=self.block_sizes, spliced=self.spliced)
        self._flags = flags
        self._counter = count()
        self._statement: ast.stmt | None = None
        self._returns: list[list[Value]] = [[]]
        self._active: list[ast.AST] = []
        self._called: set[ast.AST] = set()

    def run_module(self, module: ast.Module) -> None:
        scope = Scope(names={"__name__": Const(value="__main__")})
        self._block(module.body, scope)
        # An excerpt, or a launcher such as fire or hydra, leaves the function that trains uncalled.
        for value in reversed(list(scope.names.values())):
            if any(call.name.endswith("Trainer") or call.name == "backward" for call in self.trace.calls):
                break
            if isinstance(value, Function) and value.definition not in self._called:
                self._flags.were_read |= bool(value.defaults)
                self.call(value, [], Record(partial=self._flags.are_open), value.definition)

    def _block(self, statements: list[ast.stmt], scope: Scope) -> bool:
        """True if control certainly leaves the block early."""
        outer = self._statement
        left = any(self._execute_and_mark(statement, scope) for statement in statements)
        self._statement = outer
        return left

    def _execute_and_mark(self, node: ast.stmt, scope: Scope) -> bool:
        events = len(self.trace.calls) + len(self.trace.stores)
        left = self._execute(node, scope)
        is_simple = isinstance(node, ast.Assign | ast.AnnAssign | ast.Expr | ast.Return)
        if (
            is_simple
            and len(self.trace.calls) + len(self.trace.stores) > events
            and len(self.trace.places) < _MAX_PLACES
        ):
            self.trace.places.append(Place(node, next(self._counter), self.branches, _objects_in(scope)))
        return left

    def _execute(self, node: ast.stmt, scope: Scope) -> bool:
        self.spend()
        self._statement = node
        match node:
            case ast.Import(names=aliases):
                for alias in aliases:
                    name = alias.name if alias.asname else alias.name.partition(".")[0]
                    scope.bind(alias.asname or name, Symbol(alias, name=name))
            case ast.ImportFrom(names=aliases):
                for alias in aliases:
                    scope.bind(alias.asname or alias.name, Symbol(alias, name=f"{node.module}.{alias.name}"))
            case ast.Assign(targets=targets):
                value = self.evaluate(node.value, scope)
                for target in targets:
                    self.assign(target, value, scope)
            case ast.AnnAssign(value=ast.expr() as source):
                self.assign(node.target, self.evaluate(source, scope), scope)
            case ast.AugAssign():
                operands = self.evaluate(node.target, scope), self.evaluate(node.value, scope)
                self.assign(node.target, self.combine(node.op, *operands, node), scope)
            case ast.Expr():
                self.evaluate(node.value, scope)
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                scope.bind(node.name, self.function(node, scope))
            case ast.ClassDef():
                scope.bind(node.name, self._class(node, scope))
            case ast.Global(names=names) | ast.Nonlocal(names=names):
                scope.shared.update(names)
            case ast.Delete(targets=[ast.Subscript(value=owner, slice=key)]):
                pop = Member(owner=self.evaluate(owner, scope), key="pop")
                self.call(pop, [self.evaluate(key, scope)], Record(), node)
            case ast.Return(value=result):
                self._returns[-1].append(self.evaluate(result, scope) if result else Const(node, value=None))
                return True
            case ast.Raise() | ast.Break() | ast.Continue():
                return True
            case _:
                return self._compound(node, scope)
        return False

    def _compound(self, node: ast.stmt, scope: Scope) -> bool:
        match node:
            case ast.If():
                truth = truth_of(self.evaluate(node.test, scope))
                self.trace.truths.setdefault(node.test, set()).add(truth)
                if truth is None:
                    return self._alternatives([node.body, node.orelse], scope)
                return self._block(node.body if truth else node.orelse, scope)
            case ast.For():
                self._loop(node, scope)
            case ast.While():
                self._alternatives([node.body, []], scope)
            case ast.Match():
                self._alternatives([*(case.body for case in node.cases), []], scope)
            case ast.With():
                for item in node.items:
                    value = self.evaluate(item.context_expr, scope)
                    if item.optional_vars:
                        self.assign(item.optional_vars, value, scope)
                return self._block(node.body, scope)
            case ast.Try():
                return self._block([*node.body, *node.orelse, *node.finalbody], scope)
        return False

    def _alternatives(self, blocks: list[list[ast.stmt]], scope: Scope) -> bool:
        """Walk each block from the same start. Afterwards a name holds whatever any of them left in it."""
        before, outer, outcomes = scope.names, self.branches, []
        for block in blocks:
            self.spend(len(before) // 50)
            scope.names, self.branches = dict(before), (*outer, next(self._counter))
            if not self._block(block, scope):
                outcomes.append(scope.names)
        self.branches, scope.names = outer, before
        for name in {name for names in outcomes for name, value in names.items() if value is not before.get(name)}:
            before[name] = either([names[name] for names in outcomes if name in names])
        return not outcomes

    def _loop(self, node: ast.For, scope: Scope) -> None:
        iterable = self.evaluate(node.iter, scope)
        source = folding.as_items(iterable)
        jumps = any(isinstance(inner, ast.Break | ast.Continue) for inner in ast.walk(node))
        methods = {inner.attr for inner in ast.walk(node) if isinstance(inner, ast.Attribute)}
        limit = _MAX_ROWS_BUILT if "append" in methods and methods <= {"append", "format", "join"} else _MAX_UNROLLED
        if source and not source.partial and len(source.items) <= limit and not jumps:
            for item in list(source.items):
                self.assign(node.target, item, scope)
                self._block(node.body, scope)
        else:
            self.assign(node.target, Member(owner=iterable, key=UNRESOLVED), scope)
            self._alternatives([node.body, []], scope)

    def assign(self, target: ast.expr, value: Value, scope: Scope) -> None:
        match target:
            case ast.Name(id=name):
                scope.bind(name, value)
            case ast.Tuple(elts=targets) | ast.List(elts=targets):
                for index, inner in enumerate(targets):
                    known = isinstance(value, Items) and not value.partial and len(value.items) == len(targets)
                    self.assign(
                        inner,
                        value.items[index] if known and isinstance(value, Items) else Member(owner=value, key=index),
                        scope,
                    )
            case ast.Attribute(value=owner, attr=name):
                self._store(self.evaluate(owner, scope), name, value, target)
            case ast.Subscript(value=owner, slice=key):
                self._store(self.evaluate(owner, scope), key_of(self.evaluate(key, scope)), value, key)

    def _store(self, owner: Value, key: Any, value: Value, key_node: ast.AST) -> None:
        record = owner.stored if isinstance(owner, Call) else owner
        if isinstance(owner, Member) and isinstance(owner.owner, Frame):
            owner.owner.forget_values()  # as in `table.loc[rows, "label"] = 0`
        if isinstance(owner, Items):
            owner.items, owner.partial = [*owner.items[: folding.MAX_ITEMS], value], True
        if key is UNRESOLVED and record is owner:
            self._flags.override(record)
        if isinstance(record, Record):
            stdlib.put(record, key, value, key_node, self.branches)
        self.trace.stores.append(Store(owner, key, value, next(self._counter), self.branches, self._statement))

    def _class(self, node: ast.ClassDef, scope: Scope) -> Class:
        body = Scope(scope)
        self._block(node.body, body)
        bases = [self.evaluate(base, scope) for base in node.bases]
        fields = [name for base in bases if isinstance(base, Class) for name in base.fields]
        fields += [
            item.target.id
            for item in node.body
            if isinstance(item, ast.AnnAssign) and isinstance(item.target, ast.Name)
        ]
        members = {name: replace(v, scope=scope) if isinstance(v, Function) else v for name, v in body.names.items()}
        return Class(node, name=node.name, bases=bases, members=members, fields=list(dict.fromkeys(fields)))

    def call(self, callee: Value, args: list[Value], kwargs: Record, node: ast.AST) -> Value:
        if isinstance(callee, Function):
            return self._call_function(callee, args, kwargs)
        if isinstance(callee, Class):
            return self._instantiate(callee, args, kwargs, node)
        if isinstance(callee, Instance) and callee.of and callee.of.find("__call__"):
            return self.call(self.attribute(callee, "__call__", node), args, kwargs, node)
        if _name_of(callee) in ("extend", "cat", "concat", "concatenate", "chain"):
            self.spliced += [item for arg in args for item in (arg.items if isinstance(arg, Items) else [arg])]
        request = stdlib.Request(args, kwargs, node, self.branches, self.trace.calls, self._flags, self.call)
        return stdlib.result_of(callee, request) or self._library_call(callee, args, kwargs, node)

    def _library_call(self, callee: Value, args: list[Value], kwargs: Record, node: ast.AST) -> Call:
        call = Call(
            node, callee=callee, name=_name_of(callee), args=args, kwargs=kwargs, order=next(self._counter),
            branches=self.branches, statement=self._statement, stored=Record(born=self.branches),
        )  # fmt: skip
        self.trace.calls.append(call)
        if "." in call.path and is_foreign(call) and call.path.partition(".")[0] not in sys.stdlib_module_names:
            for argument in args:
                self._flags.override(argument)
        if call.name in ("map", "set_transform", "with_transform"):
            rows = replace(call, name="<rows>", args=[], statement=None, stored=Record(born=self.branches))
            extra = kwargs.entries.get("fn_kwargs")
            call.callback_result = self._call_back(call.argument(0, "function", "transform"), rows, extra)
        elif call.name.endswith("Trainer"):
            self._call_back(call.argument(2, "data_collator"), Value())
        elif call.name == "DataLoader":
            self._call_back(call.argument(None, "collate_fn"), Value())
        return call

    def _call_back(self, callback: Value | None, argument: Value, keywords: Value | None = None) -> Value | None:
        """The script's own code that a library calls. It runs many times or later, so it has no places."""
        if isinstance(callback, Instance) and callback.node:
            callback = self.attribute(callback, "__call__", callback.node)
        if not isinstance(callback, Function):
            return None
        places = len(self.trace.places)
        result = self._call_function(callback, [argument], keywords if isinstance(keywords, Record) else Record())
        del self.trace.places[places:]
        return result

    def _call_function(self, function: Function, args: list[Value], kwargs: Record) -> Value:
        definition = function.definition
        if definition in self._active or len(self._active) >= _MAX_CALL_DEPTH:
            return Value()
        scope = Scope(function.scope, _parameters(function, [*function.bound, *args], kwargs))
        self._called.add(definition)
        self._active.append(definition)
        self._returns.append([])
        if isinstance(definition, ast.Lambda):
            self._returns[-1].append(self.evaluate(definition.body, scope))
        else:
            self._block(definition.body, scope)
        self._active.pop()
        return either(self._returns.pop())

    def _instantiate(self, kind: Class, args: list[Value], kwargs: Record, node: ast.AST) -> Value:
        instance = Instance(node, of=kind, born=self.branches)
        if not kind.find("__init__"):
            for name in kind.fields:
                instance.entries[name] = _field_default(kind.find(name), self.call)
            declared = (item for item in getattr(kind.node, "body", ()) if isinstance(item, ast.AnnAssign))
            instance.key_nodes.update({ast.unparse(item.target): item.target for item in declared})
            instance.entries.update(zip(kind.fields, args, strict=False))
            instance.update(kwargs)
        base = kind.library_base()
        if base and base.name.endswith(("Trainer", "TrainingArguments", "SFTConfig")):
            call = self._library_call(base, args, kwargs if base.name.endswith("Trainer") else instance, node)
            self.trace.subclasses[call] = kind
            return call
        self.trace.instances.append(instance)
        for name, arguments, keywords in (("__init__", args, kwargs), ("__post_init__", [], Record())):
            if kind.find(name):
                self.call(self.attribute(instance, name, node), arguments, keywords, node)
        if row := self._call_back(self.attribute(instance, "__getitem__", node), Value()):
            self.trace.rows[instance] = row
        return instance


def _name_of(callee: Value) -> str:
    if isinstance(callee, Member):
        return str(callee.key)
    return callee.name.rpartition(".")[2] if isinstance(callee, Symbol) else ""


def _objects_in(scope: Scope | None) -> dict[str, Value]:
    if not scope:
        return {}
    names = _objects_in(scope.parent) | scope.names
    owners = [(name, value) for name, value in scope.names.items() if isinstance(value, Instance)]
    names |= {f"{name}.{key}": inner for name, owner in owners for key, inner in owner.entries.items()}
    return {name: value for name, value in names.items() if isinstance(value, Call)}


def _field_default(member: Value | None, call: Callable[[Value, list[Value], Record, ast.AST], Value]) -> Value:
    if isinstance(member, Call) and member.name in ("field", "Field") and member.node:
        factory = member.argument(None, "default_factory")
        return call(factory, [], Record(), member.node) if factory else member.argument(0, "default") or Value()
    return member or Value()


def _parameters(function: Function, args: list[Value], kwargs: Record) -> dict[str, Value]:
    spec = function.definition.args
    positional = [parameter.arg for parameter in (*spec.posonlyargs, *spec.args)]
    named = [*positional, *(parameter.arg for parameter in spec.kwonlyargs)]
    # An unknown `**options` may override any default.
    bound = {name: Value() if kwargs.partial else function.defaults.get(name, Value()) for name in named}
    bound.update(zip(positional, args, strict=False))
    bound.update({name: value for name, value in kwargs.entries.items() if name in named})
    if spec.vararg:
        bound[spec.vararg.arg] = Items(items=args[len(positional) :])
    if spec.kwarg:
        rest = {name: value for name, value in kwargs.entries.items() if name not in named}
        bound[spec.kwarg.arg] = replace(kwargs, entries=rest, key_nodes=dict(kwargs.key_nodes))
    return bound
