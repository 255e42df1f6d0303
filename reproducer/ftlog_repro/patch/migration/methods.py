"""Methods that no library has any more. A snippet does the same, as a function that takes the object first."""

import ast
from collections.abc import Iterator

from ftlog.diagnosis.releases.catalog import catalog
from ftlog_repro.patch.edits import Edit
from ftlog_repro.patch.migration import updates
from ftlog_repro.patch.migration.code import Code
from ftlog_repro.patch.migration.scene import Scene
from ftlog_repro.patch.migration.updates import Update

_OWNERS = {
    **dict.fromkeys(("get_extended_attention_mask", "invert_attention_mask", "get_head_mask"), "PreTrainedModel"),
    "prepare_seq2seq_batch": "PreTrainedTokenizerBase",
}


def removed_methods(scene: Scene) -> Iterator[Update]:
    code, library = scene.code, catalog("transformers")
    for call in code.all(ast.Call):
        method = call.func
        if not (library and isinstance(method, ast.Attribute) and method.attr in _OWNERS):
            continue
        name, mask = method.attr, library.with_member(_OWNERS[method.attr], method.attr)
        if not scene.releases.is_gone(library, mask) or code.is_guarded(call) or _is_the_projects(code, name):
            continue
        script = code.script(call)
        start, end = script.span(call)[0], script.text.index("(", script.span(method)[1]) + 1
        opening = f"{name}({code.text(method.value)},{'' if script.text[end].isspace() else ' '}"
        as_a_function = [(code.path(call), Edit(start, end, opening))]
        summary = f"{name} is now defined here, since {scene.releases.went(library, mask)} removed it."
        edits = updates.defined(code, call, name) or as_a_function
        yield Update(edits, summary, needs={library.name: mask}, at=updates.place_of(code, call))


def _is_the_projects(code: Code, name: str) -> bool:
    return any(each.name == name and isinstance(code.parent(each), ast.ClassDef) for each in code.all(ast.FunctionDef))
