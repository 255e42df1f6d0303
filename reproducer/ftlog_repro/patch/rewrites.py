"""The edits that a fix may name as its `rewrite`, since they are no change of settings."""

import ast
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from ftlog_repro.patch.context import Context, plain_name
from ftlog_repro.patch.keywords import encoding_calls
from ftlog_repro.patch.project import Project
from ftlog_repro.patch.python import assignments
from ftlog_repro.patch.script import is_call
from ftlog_repro.patch.statements import RESIZE, in_any_scope

_PADS_WITH_THE_END = re.compile(
    r"([\w.]*tok\w*)\.(?:pad_token(?:_id)? =|add_special_tokens\(\{.pad_token.:) [\w.]*eos_token\w*[})]*"
)


def _new_pad_token(context: Context) -> Iterator[Project]:
    """In place of the statement that pads with the end token, if there is one."""
    template = '{tokenizer}.add_special_tokens({{"pad_token": "[PAD]"}})'
    padded = [
        context.project.edited(path, [script.replace(node, template.format(tokenizer=found[1]))])
        for path, script in context.scripts.items()
        for node in script.nodes
        if isinstance(node, ast.Assign | ast.Expr) and (found := _PADS_WITH_THE_END.fullmatch(ast.unparse(node)))
    ]
    for project in padded or in_any_scope(context, template):
        yield from in_any_scope(replace(context, project=project), RESIZE)


def _appended_end_token(context: Context) -> Iterator[Project]:
    """Only where one call makes the whole row. With several, which of them ends it is not known."""
    sites = ((path, script, seen) for path, script in context.scripts.items() for seen in context.encodings)
    found = {(site[0], call, site[2].takes) for site in sites for call in encoding_calls(*site)}
    for path, call, takes in found if len(found) == 1 else ():
        if takes and len(call.args) == 1:
            script, text = context.scripts[path], call.args[0]
            code = f"({script.code(text)})" if isinstance(text, ast.IfExp | ast.BoolOp) else script.code(text)
            end = f" + {script.code(call.func).removesuffix('.encode')}.eos_token"
            new = code + end if takes == "text" else f"[text{end} for text in {code}]"
            yield context.project.edited(path, [script.replace(text, new)])


def _same_slice_for_labels(context: Context) -> Iterator[Project]:
    """The labels get the inputs' own slice, so what was masked in them stays masked."""
    labels = {"labels", *context.names_behind("labels")}
    inputs = {"input_ids", "inputs", "x", *context.names_behind("input_ids")}
    for path, script in context.scripts.items():
        slices = [(plain_name(name), cut) for name, value in assignments(script, {}) for cut in _slices(value)[:1]]
        for cut in (cut for name, cut in slices if name in labels):
            others = (each for name, each in slices if name in inputs and script.code(each) != script.code(cut))
            if own := min(others, key=lambda each: abs(each.lineno - cut.lineno), default=None):
                yield context.project.edited(path, [script.replace(cut, script.code(own))])


def _slices(node: ast.expr) -> list[ast.expr]:
    def is_cut(index: ast.expr) -> bool:
        axes = getattr(index, "elts", [index])
        return any(isinstance(each, ast.Slice) and (each.lower or each.upper) for each in axes)

    return [each.slice for each in ast.walk(node) if isinstance(each, ast.Subscript) and is_cut(each.slice)]


def _whole_model_saved(context: Context) -> Iterator[Project]:
    """safetensors' `save_model` takes the model itself, and stores tied weights once."""
    for path, script in context.scripts.items():
        calls = script.calls(r"\bsave_file")
        fixed: list[Any] = [call for call in calls if call.args and is_call(call.args[0], r"\.state_dict")]
        edits = [script.replace(call.func, script.code(call.func).replace("save_file", "save_model")) for call in fixed]
        edits += [script.replace(call.args[0], script.code(call.args[0].func.value)) for call in fixed]
        names = "save_model" if fixed == calls else "save_file, save_model"
        imported = (node for node in script.nodes if isinstance(node, ast.alias) and script.code(node) == "save_file")
        edits += [script.replace(node, names) for node in imported]
        if fixed:
            yield context.project.edited(path, edits)


REWRITES: dict[str, Callable[[Context], Iterator[Project]]] = {
    "new pad token": _new_pad_token,
    "appended end token": _appended_end_token,
    "same slice for labels": _same_slice_for_labels,
    "whole model saved": _whole_model_saved,
}
