"""What trl's trainers now do otherwise with the same arguments, above all with SFTTrainer's rows."""

import ast
import re
from collections.abc import Iterator
from typing import Any

from ftlog_repro.patch.context import bindings_in
from ftlog_repro.patch.edits import Binding
from ftlog_repro.patch.migration import updates
from ftlog_repro.patch.migration.calls import Call
from ftlog_repro.patch.migration.code import UNKNOWN, Code
from ftlog_repro.patch.migration.scene import Scene
from ftlog_repro.patch.migration.trainers import means_the_same, own_config, set_in_config, setting, trl_trainers
from ftlog_repro.patch.migration.updates import Update
from ftlog_repro.patch.script import is_call, name_of

_SETS = ((3, "train_dataset"), (4, "eval_dataset"))


def may_pack(scene: Scene, trainer: Call) -> bool:
    packing = setting(scene, trainer, "packing")
    return bool(packing and scene.code.literal(packing) not in (False, None))


def adapters_given_twice(scene: Scene) -> Iterator[Update]:
    code, is_refused = scene.code, scene.says("`PeftModel` instance together with a `peft_config`")
    for trainer in trl_trainers(scene) if (needs := scene.releases.before("trl", "0.26")) else ():
        config, model = trainer.keywords.get("peft_config"), trainer.argument(0, "model")
        if not (config and model) or config.literal is None or "merge_and_unload" in code.text(model):
            continue
        has_adapter = code.made_by(model, r"get_peft_model|PeftModel\w*\.from_pretrained")
        if len(has_adapter) < len(code.values(model)) and not (is_refused and _is_the_only(scene, trainer)):
            continue
        if trainer.owner == "SFTTrainer":
            yield Update(
                config.removed(), "peft_config is dropped, since the model has its adapter already.", needs=needs
            )
        elif trainer.owner in ("DPOTrainer", "KTOTrainer", "ORPOTrainer", "CPOTrainer"):
            edits = updates.replace(code, model, f"{code.operand(model)}.merge_and_unload()")
            yield Update(
                edits, "The model's adapter is merged before the new one is added, as trl used to do.", needs=needs
            )


def _is_the_only(scene: Scene, trainer: Call) -> bool:
    return all(each.node is trainer.node for each in trl_trainers(scene))


def _text_field(scene: Scene, trainer: Call) -> ast.expr | None:
    field = setting(scene, trainer, "dataset_text_field")
    return field if field and scene.code.literal(field) is not None else None


def _sets_of(scene: Scene, trainer: Call) -> list[Any]:
    return [each for place in _SETS if (each := trainer.argument(*place)) and scene.code.literal(each) is not None]


def idle_formatting(scene: Scene) -> Iterator[Update]:
    for trainer in trl_trainers(scene, "SFTTrainer") if scene.releases.has_crossed("trl", "0.12") else ():
        field, function = _text_field(scene, trainer), trainer.written("formatting_func")
        if field and function and scene.code.literal(field) is not UNKNOWN and not may_pack(scene, trainer):
            yield Update(
                function.removed(), "formatting_func is dropped, since dataset_text_field overrode it (trl 0.12)."
            )


def formatting_of_batches(scene: Scene) -> Iterator[Update]:
    """A formatting function is now given one row, and one that expects a batch would read its letters as rows."""
    code = scene.code
    for trainer in trl_trainers(scene, "SFTTrainer") if (needs := scene.releases.before("trl", "0.20")) else ():
        given, field = trainer.written("formatting_func"), _text_field(scene, trainer)
        # Which of the two counted is known only with the code's release.
        if not given or not (function := _function_behind(code, given.value)) or (field and not scene.releases.origin):
            continue
        results = [each for result in _results(code, function) for each in code.values(result)]
        if not results or not all(isinstance(each, ast.List | ast.ListComp) for each in results):
            continue
        is_single = all(isinstance(each, ast.List) and len(each.elts) == 1 for each in results)
        sets = _sets_of(scene, trainer)
        if sets and not is_single and (not field or code.literal(field) == "text"):
            edits = [
                edit
                for each in sets
                for edit in updates.replace(code, each, f"with_texts_of_batches({code.text(each)}, {given.text})")
            ]
            edits = updates.defined(code, trainer.node, "with_texts_of_batches") or edits + given.removed()
            summary = (
                "formatting_func is run on batches beforehand, since the trainer now gives it single rows (trl 0.20)."
            )
            yield Update(edits, summary, needs=needs, at=given.place)
        else:
            row = (
                "row" if is_single and not _reads_columns(function) else "{key: [value] for key, value in row.items()}"
            )
            differs = (
                "formatting_func made one text of 1,000 rows at once. " * is_single + "Each row now makes one text."
            )
            edits = given.set_to(f"lambda row: {code.operand(given.value)}({row})[0]")
            yield Update(edits, "formatting_func is now given one row, not a batch (trl 0.20).", differs, needs)


def _function_behind(code: Code, node: ast.AST) -> ast.FunctionDef | ast.Lambda | None:
    for each in code.values(node):
        if isinstance(each, ast.Call) and name_of(each.func) == "partial" and each.args:
            return _function_behind(code, each.args[0]) if each.args[0] is not node else None
        if isinstance(each, ast.FunctionDef | ast.Lambda):
            return each
    return None


def _results(code: Code, function: ast.FunctionDef | ast.Lambda) -> list[Any]:
    if isinstance(function, ast.Lambda):
        return [function.body]
    return [each.value for each in code.all(ast.Return) if each.value and code.scope(each) is function]


def _reads_columns(function: ast.AST) -> bool:
    """As `batch["text"][0]` and `" ".join(batch["text"])` do."""
    return bool(re.search(r"'\]\[0\]|\.join\(\w+\['", ast.unparse(function)))


def text_columns(scene: Scene) -> Iterator[Update]:
    """Columns named prompt or messages now win over the text that the trainer was told to use."""
    code = scene.code
    has_failed = scene.says(
        r"(?s)sft_trainer.*(?:KeyError: 'completion'|formatting function was provided|chat.template)"
    )
    for trainer in trl_trainers(scene, "SFTTrainer") if scene.releases.before("trl", "0.15") else ():
        field, function = _text_field(scene, trainer), trainer.written("formatting_func")
        has_rivals = code.mentions(r"""['"](?:prompt|messages|conversations)['"]\s*[]:]""") or (
            field and code.literal(field) == "prompt"
        )
        if not (has_failed or (has_rivals and scene.releases.has_crossed("trl", "0.15"))):
            continue
        sets = _sets_of(scene, trainer)
        if not (field or function) or any(is_call(each, "with_text_alone|with_texts_of_batches") for each in sets):
            continue
        if field and code.literal(field) is UNKNOWN and not means_the_same(code, field, trainer.node):
            continue
        name = code.literal(field) if field else ""
        column = code.text(field) if field and name is UNKNOWN else code.script(trainer.node).literal(name)
        text = function.text if function and not field else f"lambda row: row[{column}]"
        edits = [
            edit for each in sets for edit in updates.replace(code, each, f"with_text_alone({code.text(each)}, {text})")
        ]
        edits += function.removed() if function else []
        edits += updates.replace(code, field, code.script(field).literal("text")) if field and name != "text" else []
        summary = "The trainer is given only the text, since other columns would now take its place (trl 0.15)."
        yield Update(
            updates.defined(code, trainer.node, "with_text_alone") or edits,
            summary,
            needs=scene.releases.before("trl", "0.15"),
        )


def rows_in_a_list(scene: Scene) -> Iterator[Update]:
    code = scene.code
    for trainer in trl_trainers(scene, "SFTTrainer") if scene.says("`train_dataset` must be a `Dataset`") else ():
        sets = _sets_of(scene, trainer)
        sets = [each for each in sets if not is_call(each, "as_arrow_dataset")]
        edits = [edit for each in sets for edit in updates.replace(code, each, f"as_arrow_dataset({code.text(each)})")]
        differs = "The rows are read once, before training. If they were drawn anew each time, they no longer are."
        if edits:
            edits = updates.defined(code, trainer.node, "as_arrow_dataset") or edits
            yield Update(
                edits,
                "SFTTrainer now takes only a data set of the datasets library.",
                differs,
                scene.releases.before("trl", "0.15"),
            )


def adapted_heads(scene: Scene) -> Iterator[Update]:
    if not scene.says("Applying a PEFT adapter to `lm_head` is not supported"):
        return
    code = scene.code
    summary = "lm_head is taken out of target_modules, since trl's trainers now refuse an adapter on it."
    differs = "The output layer gets no adapter, and stays as it is. To train it whole, name it in modules_to_save."
    needs = scene.releases.before("trl", "1.1")
    targets = filter(None, (call.written("target_modules") for call in scene.calls_of("LoraConfig")))
    lists = {each for keyword in targets for each in code.values(keyword.value)}
    for node in (each for each in code.all(ast.Constant) if each.value == "lm_head"):
        names = code.parent(node)
        if isinstance(names, ast.List | ast.Tuple) and (names in lists or "_proj" in code.text(names)):
            yield Update(updates.drop(code, node), summary, differs, needs)
    for path, text in code.project.texts.items():
        for each in bindings_in(path, text) if path not in code.scripts else ():
            if (
                isinstance(each, Binding)
                and "target" in each.name
                and isinstance(each.value, list)
                and "lm_head" in each.value
            ):
                yield Update(
                    [(path, each.set([name for name in each.value if name != "lm_head"]))], summary, differs, needs
                )


def ready_blocks(scene: Scene) -> Iterator[Update]:
    """The trainer took a ConstantLengthDataset as it was. It would now pack its blocks again, or cut them."""
    code = scene.code
    for trainer in trl_trainers(scene, "SFTTrainer"):
        made = (each for rows in _sets_of(scene, trainer)[:1] for each in code.values(rows, depth=12))
        if not any(getattr(code.scope(each), "name", "") == "ConstantLengthDataset" for each in made):
            continue
        for name, value in (("packing", False), ("max_length", None)):
            own = setting(scene, trainer, name)
            if code.literal(own) is not value if own else name == "max_length":
                edits = updates.replace(code, own, str(value)) if own else None
                edits = edits or own_config(scene, trainer) or set_in_config(scene, trainer, name, str(value))
                yield Update(edits, "The blocks of ConstantLengthDataset are neither packed again nor cut.")


def packing(scene: Scene) -> Iterator[Update]:
    code = scene.code
    for trainer in trl_trainers(scene, "SFTTrainer") if scene.releases.may_have_crossed("trl", "0.19") else ():
        if not may_pack(scene, trainer) or setting(scene, trainer, "packing_strategy"):
            continue
        if scene.releases.has_crossed("trl", "0.19"):
            edits = set_in_config(scene, trainer, "packing_strategy", code.script(trainer.node).literal("wrapped"))
            summary = "Packing still cuts one stream into blocks, so that no long row loses its end (trl 0.19)."
            differs = "The rest at the end of every 1,000 rows makes a shorter block, and the blocks may come in another order."
            yield Update(edits, summary, differs)
        else:
            differs = (
                'Packing now keeps rows apart. For one stream, as before trl 0.19, set packing_strategy="wrapped".'
            )
            yield Update([], "", differs, at=updates.place_of(code, trainer.node))
