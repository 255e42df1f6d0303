"""A keyword as the project gives it, in Python or in a config, and those that a call or a dict holds."""

import ast
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import yaml

from ftlog_repro.patch.edits import Binding, Edit
from ftlog_repro.patch.migration import dicts, updates
from ftlog_repro.patch.migration.code import UNKNOWN, Code, is_a_merge
from ftlog_repro.patch.migration.updates import Edits
from ftlog_repro.patch.script import name_of

_DEEPEST = 5


@dataclass(frozen=True)
class Written:
    """A keyword in Python: in a call, in a dict, stored under its key, or as a dataclass's field."""

    code: Code
    name: str
    key: Any
    value: Any

    @property
    def place(self) -> tuple[str, int]:
        return updates.place_of(self.code, self.key)

    @property
    def holder(self) -> Any:
        """Keywords of one holder are given together. Those of two may be on different branches."""
        outer = self.code.parent(self.key)
        if isinstance(outer, ast.Call | ast.Dict):
            return outer
        return self.code.script(self.key).block_of(self.code.statement(self.key))[0]

    @property
    def _dict(self) -> Any:
        match outer := self.code.parent(self.key):
            case ast.Subscript(value=filled) | ast.Call(func=ast.Attribute(value=filled, attr="update" | "setdefault")):
                return filled
        return outer

    @property
    def is_read_back(self) -> bool:
        """Whether the code also asks its dict for it, under this name."""
        own = set(self.code.values(self._dict))
        readers = dicts.asked_for(self.code, self.name, self.key, dicts.is_made_of_keywords(self._dict))
        return any(not own.isdisjoint(dicts.sources(self.code, each)) for each in readers)

    @property
    def literal(self) -> Any:
        return self.code.literal(self.value)

    @property
    def is_plain(self) -> bool:
        """Whether its value stands right there, so that nothing else decides it."""
        return isinstance(self.value, ast.Constant)

    @property
    def text(self) -> str:
        return self.code.text(self.value)

    def spell(self, value: Any) -> str:
        return self.code.script(self.key).literal(value)

    def renamed(self, name: str) -> Edits:
        path, start = self.place
        if isinstance(self.key, ast.Constant):
            return updates.replace(self.code, self.key, self.code.script(self.key).literal(name, self.key))
        return [(path, Edit(start, start + len(self.name), name))]

    def set_to(self, text: str) -> Edits:
        return updates.replace(self.code, self.value, text)

    def removed(self) -> Edits:
        is_item = isinstance(self.key, ast.keyword) or isinstance(self.code.parent(self.key), ast.Dict)
        return updates.drop(self.code, self.key if is_item else self.code.statement(self.key))


@dataclass(frozen=True)
class Configured:
    """A keyword as a flag, or as the key of a config."""

    name: str
    path: str
    binding: Binding
    holder: tuple[str, int]
    is_read_back = False

    @property
    def is_plain(self) -> bool:
        return not re.search(r"\$|\{\{", str(self.binding.value))

    @property
    def place(self) -> tuple[str, int]:
        return self.path, self.renamed(self.name)[0][1].start

    @property
    def literal(self) -> Any:
        if not self.is_plain:
            return UNKNOWN
        try:
            return yaml.safe_load(value) if isinstance(value := self.binding.value, str) else value
        except yaml.YAMLError:
            return UNKNOWN

    def spell(self, value: Any) -> Any:
        return value

    def renamed(self, name: str) -> Edits:
        assert self.binding.rename
        return [(self.path, self.binding.rename(name))]

    def set_to(self, value: Any) -> Edits:
        return [(self.path, self.binding.set(value))]

    def removed(self) -> Edits:
        assert self.binding.remove
        return [(self.path, self.binding.remove())]


Keyword = Written | Configured


Entries = tuple[list[Keyword], bool]  # and whether there may be more


def _joined(parts: Iterable[Entries]) -> Entries:
    listed = list(parts)
    return [each for entries, _ in listed for each in entries], any(is_open for _, is_open in listed)


def keywords_of(code: Code, call: ast.Call, depth: int = _DEEPEST) -> Entries:
    return _joined(
        ([Written(code, each.arg, each, each.value)], False) if each.arg else entries_of(code, each.value, depth)
        for each in call.keywords
    )


@lru_cache(maxsize=4096)  # many ways may lead to one dict
def entries_of(code: Code, mapping: Any, depth: int = _DEEPEST) -> Entries:
    """Those of a dict as it is built and filled."""
    if not depth:
        return [], True
    parts: list[Entries] = []
    for value in code.values(mapping):
        if isinstance(value, ast.Dict):
            for key, item in zip(value.keys, value.values, strict=True):
                if isinstance(key, ast.Constant):
                    parts.append(([Written(code, str(key.value), key, item)], False))
                else:
                    parts.append(([], True) if key else entries_of(code, item, depth - 1))
        elif dicts.is_made_of_keywords(value):
            parts += [
                *(entries_of(code, each, depth - 1) for each in value.args),
                keywords_of(code, value, depth - 1),
            ]
        elif originals := dicts.copied_from(code, value):
            parts += [entries_of(code, each, depth - 1) for each in originals]
        elif isinstance(value, ast.arg) and value is code.scope(value).args.kwarg:
            function = code.scope(value)
            own = {each.arg for each in (*function.args.args, *function.args.kwonlyargs)}
            for keywords, is_open in (keywords_of(code, call, depth - 1) for call in code.callers(function)):
                parts.append(([each for each in keywords if each.name not in own], is_open))
        else:
            parts += [([], True), *(entries_of(code, each, depth - 1) for each in dicts.taken_from(code, value))]
    found, is_open = _joined([*parts, *_filled_in(code, mapping, depth)])
    return [
        each for each in dict.fromkeys(found) if not (isinstance(each, Written) and code.is_guarded(each.key))
    ], is_open


def _filled_in(code: Code, mapping: Any, depth: int) -> Iterator[Entries]:
    """By `d[key] = value`, `d |= more`, `update` and `setdefault`."""

    def is_it(other: Any) -> bool:
        if isinstance(other, ast.Subscript) and isinstance(mapping, ast.Subscript):
            return not set(dicts.taken_from(code, other)).isdisjoint(dicts.taken_from(code, mapping))
        return name_of(other) == name_of(mapping) != "" and bool(set(code.values(other)) & set(code.values(mapping)))

    for store in code.all(ast.Assign):
        target = store.targets[0]
        if isinstance(target, ast.Subscript) and is_it(target.value):
            is_named = isinstance(target.slice, ast.Constant)
            yield ([Written(code, name_of(target), target.slice, store.value)], False) if is_named else ([], True)
    for merge in code.all(ast.AugAssign):
        if is_a_merge(merge) and name_of(merge.target) == name_of(mapping):
            earlier = {*code.bindings(merge, name_of(merge.target))}
            is_own = not isinstance(mapping, ast.Name) or earlier & {*code.bindings(mapping, mapping.id)}
            yield entries_of(code, merge.value, depth - 1) if is_own else ([], False)
    for statement in code.all(ast.Expr):
        match statement.value:
            case ast.Call(func=ast.Attribute(attr="update", value=filled)) as call if is_it(filled):
                yield from (entries_of(code, each, depth - 1) for each in call.args)
                yield keywords_of(code, call, depth - 1)
            case ast.Call(func=ast.Attribute(attr="setdefault", value=filled), args=[key, value]) if is_it(filled):
                is_named = isinstance(key, ast.Constant)
                yield ([Written(code, str(code.literal(key)), key, value)], False) if is_named else ([], True)
