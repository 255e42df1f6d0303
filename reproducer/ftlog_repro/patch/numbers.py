"""Numbers that arrive as text: YAML's 5e-5, and a flag that has no type."""

import ast
import re
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from typing import Any

import yaml

from ftlog_repro.patch.context import Context
from ftlog_repro.patch.edits import Edit
from ftlog_repro.patch.keywords import argument
from ftlog_repro.patch.project import Project, kind_of
from ftlog_repro.patch.script import Script

_SCIENTIFIC = re.compile(r"([-+]?(?:\d+\.?\d*|\.\d+))[eE]([-+]?)(\d{1,2})")
_NAMES_SOMETHING = re.compile(r"(?:^|[_-])(?:name|dir|path|file|id|tags?|revision|version|suffix|prefix|commit)$")
_MOST_FILES = 3


def numbers_for_text(context: Context) -> Iterator[Project]:
    """All that one file has at once. Each file alone comes first, since the others may be read by a better parser."""
    edits = [(path, edit) for path in context.project.texts for edit in _in_file(context, path)]
    yield from (context.edited([each for each in edits if each[0] == path]) for path in [*dict(edits)][:_MOST_FILES])
    yield context.edited(edits)


def _in_file(context: Context, path: str) -> Iterator[Edit]:
    if path in context.scripts:
        yield from _flag_types(context, context.scripts[path])
    elif kind_of(path) in ("yaml", "json"):
        with suppress(yaml.YAMLError, RecursionError):
            text = context.project.texts[path]
            for root in yaml.compose_all(text.replace("\t", " "), yaml.SafeLoader):
                yield from _in_yaml(root, kind_of(path) == "json", set())


def _in_yaml(node: Any, is_json: bool, seen: set[int]) -> Iterator[Edit]:
    if id(node) in seen:
        return
    seen.add(id(node))
    if isinstance(node, yaml.MappingNode):
        values = (value for key, value in node.value if not _NAMES_SOMETHING.search(str(key.value).lower()))
        yield from (edit for value in values for edit in _in_yaml(value, is_json, seen))
    elif isinstance(node, yaml.SequenceNode):
        yield from (edit for item in node.value for edit in _in_yaml(item, is_json, seen))
    elif node.tag.endswith(":str") and (parts := _SCIENTIFIC.fullmatch(node.value)) and (node.style or not is_json):
        end = node.end_mark.index  # its start may be an anchor's
        yield Edit(end - len(node.value) - 2 * bool(node.style), end, _spelt(*parts.groups()))


def _spelt(digits: str, sign: str, exponent: str) -> str:
    """YAML 1.1 wants a point and a signed exponent. A whole number may count steps, so it stays whole."""
    value = Decimal(f"{digits}e{sign}{exponent}")
    if value == int(value) and abs(value) < 10**12:
        return str(int(value))
    whole, _, fraction = digits.partition(".")
    return f"{whole if whole.strip('+-') else whole + '0'}.{fraction or 0}e{sign or '+'}{exponent}"


def _flag_types(context: Context, script: Script) -> Iterator[Edit]:
    """Of the flags that are given, and whose default shows that they hold a number."""
    commands = " ".join(text for path, text in context.project.texts.items() if kind_of(path) == "shell")
    for call in script.calls(r"\.add_argument"):
        default = getattr(argument(call, None, "default"), "value", None)
        flags = [re.escape(str(each.value)) for each in call.args if isinstance(each, ast.Constant)]
        is_given = any(re.search(rf"(?<![\w-]){flag}[\s=]", commands) for flag in flags)
        is_untyped = not any(each.arg in ("type", "action", None) for each in call.keywords)
        if is_given and is_untyped and type(default) in (int, float):
            yield script.append(call, f"type={type(default).__name__}")
