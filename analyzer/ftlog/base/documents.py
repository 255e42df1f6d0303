"""Reading YAML that people wrote, and validating it against a JSON Schema."""

import re
from typing import TYPE_CHECKING, Any

import yaml

from ftlog.base.errors import InputError

if TYPE_CHECKING:
    from jsonschema import ValidationError

_MAX_NODES = 200_000
_MAX_DEPTH = 40


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    """YAML 1.2's scalars: `2e-5` is a number, and the `no` of `eval_strategy: no` stays a word."""


_Loader.yaml_implicit_resolvers = {
    first: [(tag, pattern) for tag, pattern in resolvers if not tag.endswith((":bool", ":timestamp", ":value"))]
    for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
}
_Loader.add_implicit_resolver("tag:yaml.org,2002:bool", re.compile(r"(?:true|false)$", re.IGNORECASE), list("tTfF"))
_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?\d+\.?\d*[eE][-+]?\d+$"), list("-+0123456789")
)


def load_trusted(text: str) -> Any:
    return yaml.load(text, _Loader)


def load_yaml(text: str, name: str) -> Any:
    """Refuses nesting and aliases that would blow up, and a key given twice, where one value would be lost."""
    try:
        _check_events(text, name)
        return load_trusted(text)
    except InputError:  # also a ValueError
        raise
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise InputError(f"{name}:{line} is not valid YAML ({error.problem}); fix that line") from None
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{name} is not valid YAML ({str(error).splitlines()[0]}); fix the file") from None


def _check_events(text: str, name: str) -> None:
    nodes = 0
    anchored: dict[str, int] = {}
    # For each open collection: its anchor, the node count at its start, and its children if it is a mapping.
    stack: list[tuple[str | None, int, list[str | None] | None]] = []
    for event in yaml.parse(text, _Loader):
        if isinstance(event, yaml.CollectionEndEvent):
            anchor, start, children = stack.pop()
            anchored[anchor or ""] = nodes - start
            keys = [key for key in (children or [])[::2] if key not in (None, "<<")]
            if len(set(keys)) < len(keys):
                raise InputError(f"{name} gives `{max(keys, key=keys.count)}` twice in one section; keep one of them")
        elif isinstance(event, yaml.NodeEvent):
            if stack and stack[-1][2] is not None:
                stack[-1][2].append(getattr(event, "value", None))
            if isinstance(event, yaml.AliasEvent):
                is_cycle = any(event.anchor == open_anchor for open_anchor, _, _ in stack)
                nodes += _MAX_NODES if is_cycle else anchored.get(event.anchor or "", 0)
            elif isinstance(event, yaml.CollectionStartEvent):
                stack.append((event.anchor, nodes, [] if isinstance(event, yaml.MappingStartEvent) else None))
            nodes += 1
        if nodes > _MAX_NODES or len(stack) > _MAX_DEPTH:
            raise InputError(f"{name} expands to over {_MAX_NODES:,} values or {_MAX_DEPTH} levels; simplify it")


def schema_errors(document: Any, schema: dict[str, Any]) -> list["ValidationError"]:
    import jsonschema  # slow to import, and the built-in rules never need it

    return list(jsonschema.Draft202012Validator(schema).iter_errors(document))


def check_schema(document: Any, schema: dict[str, Any], name: str, manual: str) -> None:
    from jsonschema.exceptions import best_match

    if error := best_match(schema_errors(document, schema)):
        place = ".".join(map(str, error.absolute_path)) or "top level"
        problem = error.message if len(error.message) < 200 else f"{error.message[:60]} ... {error.message[-100:]}"
        raise InputError(f"{name}: {place}: {problem}; {manual} lists the keys and their values")
