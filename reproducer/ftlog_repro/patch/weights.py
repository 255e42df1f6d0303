"""Edits that give the weights another dtype or layout before they are trained."""

import ast
import re
from collections.abc import Callable, Iterator
from typing import Any

from ftlog.base.versions import is_older
from ftlog_repro.patch.context import Context
from ftlog_repro.patch.edits import Edit, new_line
from ftlog_repro.patch.keywords import MODEL_LOAD, argument
from ftlog_repro.patch.project import Project
from ftlog_repro.patch.script import Script, is_call, name_of

# The loop's body, with a gap for the name of one weight.
UPCAST = ("if {0}.requires_grad:", "\t{0}.data = {0}.data.float()")
PACK = ("{0}.data = {0}.data.contiguous()",)
_OPTIMIZER = r"\boptim\.[A-Z]\w+|(?:Adam|SGD|Adafactor|Adagrad|RMSprop|Lion|Prodigy)\w*|(?i:optim\w*_(?:cls|class)\w*)"
_MAKES_AN_OPTIMIZER = r"(?i:(?:get|make|create|build)_optim\w*)"
_Body = tuple[str, ...]


def for_each_weight(context: Context, body: _Body) -> Iterator[Project]:
    """As late as can be, since a trainer may add the adapter itself, and cast it."""
    ways: list[Callable[[Script, _Body], Iterator[Edit]]] = [_after_trainers, _before_training, _at_optimizers]
    for way in ways[::-1] if context.settings.get("loop") == "manual" else ways:
        for path, script in context.scripts.items():
            yield context.project.edited(path, way(script, body))


def _after_trainers(script: Script, body: _Body) -> Iterator[Edit]:
    trained = {script.code(call.func.value) for call in _trainings(script)}
    for node in script.nodes:
        if isinstance(node, ast.Assign) and is_call(node.value, r"Trainer|(?i:trainer_(?:cls|class))"):
            trainer = script.code(node.targets[0])
            if trainer in trained or not trained:
                yield from _beside(script, node, _loop(script, f"{trainer}.model.parameters()", body), is_after=True)


def _before_training(script: Script, body: _Body) -> Iterator[Edit]:
    for call in _trainings(script):
        trainer, statement = call.func.value, _statement(script, call)
        if isinstance(trainer, ast.Call):  # it has no name yet
            name = _unused(script, "trainer")
            lines = [f"{name} = {script.code(trainer)}", *_loop(script, f"{name}.model.parameters()", body)]
            yield from (
                edit for before in _beside(script, statement, lines) for edit in (before, script.replace(trainer, name))
            )
        else:
            yield from _beside(script, statement, _loop(script, f"{script.code(trainer)}.model.parameters()", body))


def _trainings(script: Script) -> list[Any]:
    calls: list[Any] = script.calls(r"\.train")
    built = (node for node in script.nodes if isinstance(node, ast.Assign) and is_call(node.value, "Trainer"))
    names = {script.code(node.targets[0]) for node in built}
    holders = ((call, script.code(getattr(call.func.value, "func", call.func.value))) for call in calls)
    return [call for call, holder in holders if holder in names or holder.lower().endswith("trainer")]


def _at_optimizers(script: Script, body: _Body) -> Iterator[Edit]:
    """Before it is made, where that statement names the model. Else just after, which is still before it has a state."""
    for call in script.calls(_OPTIMIZER) or script.calls(_MAKES_AN_OPTIMIZER):
        statement = _statement(script, call)
        asked = [node for node in script.within(call) if is_call(node, r"\.(?:named_)?parameters")]
        bound = {
            node.id
            for node in script.within(call)
            if isinstance(getattr(node, "ctx", None), ast.Store) and isinstance(node, ast.Name)
        }
        models = [*dict.fromkeys(script.code(node.func.value) for node in asked)]
        if len(models) == 1 and models[0] not in bound:
            yield from _beside(script, statement, _loop(script, f"{models[0]}.parameters()", body))
        elif isinstance(statement, ast.Assign) and statement.value is call and name_of(statement.targets[0]):
            group = _unused(script, "group")
            inner = [f"\t{line}" for line in _loop(script, f"{group}[{script.literal('params')}]", body)]
            lines = [f"for {group} in {script.code(statement.targets[0])}.param_groups:", *inner]
            yield from _beside(script, statement, lines, is_after=True)


def _loop(script: Script, weights: str, body: _Body) -> list[str]:
    name = _unused(script, "param")
    return [f"for {name} in {weights}:", *(f"\t{line.format(name)}" for line in body)]


def _unused(script: Script, name: str) -> str:
    used = {name_of(node) for node in script.nodes if isinstance(node, ast.Name | ast.arg)}
    while name in used:
        name += "_"
    return name


def _statement(script: Script, node: Any) -> Any:
    return node if isinstance(node, ast.stmt) else _statement(script, script.parent(node))


def _beside(script: Script, statement: Any, lines: list[str], is_after: bool = False) -> Iterator[Edit]:
    """Leading tabs stand for the file's own indentation. A loop cannot share a line with another statement."""
    start, end = script.span(statement)
    rest = re.compile(r"[ \t]*(?:#[^\r\n]*)?(?=\r?\n|\Z)").match(script.text, end)
    if script.text[:start].rpartition("\n")[2].strip() or not rest:
        return
    step = re.search(r"(?m)^(?:def|class|if|for|with) .*:\r?\n([ \t]+)", script.text)
    gap, indent = new_line(script.text, start), step[1] if step else "    "
    code = gap.join(indent * (len(line) - len(line.lstrip("\t"))) + line.lstrip("\t") for line in lines)
    yield Edit(rest.end(), rest.end(), gap + code) if is_after else Edit(start, start, code + gap)


def loaded_as(context: Context, dtype: str) -> Iterator[Project]:
    """For the loads that name no dtype, or leave it to the checkpoint."""
    keyword = "torch_dtype" if is_older(context.settings.get("environment.transformers"), "4.56") else "dtype"
    for path, script in context.scripts.items():
        loads = [call for call in script.calls(MODEL_LOAD) if not argument(call, None, "quantization_config")]
        for calls in [loads[:1], loads] if loads else ():  # the others may be a teacher, or for inference
            olds = [argument(call, None, "dtype") or argument(call, None, "torch_dtype") for call in calls]
            edits = [
                script.replace(old, f"torch.{dtype}") if old else script.append(call, f"{keyword}=torch.{dtype}")
                for call, old in zip(calls, olds, strict=True)
            ]
            yield context.project.edited(path, [*edits, *script.imports(calls[0], "torch")])
