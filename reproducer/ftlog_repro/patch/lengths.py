"""Holds every length of the job to the model's positions, whether it is stated, computed or missing."""

import ast
import re
from collections.abc import Iterator
from typing import Any

from ftlog.diagnosis.findings import Fix
from ftlog_repro.patch.context import Context, plain_name
from ftlog_repro.patch.edits import Edit
from ftlog_repro.patch.keywords import added_to_named_calls, argument, encoding_calls
from ftlog_repro.patch.project import Project
from ftlog_repro.patch.python import assignments
from ftlog_repro.patch.script import Script, name_of

_BLOCK_NAME = r"\w*(?:block|chunk|context|seq\w*|window|ctx)_?(?:size|len|length)"


def lengths_within(context: Context, fix: Fix) -> Iterator[Project]:
    """A length that is within the limit, as that of the targets may be, stays."""
    limit, project = fix.found["limit"], context.project
    if re.fullmatch(r"(?:SFT|DPO|KTO|ORPO|CPO|Reward)Trainer", str(context.settings.get("trainer.class"))):
        if "training.max_length" not in context.settings:
            yield from (project.edited(path, [each.set(limit)]) for path, each in context.named("training.max_length"))
            yield from added_to_named_calls(context, "training.max_length", limit)
        if not context.encodings:
            return
    calls = [
        (path, call, seen.keywords)
        for path, script in context.scripts.items()
        for seen in context.encodings
        for call in encoding_calls(path, script, seen)
    ]
    too_long = [each for each in calls if type(length := each[2].get("max_length")) is int and length > limit]
    sources = [edit for _, call, given in too_long for edit in _where_given(context, call, given["max_length"], limit)]
    stated = [each for each in calls if each[2].get("max_length")]
    for chosen, at_source in ((stated, sources), (calls, sources), (stated, []), (calls, [])):
        edits = list(at_source)
        for path, call, given in chosen:
            edits += [(path, edit) for edit in _cut(context.scripts[path], call, given, limit, bool(at_source))]
        yield context.edited(edits)


def _where_given(context: Context, call: ast.Call, old: int, limit: int) -> Iterator[tuple[str, Edit]]:
    """The binding that overrides the others, behind a keyword that is passed a name."""
    passed = argument(call, None, "max_length")
    if not isinstance(passed, ast.Constant):
        names = context.names_behind(re.escape(plain_name(name_of(passed))) or "max_length")
        found = [(path, each) for path, each in context.bindings(names) if str(each.value) == str(old)]
        yield from ((path, each.set(limit)) for path, each in found[:1])


def _cut(script: Script, call: ast.Call, given: dict[str, Any], limit: int, has_source: bool) -> Iterator[Edit]:
    length, old_length, old_cut = (
        given.get("max_length"),
        *(argument(call, None, name) for name in ("max_length", "truncation")),
    )
    if length is None and not _feeds_rows(script, call):
        return
    added = []
    if not given.get("truncation"):
        if old_cut:
            yield script.replace(old_cut, "True")
        elif "truncation" not in given:
            added.append("truncation=True")
    if length is None or length > limit:
        if isinstance(old_length, ast.Constant):
            yield script.replace(old_length, str(limit))
        elif old_length and length is None:
            yield script.replace(old_length, f"{script.code(old_length)} or {limit}")
        elif old_length and not has_source:
            yield script.replace(old_length, f"min({script.code(old_length)}, {limit})")
        elif "max_length" not in given:
            added.append(f"max_length={limit}")
    yield from [script.append(call, *added)] if added else ()


def _feeds_rows(script: Script, call: Any) -> bool:
    """Not where the call only counts tokens, or encodes a fixed text such as a marker."""
    user = script.parent(call)
    while isinstance(user, ast.Subscript | ast.Attribute):
        user = script.parent(user)
    is_counted = isinstance(user, ast.Call) and name_of(user.func) == "len"
    return not is_counted and not any(isinstance(each, ast.Constant) for each in call.args[:1])


def blocks_within(context: Context, fix: Fix) -> Iterator[Project]:
    """A width that is computed, as from the tokenizer's model_max_length. A stated one is changed where it is given."""
    if next(context.replaced("data.max_length", fix.found["limit"]), None):
        return
    for path, script in context.scripts.items():
        widths = (value for name, value in assignments(script, {}) if re.fullmatch(_BLOCK_NAME, plain_name(name)))
        for value in (each for each in widths if isinstance(script.parent(each), ast.Assign)):
            yield context.project.edited(
                path, [script.replace(value, f"min({script.code(value)}, {fix.found['limit']})")]
            )
