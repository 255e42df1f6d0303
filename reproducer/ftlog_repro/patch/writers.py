"""How a setting is written into a script that the reader can follow. A plain keyword needs no writer of its own."""

import ast
import builtins
import symtable
from collections.abc import Callable
from typing import Any

from ftlog.run.keys import FAULTS, is_declared
from ftlog.sources.script.model import saved_adapters
from ftlog.sources.script.parts import is_tokenizer
from ftlog.sources.script.values import Call, Function
from ftlog_repro.patch.context import keyword_of
from ftlog_repro.patch.keywords import Options, add_keyword, argument, remove_keyword, set_code, set_keyword
from ftlog_repro.patch.script import Script, is_call, name_of
from ftlog_repro.patch.statements import TEMPLATES, in_the_trace, name_at, places_after


def write(script: Script, key: str, value: Any, fix_code: str) -> Options:
    section, name = key.rpartition(".")[0], keyword_of(key)
    if template := TEMPLATES.get((key, str(value))):
        yield from in_the_trace(script, template)
    elif key in _WRITERS:
        yield from _WRITERS[key](script, value)
    elif key == "lora.r" and not script.parts.lora:
        yield from _attach(script, f"LoraConfig({name}={script.literal(value)})", "LoraConfig")
    elif section == "quantization" and not script.parts.quantization:
        for load in script.parts.models:
            edit = add_keyword(script, load, quantization_config=f"BitsAndBytesConfig({name}={script.literal(value)})")
            yield [edit, *script.imports(load.node, "transformers", "BitsAndBytesConfig")]
    elif section == "trainer" and isinstance(value, bool) and is_declared(key):
        # The setting only says that something is passed. The fix's own code says what.
        code = value and _stated_keyword(fix_code, name)
        for edits in set_code(script, key, code, True) if code else ():
            for more in _drop_argmax(script) if name == "preprocess_logits_for_metrics" else [[]]:
                yield edits + more
    elif key not in FAULTS and section != "data":
        yield from set_keyword(script, key, value)


def remove(script: Script, key: str) -> Options:
    model = script.settings.get("model.name")
    for call in script.parts.tokenizers if key == "tokenizer.name" and model else ():
        if isinstance(call.node, ast.Call) and call.node.args and "Auto" in call.path:
            yield [script.replace(call.node.args[0], script.literal(model, call.node.args[0]))]
    for call in script.parts.on_model("half", "bfloat16", "float", "to") if key == "model.cast" else ():
        if isinstance(call.node, ast.Call) and isinstance(call.node.func, ast.Attribute):
            yield from _unwrap(script, call.node, call.node.func.value)
    yield from remove_keyword(script, key)


def _unwrap(script: Script, call: ast.Call, operand: ast.expr) -> Options:
    """Leaves the operand in place of the call, or nothing where the statement would then be idle."""
    parent = script.parent(call)
    is_kept = isinstance(parent, ast.Assign) and list(map(script.code, parent.targets)) == [script.code(operand)]
    is_idle = is_kept or (isinstance(parent, ast.Expr) and name_of(operand))
    yield [script.drop_statement(parent) if is_idle else script.replace(call, script.code(operand))]


def _stated_keyword(fix_code: str, name: str) -> str | None:
    """Only if it can stand in any script, since it uses no name of the script's own."""
    try:
        value = argument(ast.parse(f"call(\n{fix_code}\n)", mode="eval").body, None, name)
    except (SyntaxError, AttributeError):  # statements, or a command
        return None
    scopes = [symtable.symtable(ast.unparse(value), "fix", "eval")] if value else []
    for scope in scopes:
        scopes += scope.get_children()
    names = (symbol.get_name() for scope in scopes for symbol in scope.get_symbols() if symbol.is_global())
    return ast.unparse(value) if value and all(hasattr(builtins, each) for each in names) else None


def _drop_argmax(script: Script) -> Options:
    """Only where an argmax over the last axis is all that compute_metrics does with the logits."""
    function = script.parts.passed(None, "compute_metrics")
    nodes = script.within(function.definition) if isinstance(function, Function) else []
    calls = [node for node in nodes if is_call(node, r"\.argmax")]
    for call in calls if len(calls) == 1 else ():
        receiver = [] if is_call(call, r"^(?:np|numpy)\.argmax") else [call.func.value]
        logits, *axes = [*receiver, *call.args, *(keyword.value for keyword in call.keywords)] or [None]
        if isinstance(logits, ast.Name | ast.Attribute) and list(map(script.code, axes)) in (["-1"], ["2"]):
            reads = [node for node in nodes if isinstance(node, type(logits)) and ast.dump(node) == ast.dump(logits)]
            is_overwritten = script.code(logits) in map(script.code, getattr(script.parent(call), "targets", ()))
            if reads == [logits] or (is_overwritten and reads[0] is logits):
                yield from _unwrap(script, call, logits)


def _block_size(script: Script, value: Any) -> Options:
    """Only a named width, since the step between blocks has to change with it."""
    for size in script.parts.trace.block_sizes[-1:]:
        if isinstance(size.node, ast.Constant) and not isinstance(script.parent(size.node), ast.BinOp):
            yield [script.replace(size.node, script.literal(value))]


def _attach(script: Script, config: str, *imported: str) -> Options:
    parts = script.parts
    if parts.trainer and parts.trainer.name == "SFTTrainer":
        imports = script.imports(parts.trainer.node, "peft", *imported) if imported else []
        yield [add_keyword(script, parts.trainer, peft_config=config), *imports]
        return
    earlier = [*parts.named("resize_token_embeddings", "prepare_model_for_kbit_training"), *parts.lora]
    template = "{model} = get_peft_model({model}, " + config.replace("{", "{{").replace("}", "}}") + ")"
    for edits in in_the_trace(script, template, *earlier) if parts.models else ():
        yield edits + script.imports(parts.models[-1].node, "peft", *imported, "get_peft_model")


def _attach_lora(script: Script, value: Any) -> Options:
    parts = script.parts
    if value is not True or not parts.lora or not parts.trainer:
        return
    at_trainer = next(places_after(parts, parts.trainer), None)
    if script.settings.get("lora.attached") is False:
        if name := name_at(at_trainer, lambda found: found is parts.lora[-1]):
            yield from _attach(script, name)
        return
    if wrap := next(reversed(parts.named("get_peft_model")), None):
        model, passed = argument(wrap.node, 0, "model"), argument(parts.trainer.node, 0, "model")
        if name_of(model) and isinstance(script.parent(wrap.node), ast.Expr):
            yield [script.replace(wrap.node, f"{script.code(model)} = {script.code(wrap.node)}")]
        if passed and (name := name_at(at_trainer, lambda found: found is wrap)):
            yield [script.replace(passed, name)]


def _inference_mode(script: Script, value: Any) -> Options:
    for call in saved_adapters(script.parts):
        yield [add_keyword(script, call, is_trainable=repr(not value))]
    yield from set_keyword(script, "lora.inference_mode", value)


def _collator(script: Script, name: Any) -> Options:
    parts, settings, old = script.parts, script.settings, script.parts.passed(2, "data_collator")
    if settings.get("trainer.collator.class") in (None, "custom"):
        return  # the script's own collator does more than the settings can tell
    if isinstance(old, Call) and isinstance(old.node, ast.Call) and old.argument(0, "tokenizer"):
        callee, imports = old.node.func, script.imports(old.node, "transformers", name)
        if old.name == "DataCollatorWithPadding" and len(old.args) <= 1 and name != "DataCollatorForLanguageModeling":
            module = script.code(callee).removesuffix(name_of(callee))
            yield [script.replace(callee, module + name), *([] if module else imports)]
        elif tokenizer := argument(old.node, 0, "tokenizer"):
            yield [script.replace(old.node, f"{name}({script.code(tokenizer)})"), *imports]
        return
    # A collator renames `label`, which a hand-written loop may ask for.
    loaders = parts.loaders if "labels" in settings.get("data.columns", ()) else []
    calls = [parts.trainer] if parts.trainer else [call for call in loaders if not call.argument(None, "collate_fn")]
    edits = []
    for call in calls:
        place = next((place for place in parts.trace.places if place.order > call.order), None)
        if not (variable := name_at(place, is_tokenizer)):
            return
        keyword, code = "data_collator" if parts.trainer else "collate_fn", f"{name}({variable})"
        passed = parts.trainer and argument(call.node, 2, keyword)
        edits.append(script.replace(passed, code) if passed else add_keyword(script, call, **{keyword: code}))
    if edits:
        yield edits + script.imports(calls[0].node, "transformers", name)


def _accept_num_items(script: Script, value: Any) -> Options:
    kind = script.parts.trace.subclasses.get(script.parts.trainer) if script.parts.trainer else None
    method = kind.find("compute_loss") if value and kind else None
    if isinstance(method, Function) and isinstance(method.definition, ast.FunctionDef) and method.definition.args.args:
        yield [script.append(method.definition, "num_items_in_batch=None")]


def _default_device(script: Script, value: Any) -> Options:
    for call in script.parts.named("set_default_device", "set_default_tensor_type") if value == "cpu" else ():
        if isinstance(statement := script.parent(call.node), ast.Expr):
            yield [script.drop_statement(statement)]


_WRITERS: dict[str, Callable[[Script, Any], Options]] = {
    "data.block_size": _block_size,
    "lora.attached": _attach_lora,
    "lora.inference_mode": _inference_mode,
    "trainer.collator.class": _collator,
    "trainer.takes_num_items": _accept_num_items,
    "environment.default_device": _default_device,
}
