"""Asks for a dataset's split by another name, wherever the old one was given."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ftlog.diagnosis.findings import Fix
from ftlog_repro.patch.context import Context, plain_name
from ftlog_repro.patch.edits import Edit
from ftlog_repro.patch.project import Project
from ftlog_repro.patch.python import assignments, functions_of
from ftlog_repro.patch.script import Script, is_call, name_of

_SPLIT_NAME = r"(?:\w+_)?splits?(?:_names?)?"
_HOLDS_SPLITS = re.compile(r"(?i)(?:\b|_)(?:ds|dd|raw)(?:\b|_)|data|corpus|token|encod|process|split")
_HOLDS_SETTINGS = re.compile(r"(?i)cfg|conf|args|param|\bhp\b|loader|metric|result|history")


def other_split(context: Context, fix: Fix) -> Iterator[Project]:
    """In the failing statements first, since another dataset of the job may well have the split."""
    split, scripts = _Split(context, fix.found["split"], fix.found["other"], fix.found["statements"]), context.scripts
    given = list(split.in_configs())
    compared = [(path, split.edit(each, node)) for path, each in scripts.items() for node in split.compared(each)]
    named = [(path, node) for path, each in scripts.items() for node in (*split.given(each), *split.keys(each))]
    edits = [(path, split.edit(scripts[path], node)) for path, node in named]
    if not compared:  # code that asks which split it has must see the new name everywhere
        failing = (_is_among(scripts[path], node, split.statements) for path, node in named)
        yield context.edited([edit for edit, has_failed in zip(edits, failing, strict=True) if has_failed])
        yield context.edited(given[:1])
    yield context.edited([*given, *edits, *compared])


@dataclass(frozen=True)
class _Split:
    """`statements` are the user's lines in the traceback. The same word may also be a mode, or another dict's key."""

    context: Context
    old: str
    new: str
    statements: list[str]

    def _renamed(self, text: str) -> str:
        """Also in train+valid[:10%]."""
        return re.sub(rf"""(?<![^+'"]){re.escape(self.old)}(?=[+\['"]|$)""", self.new, text)

    def edit(self, script: Script, node: Any) -> Edit:
        is_constant = isinstance(node, ast.Attribute)  # datasets.Split.VALIDATION
        return script.replace(node, script.literal(self.new) if is_constant else self._renamed(script.code(node)))

    @cached_property
    def _pattern(self) -> str:
        """With what the failing statement calls the split, as `part` in ds[part] or in ds[cfg["part"]]."""
        indexes = (
            re.escape(plain_name(name_of(node.slice)))
            for script in self.context.scripts.values()
            for node in script.nodes
            if isinstance(node, ast.Subscript) and name_of(node.slice) and _is_among(script, node, self.statements[-1:])
        )
        return "|".join([_SPLIT_NAME, *indexes])

    @cached_property
    def _names(self) -> set[str]:
        return self.context.names_behind(self._pattern)

    def _is_name(self, name: str) -> bool:
        return plain_name(name) in self._names or bool(re.fullmatch(self._pattern, plain_name(name)))

    def in_configs(self) -> Iterator[tuple[str, Edit]]:
        for path, each in self.context.bindings(self._names):
            is_list = isinstance(each.value, list)
            olds = [str(value) for value in (each.value if is_list else [each.value])]
            if path not in self.context.scripts and (news := [*map(self._renamed, olds)]) != olds:
                yield path, each.set(news if is_list else news[0])

    def given(self, script: Script) -> Iterator[Any]:
        functions = dict(pair for each in self.context.scripts.values() for pair in functions_of(each))
        loops = [node for node in ast.walk(script.tree) if isinstance(node, ast.For | ast.comprehension)]
        for name, value in (*assignments(script, functions), *((name_of(loop.target), loop.iter) for loop in loops)):
            yield from self._literals(script, value) if self._is_name(name) else ()

    def compared(self, script: Script) -> Iterator[Any]:
        for node in script.nodes:
            if isinstance(node, ast.Compare) and self._is_name(name_of(node.left)):
                yield from (each for other in node.comparators for each in self._literals(script, other))

    def keys(self, script: Script) -> Iterator[Any]:
        own = _own_dicts(script, self.old)
        for node in script.nodes:
            if isinstance(node, ast.Subscript) and getattr(node.slice, "value", None) == self.old:
                holder = script.code(node.value)
                if holder not in own and (_HOLDS_SPLITS.search(holder) or not (own or _HOLDS_SETTINGS.search(holder))):
                    yield node.slice

    def _literals(self, script: Script, node: Any) -> Iterator[Any]:
        parts: list[Any] = []
        if isinstance(node, ast.Attribute):
            yield from [node] if script.code(node).endswith(f"Split.{self.old.upper()}") else ()
        elif isinstance(node, ast.Constant | ast.JoinedStr):
            yield from [node] if self._renamed(script.code(node)) != script.code(node) else ()
        elif is_call(node, r"ReadInstruction|[fF]ield|getenv|\.format"):
            parts = [getattr(node.func, "value", None), *node.args, *(each.value for each in node.keywords)]
        elif isinstance(node, ast.List | ast.Tuple | ast.Set | ast.BinOp | ast.BoolOp | ast.IfExp):
            parts = [*ast.iter_child_nodes(node)]
        yield from (each for part in parts for each in self._literals(script, part))


def _is_among(script: Script, node: Any, statements: list[str]) -> bool:
    """By its text, since a notebook counts its lines in another way."""
    while not isinstance(parent := script.parent(node), ast.stmt):
        node = parent
    first = node if hasattr(parent, "body") and hasattr(node, "lineno") else parent
    lines = script.text.split("\n")[first.lineno - 1 : first.end_lineno]
    return any(line.strip() in statements for line in lines)


def _own_dicts(script: Script, key: str) -> set[str]:
    """What the script itself gives this key."""
    own = set()
    for node in (each for each in script.nodes if isinstance(each, ast.Assign)):
        target, value = node.targets[0], node.value
        if isinstance(target, ast.Subscript) and getattr(target.slice, "value", None) == key:
            own |= set() if ast.unparse(target) in ast.unparse(value) else {script.code(target.value)}
        keys: list[Any] = []
        if isinstance(value, ast.Call) and is_call(value, "[dD]ict"):
            keys, value = [each.arg for each in value.keywords], (value.args or [value])[0]
        keys += [getattr(each, "value", None) for each in getattr(value, "keys", ())]
        own |= {script.code(target)} if key in keys else set()
    return own
