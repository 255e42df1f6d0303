"""Methods that the libraries no longer have. A snippet does the same, as a function that takes the object first."""

import ast
from collections.abc import Iterator

from ftlog.diagnosis.releases.catalog import catalog
from ftlog_repro.patch.edits import Edit
from ftlog_repro.patch.migration import updates
from ftlog_repro.patch.migration.code import Code
from ftlog_repro.patch.migration.scene import Scene
from ftlog_repro.patch.migration.updates import Update

# Each with its class and its snippet.
_METHODS = {
    "get_extended_attention_mask": ("PreTrainedModel", "extended_attention_mask_of"),
    "invert_attention_mask": ("PreTrainedModel", "inverted_attention_mask_of"),
    "get_head_mask": ("PreTrainedModel", "head_mask_of"),
    "prepare_seq2seq_batch": ("PreTrainedTokenizerBase", "seq2seq_batch_of"),
    "build_inputs_with_special_tokens": ("PreTrainedTokenizerBase", "inputs_with_special_tokens"),
    "create_token_type_ids_from_sequences": ("PreTrainedTokenizerBase", "token_type_ids_of"),
}


def removed_methods(scene: Scene) -> Iterator[Update]:
    code, library = scene.code, catalog("transformers")
    for call in code.all(ast.Call):
        method = call.func
        if not (library and isinstance(method, ast.Attribute) and method.attr in _METHODS) or code.is_guarded(call):
            continue
        name, (owner, snippet) = method.attr, _METHODS[method.attr]
        mask = library.with_member(owner, name)
        # Some tokenizers keep theirs, as mBART's and those written in Python do.
        may_have_it = "Tokenizer" in owner and not scene.says(rf"has no attribute '?(?:{'|'.join(_METHODS)})")
        may_have_it &= name != "prepare_seq2seq_batch" or code.mentions(r"(?i)mbart|nllb|m2m")
        if not scene.releases.is_gone(library, mask) or may_have_it or not (first := _object_of(code, method)):
            continue
        script = code.script(call)
        start, end = script.span(call)[0], script.text.index("(", script.span(method)[1]) + 1
        opening = f"{snippet}({first},{'' if script.text[end].isspace() else ' '}"
        summary = f"{name} is now the function {snippet}, since {scene.releases.went(library, mask)} removed it."
        edits = updates.defined(code, call, snippet) or [(code.path(call), Edit(start, end, opening))]
        yield Update(edits, summary, needs={library.name: mask}, at=updates.place_of(code, call))


def _object_of(code: Code, method: ast.Attribute) -> str:
    """Nothing where it is called on a module or a class, or may be the project's own."""
    if code.text(method.value) == "super()":
        return "self"
    namesakes = (each for each in code.all(ast.FunctionDef) if each.name == method.attr)
    is_own = any(isinstance(code.parent(each), ast.ClassDef) for each in namesakes)
    return "" if is_own or code.qualified(method.value) else code.text(method.value)
