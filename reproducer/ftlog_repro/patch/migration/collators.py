"""The labels and masks that SFTTrainer gives rows which come encoded, or which a collator of the project's takes."""

import ast
from collections.abc import Iterator

from ftlog_repro.patch.migration import updates
from ftlog_repro.patch.migration.code import Code
from ftlog_repro.patch.migration.members import is_a
from ftlog_repro.patch.migration.scene import Scene
from ftlog_repro.patch.migration.sft import may_pack
from ftlog_repro.patch.migration.trainers import means_the_same, own_config, set_in_config, setting, trl_trainers
from ftlog_repro.patch.migration.updates import Update
from ftlog_repro.patch.script import name_of


def dropped_masks(scene: Scene) -> Iterator[Update]:
    for trainer in trl_trainers(scene, "SFTTrainer") if scene.says("KeyError: 'attention_mask'") else ():
        if trainer.argument(2, "data_collator") and not setting(scene, trainer, "remove_unused_columns"):
            edits = own_config(scene, trainer) or set_in_config(scene, trainer, "remove_unused_columns", "False")
            yield Update(edits, "The rows keep their attention_mask, which the trainer now drops as unused.")


def labels(scene: Scene) -> Iterator[Update]:
    """The trainer now makes a column of labels itself, padding and all, where its collator used to make them."""
    code = scene.code
    for trainer in trl_trainers(scene, "SFTTrainer"):
        own, padders = trainer.argument(2, "data_collator"), _padders(code)
        if own and code.made_by(own, r"transformers\.(?:\S+\.)?DataCollatorForLanguageModeling"):
            makes_labels = not scene.releases.has(trainer.library, trainer.library.within("<1"))
            if makes_labels and (padders or not code.mentions(r"""\[['"]labels['"]\]\s*=""")):
                edits = updates.replace(code, own, f"WithoutLabels({code.text(own)})")
                summary = "The collator still makes the labels, and is not given those that the trainer now adds."
                yield Update(updates.defined(code, trainer.node, "WithoutLabels") or edits, summary)
        elif not own and padders and scene.releases.may_have_crossed("trl", "0.17") and not may_pack(scene, trainer):
            given = [each.value for each in filter(None, [trainer.written("processing_class")])]
            tokenizers = given or [each for each in padders if means_the_same(code, each, trainer.node)]
            if tokenizers and scene.releases.has_crossed("trl", "0.17"):
                collator = f"WithoutLabels(DataCollatorForLanguageModeling({code.text(tokenizers[0])}, mlm=False))"
                edits = updates.imported(code, trainer.node, "transformers", "DataCollatorForLanguageModeling")
                edits = edits or updates.defined(code, trainer.node, "WithoutLabels")
                edits = edits or updates.append(code, trainer.node, f"data_collator={collator}")
                yield Update(
                    edits, "The old default collator is named, so that padding is still not learnt (trl 0.17)."
                )
            else:
                differs = "Padding that the rows come with is now learnt. Before trl 0.17 it was not."
                yield Update([], "", differs, at=updates.place_of(code, trainer.node))


def encodings(code: Code) -> Iterator[ast.Call]:
    """The tokenizer's calls that may make rows. One that makes tensors outside `map` is taken to make a prompt."""
    maps = (each for each in code.all(ast.Call) if name_of(each.func) == "map")
    named = (each for call in maps for each in ast.walk(call) if isinstance(each, ast.Name | ast.Lambda))
    mapped = {value for each in named for value in code.values(each)}
    for call in (each for each in code.all(ast.Call) if each.keywords and is_a(code, each.func, "tokenizer")):
        if code.scope(call) in mapped or all(each.arg != "return_tensors" for each in call.keywords):
            yield call


def _padders(code: Code) -> list[ast.expr]:
    """The tokenizers that pad rows."""
    keywords = ((call, each) for call in encodings(code) for each in call.keywords if each.arg == "padding")
    return [call.func for call, each in keywords if code.literal(each.value) is not False]
