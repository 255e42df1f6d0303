"""Edits to the calls in the project's code: a keyword more, or another argument."""

import ast
from collections.abc import Callable, Iterator
from typing import Any

import libcst as cst

from ftlog.base.files import shown_path
from ftlog.sources.probe.folder import Document as Entry
from ftlog_repro.proof.mend import python
from ftlog_repro.proof.mend.places import Places
from ftlog_repro.proof.mend.project import Project, kind_of
from ftlog_repro.proof.mend.python import Module, module_of
from ftlog_repro.proof.mend.slots import plain_name, spliced
from ftlog_repro.proof.patch.source import keyword_of, literal
from ftlog_repro.proof.patch.tree import EQUAL, Edits, Tree

MODEL_LOAD = r"(?<!Peft)(?:Model\w*|For[A-Z]\w+|model_?(?:class|cls))\.from_pretrained"
_TAKERS = {
    "training": [r"TrainingArguments|\b(?:SFT|DPO|GRPO|KTO|ORPO|CPO|RLOO|Reward|OnlineDPO)Config"],
    "lora": ["LoraConfig"],
    "quantization": ["BitsAndBytesConfig"],
    "trainer.collator": [r"DataCollator\w+"],
    "model.config": [r"Config\.from_pretrained", MODEL_LOAD],
    "model.call": [MODEL_LOAD],
}


def modules(project: Project) -> Iterator[tuple[str, Module]]:
    return ((path, module_of(text)) for path, text in project.texts.items() if kind_of(path) == "python")


def with_keyword(project: Project, key: str, value: Any) -> Iterator[Project]:
    for pattern in _TAKERS.get(key.rpartition(".")[0], ()):
        for path, module in modules(project):
            calls = module.calls(pattern)
            if calls and not any(_keyword(call, keyword_of(key)) for call in calls):
                yield project.with_text(path, _with_keywords(module, calls, keyword_of(key), value))


def with_encoding(project: Project, entries: list[Entry], name: str, value: Any) -> Iterator[Project]:
    """A keyword for the calls of the tokenizer. Only those are given it that need it, where that can be told."""
    needy = [entry for entry in entries if entry["has_start"] or name != "add_special_tokens"]
    edited = project
    for path, module in modules(project):
        calls = [call for entry in needy for call in _encodings(path, module, entry)]
        given = [keyword.value for call in calls if (keyword := _keyword(call, name))]
        if calls and all(isinstance(each, ast.Constant) for each in given):
            edited = edited.with_text(path, _with_keywords(module, calls, name, value))
    yield from [edited] * (edited != project)


def with_end_token(project: Project, entries: list[Entry]) -> Iterator[Project]:
    """Only where one call makes the whole row. With several, which of them ends it is not known."""
    sites = ((path, module, entry) for path, module in modules(project) for entry in entries)
    found = {(site[0], call, site[2]["takes"]) for site in sites for call in _encodings(*site)}
    for path, call, takes in found if len(found) == 1 else ():
        if takes and len(call.args) == 1:
            module, text = module_of(project.texts[path]), call.args[0]
            tokenizer = module.code(call.func).removesuffix(".encode")
            code = f"({module.code(text)})" if isinstance(text, ast.IfExp | ast.BoolOp) else module.code(text)
            end = f" + {tokenizer}.eos_token"
            new = code + end if takes == "text" else f"[text{end} for text in {code}]"
            yield project.with_text(path, spliced(module.text, module.span(text), new))


def with_unshifted_labels(places: Places) -> Iterator[Project]:
    """The labels get the inputs' own slice, so what was masked in them stays masked."""
    labels = {"labels", *places.names_behind("labels")}
    inputs = {"input_ids", "inputs", "x", *places.names_behind("input_ids")}
    for path, module in modules(places.project):
        slices = [(plain_name(name), cut) for name, value in python.bindings(module, {}) for cut in _slices(value)[:1]]
        for cut in (cut for name, cut in slices if name in labels):
            others = (each for name, each in slices if name in inputs and module.code(each) != module.code(cut))
            if own := min(others, key=lambda each: abs(each.lineno - cut.lineno), default=None):
                yield places.project.with_text(path, spliced(module.text, module.span(cut), module.code(own)))


def with_model_saved_whole(project: Project) -> Iterator[Project]:
    """safetensors' `save_model` takes the model itself, and stores tied weights once."""
    for path, module in modules(project):
        calls = module.calls(r"\bsave_file")
        mended: list[Any] = [call for call in calls if call.args and python.is_call(call.args[0], r"\.state_dict")]
        if not mended:
            continue
        edits = [(module.span(call.func), module.code(call.func).replace("save_file", "save_model")) for call in mended]
        edits += [(module.span(call.args[0]), module.code(call.args[0].func.value)) for call in mended]
        imported = (node for node in module.nodes if isinstance(node, ast.alias) and module.code(node) == "save_file")
        edits += [(module.span(node), "save_file, " * (mended != calls) + "save_model") for node in imported]
        text = module.text
        for span, new in sorted(edits, reverse=True):
            text = spliced(text, span, new)
        yield project.with_text(path, text)


def _slices(node: ast.expr) -> list[ast.expr]:
    def is_cut(index: ast.expr) -> bool:
        return any(
            isinstance(each, ast.Slice) and (each.lower or each.upper) for each in getattr(index, "elts", [index])
        )

    return [each.slice for each in ast.walk(node) if isinstance(each, ast.Subscript) and is_cut(each.slice)]


def _encodings(path: str, module: Module, entry: Entry) -> list[ast.Call]:
    """By its line and its callee. An earlier edit may have moved its end."""
    place = entry["place"]
    if shown_path(place["path"]) != path:
        return []
    calls = [call for call in module.calls("") if call.lineno <= place["line"] <= (call.func.end_lineno or 0)]
    tests: list[Callable[[ast.Call], bool]] = [
        lambda call: [call.end_lineno, call.end_col_offset] == entry["end"],
        lambda call: python.is_call(call, r"(?i:tok\w*(?:\.encode)?)"),
    ]
    return next((found for test in tests if (found := list(filter(test, calls)))), [])


def _keyword(call: ast.Call, name: str) -> ast.keyword | None:
    return next((keyword for keyword in call.keywords if keyword.arg == name), None)


def _with_keywords(module: Module, calls: list[ast.Call], name: str, value: Any) -> str:
    tree, code, edits = Tree(module.text), literal(value, module.text), Edits()
    for call in dict.fromkeys(calls):
        given = _keyword(call, name)
        new = cst.Arg(cst.parse_expression(code), cst.Name(name), EQUAL)
        edits += tree.replace(given.value, code) if given else tree.append(call, new)
    return tree.text_after(edits)
