"""The edits that a fix may name as its `rewrite`, since they are no change of settings."""

import ast
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from ftlog.diagnosis.findings import Fix
from ftlog_repro.patch import lengths, numbers, splits, weights
from ftlog_repro.patch.context import Context, plain_name
from ftlog_repro.patch.keywords import encoding_calls
from ftlog_repro.patch.project import Project
from ftlog_repro.patch.python import Function, assignments
from ftlog_repro.patch.script import Script, is_call, name_of
from ftlog_repro.patch.statements import RESIZE, in_any_scope

_COMPUTES_METRICS = re.compile(r"metric|compute|eval|score|rouge|bleu")
_PADS_WITH_THE_END = re.compile(
    r"([\w.]*tok\w*)\.(?:pad_token(?:_id)? =|add_special_tokens\(\{.pad_token.:) [\w.]*eos_token\w*[})]*"
)


def _padded_otherwise(context: Context, template: str) -> list[Project]:
    """In place of the statement that pads with the end token, if there is one."""
    return [
        context.project.edited(path, [script.replace(node, template.format(tokenizer=found[1]))])
        for path, script in context.scripts.items()
        for node in script.nodes
        if isinstance(node, ast.Assign | ast.Expr) and (found := _PADS_WITH_THE_END.fullmatch(ast.unparse(node)))
    ] or list(in_any_scope(context, template))


def _unknown_token_as_padding(context: Context, _: Fix) -> Iterator[Project]:
    yield from _padded_otherwise(context, "{tokenizer}.pad_token = {tokenizer}.unk_token")


def _new_pad_token(context: Context, _: Fix) -> Iterator[Project]:
    for project in _padded_otherwise(context, '{tokenizer}.add_special_tokens({{"pad_token": "[PAD]"}})'):
        yield from in_any_scope(replace(context, project=project), RESIZE)


def _appended_end_token(context: Context, _: Fix) -> Iterator[Project]:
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


def _same_slice_for_labels(context: Context, _: Fix) -> Iterator[Project]:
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


def _whole_model_saved(context: Context, _: Fix) -> Iterator[Project]:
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


def _padding_replaced(context: Context, _: Fix) -> Iterator[Project]:
    """In the functions that compute metrics. Ids that the function already clears of -100 stay as they are."""
    for path, script in context.scripts.items():
        edits = []
        for function in (node for node in script.nodes if isinstance(node, Function)):
            nodes = script.within(function)
            assigned = (node for node in nodes if isinstance(node, ast.Assign) and "-100" in ast.unparse(node))
            cleared = {ast.unparse(node.targets[0]).partition("[")[0]: node.lineno for node in assigned}
            for call in (node for node in nodes if is_call(node, r"\.(?:batch_)?decode") and node.args):
                ids = script.code(call.args[0])
                if _COMPUTES_METRICS.search(function.name) and cleared.get(ids, call.lineno) >= call.lineno:
                    numpy, pad = _numpy(script), f"{script.code(call.func.value)}.pad_token_id"
                    edits += [script.replace(call.args[0], f"{numpy}.where({ids} != -100, {ids}, {pad})")]
                    edits += script.imports(call, "numpy") if numpy == "numpy" else []
        yield context.project.edited(path, edits)


def _numpy(script: Script) -> str:
    imports = (node for node in script.tree.body if isinstance(node, ast.Import))
    return next((each.asname for node in imports for each in node.names if each.name == "numpy"), None) or "numpy"


def _column_as_list(context: Context, _: Fix) -> Iterator[Project]:
    """Also in the calls beside it that are spelled alike, for the other splits, which the run has not reached."""

    def spelling(script: Script, call: ast.Call) -> tuple[Any, ...]:
        text, scope = call.args[0], script.parent(call)
        while not isinstance(scope, Function | ast.Lambda | ast.Module):
            scope = script.parent(scope)
        return scope, script.code(call.func), type(text), name_of(text).rpartition("_")[2], len(call.keywords)

    for path, script in context.scripts.items():
        seen = [(call, each) for each in context.encodings for call in encoding_calls(path, script, each) if call.args]
        failed = [call for call, each in seen if each.takes_a_column]
        kinds, passed = [spelling(script, call) for call in failed], [call for call, each in seen if each.takes]
        alike = [call for call in script.calls("") if call.args and spelling(script, call) in kinds]
        edits = (
            script.replace(call.args[0], f"list({script.code(call.args[0])})") for call in alike if call not in passed
        )
        yield context.project.edited(path, edits)


REWRITES: dict[str, Callable[[Context, Fix], Iterator[Project]]] = {
    "numbers for text": lambda context, _: numbers.numbers_for_text(context),
    "other split": splits.other_split,
    "trainable weights in float32": lambda context, _: weights.for_each_weight(context, weights.UPCAST),
    "contiguous weights": lambda context, _: weights.for_each_weight(context, weights.PACK),
    "lengths within the limit": lengths.lengths_within,
    "blocks within the limit": lengths.blocks_within,
    "padding replaced before decoding": _padding_replaced,
    "column as a list": _column_as_list,
    "the fix's statement": lambda context, fix: in_any_scope(context, re.sub(r"^model\b", "{model}", fix.code)),
    "new pad token": _new_pad_token,
    "unknown token as padding": _unknown_token_as_padding,
    "appended end token": _appended_end_token,
    "same slice for labels": _same_slice_for_labels,
    "whole model saved": _whole_model_saved,
}
