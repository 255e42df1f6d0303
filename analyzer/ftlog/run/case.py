"""The case file: a run's settings as YAML that people read and edit."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import reduce
from pathlib import Path
from typing import Any

import yaml

from ftlog.base.documents import check_schema, load_yaml, schema_errors
from ftlog.base.errors import InputError
from ftlog.base.files import open_input, read_document
from ftlog.base.masking import is_secret_key, mask, masked
from ftlog.run.keys import FAULTS, SECTIONS, case_schema, split_key
from ftlog.run.settings import Origin, Settings

VERSION = 1
_SCHEMA = case_schema(VERSION)
_SECTIONS = [name for name in SECTIONS if "." not in name]
_DTYPE_ALIASES = {"bf16": "bfloat16", "fp16": "float16", "half": "float16", "fp32": "float32", "float": "float32"}
_DOCUMENT_SUFFIXES = (".yaml", ".yml", ".json")
_SAMPLE_BYTES = 1 << 20
_VERSION_FIRST = re.compile(rb'\A(?:\s*#.*\n)*\s*\{?\s*"?version"?: *\d+\s*[,\n}]')
_VERSION_ANYWHERE = re.compile(rb'(?m)(?:^[\x80-\xff]{0,3}\{?|[{,] ?|^[ \t]+(?="))"?version"?: *\S')
_HEADER = """\
# An ftlog case. Edit it freely; a key that is left out is unknown.
# Each comment says where a value came from. Once you have checked a value, take it off the lists at the end.
"""


def dump_case(settings: Settings) -> str:
    lines, refused = [f"version: {VERSION}"], _refused(settings)
    written = [key for key in settings if key not in refused and not is_secret_key(key)]
    for section in _SECTIONS:
        keys = [key for key in written if key.partition(".")[0] == section]
        opened: list[str] = []
        for key in sorted(keys, key=lambda key: split_key(key)[:-1]):
            *parents, name = split_key(key)
            lines += [
                f"{'  ' * depth}{parent}:"
                for depth, parent in enumerate(parents)
                if opened[: depth + 1] != parents[: depth + 1]
            ]
            opened = parents
            lines += _entry(name, _value(settings, key), _comment(settings[key].origin), len(parents))
    # A reader never sees the comments, so the doubt is data too.
    if assumed := [key for key in written if not settings.is_fact(key) and key not in FAULTS]:
        lines += _entry("assumed", assumed, "guesses, which a verdict names where it rests on them", 0)
    if unseen := [key for key in written if settings[key].origin.may_differ]:
        lines += _entry(
            "unseen", unseen, "the run may have had others, as through a flag, so they rule out no cause", 0
        )
    if settings.unresolved:
        lines += _entry(
            "unresolved", list(settings.unresolved), "passed, with a value that the script does not show", 0
        )
    for key in refused:
        entry = f"{key}: {json.dumps(_value(settings, key))} ({_comment(settings[key].origin)})"
        lines.append(f"# Left out, since a case cannot hold this value: {entry}")
    return _HEADER + "\n".join(lines) + "\n"


def _refused(settings: Settings) -> list[str]:
    """The keys whose values `load_case` would not take, such as a batch size of 0."""
    document: dict[str, Any] = {}
    for key, value in settings.as_dict().items():
        *parents, name = split_key(key)
        reduce(lambda section, parent: section.setdefault(parent, {}), parents, document)[name] = value
    places = [list(error.absolute_path) for error in schema_errors(document, _SCHEMA)]
    return [key for key in settings if any(place[: len(split_key(key))] == split_key(key) for place in places)]


def _value(settings: Settings, key: str) -> Any:
    """Settings hold what the run was really given, so they are masked on the way out."""
    (value,) = masked({key: settings.get(key)}).values()
    return value


def _comment(origin: Origin) -> str:
    brief = replace(origin, source=Path(origin.source).name) if origin.line else origin
    return mask("".join(character for character in str(brief) if character.isprintable()))


def _entry(name: str, value: Any, comment: str, depth: int) -> list[str]:
    indent, text = "  " * depth, _scalar(value)
    if isinstance(value, list) and len(text) > 80:
        return [f"{indent}{_scalar(name)}:  # {comment}", *(f"{indent}  - {_scalar(item)}" for item in value)]
    return [f"{indent}{_scalar(name)}: {text}  # {comment}"]


def _scalar(value: Any) -> str:
    if isinstance(value, str):
        is_plain = (
            re.fullmatch(r"[A-Za-z][\w./-]*", value, re.ASCII)
            and yaml.safe_load(value) == value
            and value.lower() not in ("true", "false")
        )
        return (
            value if is_plain else yaml.safe_dump(value, default_style='"', width=1 << 30, allow_unicode=True).strip()
        )
    if isinstance(value, list):
        return f"[{', '.join(map(_scalar, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_scalar(key)}: {_scalar(item)}" for key, item in value.items()) + "}"
    return yaml.safe_dump(value).partition("\n")[0]


def is_case_file(path: Path) -> bool:
    """By the `version` key that every case has, and that neither a log nor a training config starts a line with."""
    if not path.is_file() or path.suffix.lower() in (".py", ".ipynb"):
        return False
    with open_input(path, "case") as file:
        start = file.read(_SAMPLE_BYTES).replace(b"\0", b"")  # as UTF-16 has them
    return bool((_VERSION_ANYWHERE if path.suffix.lower() in _DOCUMENT_SUFFIXES else _VERSION_FIRST).search(start))


def load_case(path: Path) -> Settings:
    document = load_yaml(read_document(path, "case"), str(path))
    if isinstance(document, dict) and isinstance(document.get("version"), int) and document["version"] > VERSION:
        raise InputError(
            f"{path} is a version {document['version']} case, and this ftlog reads {VERSION}; upgrade ftlog"
        )
    try:
        document = json.loads(json.dumps(document))
    except TypeError:
        raise InputError(f"{path} holds a YAML tag; a case takes only text, numbers, lists and mappings") from None
    check_schema(document, _SCHEMA, str(path), "docs/case-keys.md")
    settings = Settings()
    assumed, unseen = document.get("assumed") or (), document.get("unseen") or ()
    for key, value in _flattened({name: document[name] for name in _SECTIONS if name in document}):
        if key.endswith(("dtype", "model.cast", "model.attention")) and isinstance(value, str):
            value = value.lower().removeprefix("torch.")
            value = _DTYPE_ALIASES.get(value, value)
        settings.put(key, value, Origin("assumed" if key in assumed else "case", str(path), may_differ=key in unseen))
    settings.unresolved = {
        key: Origin("case", str(path)) for key in document.get("unresolved") or () if key not in settings
    }
    return settings


def _flattened(section: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in section.items():
        key = prefix + name
        if key == "loop" or (prefix and key not in SECTIONS):
            yield key, value
        elif key == "lora" and value == {}:
            yield "lora.r", 8  # LoRA is on, with peft's defaults
        else:
            yield from _flattened(value or {}, f"{key}.")
