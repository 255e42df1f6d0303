"""The bindings of YAML, JSON, TOML and INI files. Lists of records are data, and have none."""

import json
import re
from contextlib import suppress
from functools import partial, reduce
from itertools import takewhile
from operator import getitem
from typing import Any

import tomlkit
import yaml

from ftlog_repro.patch.edits import Binding, Edit, Found, Link, line_around, new_line

_INTERPOLATION = re.compile(r"\$\{([\w.]+)\}")
_INI_PAIR = re.compile(
    r"""(?m)^(?P<key>\w[\w.-]*)(?P<sign>[ \t]*[=:][ \t]*)(?P<quote>["']?)(?P<value>[^\r\n]*?)(?P=quote)"""
    r"(?=(?:[ \t]+[;#].*|[ \t]*\r?)$(?!\n[ \t]+\S))"
)
_DEEPEST = 8


def find_in_yaml(text: str, is_json: bool) -> Found:
    """JSON is YAML too, once its tabs are gone. The parser says where each value stands."""
    with suppress(yaml.YAMLError, RecursionError):
        root = yaml.compose(text.replace("\t", " ") if is_json else text, yaml.SafeLoader)
        yield from _in_mapping(text, root, is_json, 0)


def _in_mapping(text: str, mapping: Any, is_json: bool, depth: int) -> Found:
    for key, node in mapping.value if isinstance(mapping, yaml.MappingNode) and depth < _DEEPEST else ():
        items = node.value if isinstance(node, yaml.SequenceNode) else [node]
        if not all(isinstance(each, yaml.ScalarNode) for each in (key, *items)):
            yield from _in_mapping(text, node, is_json, depth + 1)
        elif isinstance(node.value, str) and (source := _INTERPOLATION.fullmatch(node.value)):
            yield Link(key.value, source[1])
        else:
            yield _in_yaml(text, key, node, bool(mapping.flow_style), is_json)._replace(group=mapping.start_mark.index)


def _in_yaml(text: str, key: Any, node: Any, in_braces: bool, is_json: bool) -> Binding:
    is_list = isinstance(node, yaml.SequenceNode)
    is_block = is_list and not node.flow_style
    start, end = node.start_mark.index, (node.value[-1] if is_block else node).end_mark.index
    if anchor := re.compile(r"&\S+\s+").match(text, start):
        start = anchor.end()
    key_start, key_end, quote = key.start_mark.index, key.end_mark.index, key.style or ""
    line, gap = line_around(text, key_start, max(end, key_end)), new_line(text, key_start)

    def set_to(value: Any) -> Edit:
        if not is_block:
            return Edit(start, end, _spelt(value, is_json, getattr(node, "style", None)))
        if not isinstance(value, list):
            return Edit(key_end, end, f": {_spelt(value)}")
        dash = new_line(text, text.find("-", start)) + "- "
        return Edit(key_end, end, ":" + "".join(dash + _spelt(each) for each in value))

    def remove() -> Edit:
        if not in_braces:
            return Edit(*line, "")
        comma = re.compile(r"\s*,\s*").match(text, end)
        if comma:
            return Edit(key_start, comma.end(), "")
        return Edit(max(text.rfind(",", 0, key_start), 0) or key_start, end, "")

    def add(name: str, value: Any) -> Edit:
        pair = f"{quote}{name}{quote}: {_spelt(value, is_json)}"
        if not in_braces:
            return Edit(line[1], line[1], gap + pair)
        return Edit(key_start, key_start, f"{pair},{gap if text[:key_start].endswith(gap) else ' '}")

    rename = partial(Edit, key_start + len(quote), key_end - len(quote))
    value = [each.value for each in node.value] if is_list else node.value
    return Binding(key.value, value, set_to, rename, remove, add)


def _spelt(value: Any, is_json: bool = False, quote: str | None = None) -> str:
    if is_json or (quote == '"' and isinstance(value, str)):
        return json.dumps(value, ensure_ascii=False)
    style = "'" if quote == "'" and isinstance(value, str) else None
    return yaml.safe_dump([value], default_flow_style=True, default_style=style, width=1 << 20).strip()[1:-1]


def find_in_toml(text: str) -> Found:
    with suppress(tomlkit.exceptions.TOMLKitError):
        yield from _in_toml(text, [], "", tomlkit.parse(text).unwrap())


def _in_toml(text: str, tables: list[str], name: str, value: Any) -> Found:
    def edit(new_name: str | None = None, new: Any = value, drops: bool = False) -> Edit:
        """tomlkit keeps the layout but gives no offsets, so the edit is what differs afterwards."""
        document = tomlkit.parse(text)
        table: Any = reduce(getitem, tables, document)
        if drops:
            del table[name]
        if new_name:
            table[new_name] = new
        after = tomlkit.dumps(document)
        start = _shared(text, after)
        tail = _shared(text[start:][::-1], after[start:][::-1])
        return Edit(start, len(text) - tail, after[start : len(after) - tail])

    def rename(new_name: str) -> Edit:
        """In place, with its comment. The key ends before the first character that another value would change."""
        if tomlkit.dumps(tomlkit.parse(text)) != text:  # it gathers a list of tables that is spread out
            return edit(new_name, drops=True)
        start = text.rindex(name, 0, edit(name, 0 if isinstance(value, list) else []).start)
        return Edit(start, start + len(name), new_name)

    if not isinstance(value, dict):
        section = text.find(f"[{'.'.join(tables)}]") + 1
        yield Binding(name, value, partial(edit, name), rename, partial(edit, drops=True), edit, section)
        return
    for key, each in value.items():
        yield from _in_toml(text, [*tables, name] if name else [], key, each)


def find_in_ini(text: str) -> Found:
    """configparser gives no offsets and keeps no comments. A value that goes on in the next line is left out."""
    for pair in _INI_PAIR.finditer(text):
        yield _in_ini(text, pair)


def _in_ini(text: str, pair: re.Match[str]) -> Binding:
    line, quote = line_around(text, *pair.span()), pair["quote"]

    def add(name: str, value: Any) -> Edit:
        return Edit(line[1], line[1], f"{new_line(text, pair.start())}{name}{pair['sign']}{value}")

    def set_to(value: Any) -> Edit:
        return Edit(pair.end("sign"), pair.end(), f"{quote}{value}{quote}" if isinstance(value, str) else str(value))

    rename, section = partial(Edit, *pair.span("key")), text.rfind("\n[", 0, pair.start()) + 1
    binding = Binding(pair["key"], pair["value"], set_to, rename, partial(Edit, *line, ""), add, section)
    is_referred_to = re.search(rf"(?:%\(|\$\{{(?:\w+:)?){re.escape(pair['key'])}[)}}]", text)
    return binding._replace(rename=None, remove=None) if is_referred_to else binding


def _shared(one: str, other: str) -> int:
    return len(list(takewhile(bool, map(str.__eq__, one, other))))
