"""Adds a statement about the model or the tokenizer, after the code that sets them up."""

import ast
from collections.abc import Callable, Iterator
from itertools import islice
from re import fullmatch
from typing import Any

from ftlog.sources.script.interpreter import Place
from ftlog.sources.script.parts import Parts, is_tokenizer
from ftlog.sources.script.tokenizer import token_additions
from ftlog.sources.script.values import Call, Value
from ftlog_repro.patch.context import Context
from ftlog_repro.patch.keywords import MODEL_LOAD, Options
from ftlog_repro.patch.project import Project
from ftlog_repro.patch.python import Function
from ftlog_repro.patch.script import Script, is_call, name_of

RESIZE = "{model}.resize_token_embeddings(len({tokenizer}))"
# The settings that a statement makes, with gaps for the script's own names.
TEMPLATES = {
    ("model.resize_token_embeddings", "True"): RESIZE,
    ("model.enable_input_require_grads", "True"): "{model}.enable_input_require_grads()",
    ("model.config.pad_token_id", "pad"): "{model}.config.pad_token_id = {tokenizer}.pad_token_id",
    ("tokenizer.pad_token", "eos"): "{tokenizer}.pad_token = {tokenizer}.eos_token",
}
# How each is loaded, and what people call it.
_ROLES = {
    "model": (MODEL_LOAD, r"(?:\w+_)?(?<!ref_)model"),
    "tokenizer": (r"Tokenizer\w*\.from_pretrained", r"\w*tok(?:enizer)?"),
}
_RETURNS_THE_MODEL = r"to|cuda|half|float|bfloat16|train|eval|get_peft_model|prepare_model_for_kbit_training"
_MOST_PLACES = 4


def in_any_scope(context: Context, template: str) -> Iterator[Project]:
    """Goes by how things are called, so only a rehearsal can check it. Functions that set up most come first."""
    found = []
    for path, script in context.scripts.items():
        for scope in (script.tree, *(node for node in script.nodes if isinstance(node, Function))):
            nodes = sorted((node for node in _within(scope) if hasattr(node, "lineno")), key=script.span)
            held = {role: _holder(nodes, role) for role in _ROLES if f"{{{role}}}" in template}
            changes = [node for node in nodes if "tokenizer" in held and _changes_tokens(node)]
            changes += [node for node in nodes if "generation_config" in template and _changes_generation(node)]
            after = [node for node in (*held.values(), *changes) if not isinstance(node, ast.arg)]
            if all(held.values()) and after and not isinstance(last := _last(scope.body, set(after)), ast.Return):
                names = {role: getattr(node, "arg", None) or script.code(node) for role, node in held.items()}
                loads = sum(is_call(node, _ROLES[role][0]) for node in nodes for role in held)
                found.append((-loads - len(changes), path, script.add_statement(last, template.format(**names))))
    for _, path, edit in sorted(found, key=lambda each: each[0])[: _MOST_PLACES - 1]:
        yield context.project.edited(path, [edit])


def _within(scope: ast.AST) -> Iterator[Any]:
    for child in ast.iter_child_nodes(scope):
        if not isinstance(child, Function | ast.ClassDef | ast.Lambda):
            yield child
            yield from _within(child)


def _holder(nodes: list[Any], role: str) -> Any:
    """The name that is given what is loaded; or else the first one that is called as such a thing is."""
    load, usual = _ROLES[role]
    assigned = [node for node in nodes if isinstance(node, ast.Assign)]
    loaded = (node.targets[0] for node in assigned if any(is_call(each, load) for each in ast.walk(node.value)))
    bound = (node for node in nodes if isinstance(node, ast.arg) or isinstance(getattr(node, "ctx", None), ast.Store))
    named = (node for node in bound if fullmatch(usual, name_of(node)))
    return next((node for node in loaded if name_of(node) and "trainer" not in name_of(node)), next(named, None))


def _changes_tokens(node: Any) -> bool:
    is_stored = isinstance(getattr(node, "ctx", None), ast.Store) and "config" not in ast.unparse(node)
    return is_call(node, r"\.add_(?:special_)?tokens") or (is_stored and name_of(node).startswith("pad_token"))


def _changes_generation(node: Any) -> bool:
    return isinstance(getattr(node, "ctx", None), ast.Store) and "generation_config" in ast.unparse(node)


def _last(body: list[ast.stmt], nodes: set[Any]) -> ast.stmt:
    """The statement with the last of these nodes, in the innermost block that is sure to run with all of them."""
    last: Any = [each for each in body if nodes & set(ast.walk(each))][-1]
    is_plain = isinstance(last, ast.With | ast.Try) or (isinstance(last, ast.If) and not last.orelse)
    is_inside = is_plain and nodes <= {node for each in last.body for node in ast.walk(each)}
    return _last(last.body, nodes) if is_inside else last


def in_the_trace(script: Script, template: str, *after: Call) -> Options:
    """Goes by what each name holds for the reader: at the first points where the objects are set up and have names."""
    parts = script.parts
    events: list[Any] = [*after, *(parts.models if "{model}" in template else parts.tokenizers)]
    if "{model}" in template and "{tokenizer}" in template:
        events += token_additions(parts)
        events += [store for store in parts.stores if str(store.key).startswith("pad_token") and "pad" in template]
    for place in islice(_places_with_names(parts, template, events), _MOST_PLACES):
        code = template.format(model=_model_name(parts, place), tokenizer=name_at(place, is_tokenizer))
        yield [script.add_statement(place.statement, code)]


def _places_with_names(parts: Parts, template: str, events: list[Any]) -> Iterator[Place]:
    for place in places_after(parts, *events):
        model = _model_name(parts, place)
        if template.startswith("{model} =") and fullmatch(r"(?!self\.).*\.model", str(model)):
            continue  # a trainer that is already built would keep the old model
        names = {"{model}": model, "{tokenizer}": name_at(place, is_tokenizer)}
        if all(name for gap, name in names.items() if gap in template) and not isinstance(place.statement, ast.Return):
            yield place


def places_after(parts: Parts, *events: Any) -> Iterator[Place]:
    """The points that lead to training at which all of these calls and assignments are past."""
    last = max((event.order for event in events), default=0)
    for place in parts.trace.places:
        if place.order > last and parts.branches[: len(place.branches)] == place.branches:
            yield place


def name_at(place: Place | None, fits: Callable[[Value], bool]) -> str | None:
    return next((name for name, value in reversed(place.names.items()) if fits(value)), None) if place else None


def _model_name(parts: Parts, place: Place) -> str | None:
    def is_model(value: Value) -> bool:
        is_passed_on = isinstance(value, Call) and fullmatch(_RETURNS_THE_MODEL, value.name) and parts.is_model(value)
        return value in parts.models or bool(is_passed_on)

    trainer = name_at(place, lambda value: value is parts.trainer)
    return name_at(place, is_model) or (trainer and f"{trainer}.model")
