"""What the installed releases do otherwise, and no plain edit would keep. The report says it."""

import ast
import re
from collections.abc import Iterator

from ftlog_repro.patch.migration import updates
from ftlog_repro.patch.migration.calls import Call, releases_taking
from ftlog_repro.patch.migration.collators import encodings
from ftlog_repro.patch.migration.keywords import successor_with_value
from ftlog_repro.patch.migration.members import is_a
from ftlog_repro.patch.migration.scene import Scene
from ftlog_repro.patch.migration.sft import may_pack
from ftlog_repro.patch.migration.trainers import setting, trl_trainers
from ftlog_repro.patch.migration.updates import Update
from ftlog_repro.patch.script import name_of

_ARGUMENTS = r"\w*TrainingArguments|(?:SFT|\w+O|Reward)Config"


def unkept(scene: Scene) -> Iterator[Update]:
    found = [(call.node, each) for call in scene.calls_of(_ARGUMENTS) for each in _of_arguments(scene, call)]
    found += [(call.node, each) for call in trl_trainers(scene, "SFTTrainer") for each in _of_sft(scene, call)]
    for node, sentence in (*found, *_of_other_calls(scene)):
        yield Update([], "", sentence, at=updates.place_of(scene.code, node))


def _of_arguments(scene: Scene, call: Call) -> Iterator[str]:
    code, releases = scene.code, scene.releases
    has_a_tracker = code.mentions(r"\b(?:wandb|mlflow|tensorboard|comet_ml)\b")
    if (
        has_a_tracker
        and "report_to" not in call.keywords
        and releases.may_have_crossed("transformers", "5.0", months=12)
    ):
        yield "The Trainer reports to no tracker unless report_to names it. Before transformers 5 it reported to all."
    yield from _filtered_out(scene, call)
    steps = call.keywords.get("gradient_accumulation_steps")
    if steps and steps.literal != 1 and releases.may_have_crossed("transformers", "4.46", months=12):
        yield (
            "A language model's loss is averaged over all tokens of an accumulated step, and an epoch's last few batches "
            "make a step too. Before transformers 4.46 each batch counted alike, and there were slightly fewer steps."
        )
    reads = (each for each in code.all(ast.Attribute) if each.attr == "warmup_steps" and isinstance(each.ctx, ast.Load))
    if releases.has_crossed("transformers", "5.15") and any(
        is_a(code, each.value, "TrainingArguments") for each in reads
    ):
        yield "Your code reads warmup_steps, which may now hold a share of the run. get_warmup_steps gives the number."


def _filtered_out(scene: Scene, call: Call) -> Iterator[str]:
    """Code that hands on only the keywords which the release takes never fails, and loses the renamed ones."""
    code = scene.code
    if not (call.is_open and code.mentions(r"signature\(|fields\(|__dataclass_fields__")):
        return
    keys = (key.value for each in code.all(ast.Dict) for key in each.keys if isinstance(key, ast.Constant))
    fields = (name_of(each.target) for each in code.all(ast.AnnAssign))
    for name in dict.fromkeys(map(str, (*keys, *fields, *(each.arg for each in code.all(ast.keyword))))):
        taking = releases_taking(call, name)
        if taking and all(scene.releases.is_gone(*each) for each in taking):
            new, _ = successor_with_value(scene, call, name, "")
            if new and not code.mentions(rf"\b{new}\b"):
                yield f"If your code leaves out what {call.owner} does not take, {name} is lost. It is now {new}."


def _of_sft(scene: Scene, trainer: Call) -> Iterator[str]:
    code, releases, collator = scene.code, scene.releases, trainer.argument(2, "data_collator")
    is_encoded = any(encodings(code))
    if releases.may_have_crossed("trl", "0.17") and (
        not may_pack(scene, trainer) or code.mentions("append_concat_token")
    ):
        learnt = "" if collator else " That token is learnt, even where it is the pad token too."
        yield f"Since trl 0.17, a text that lacks the end token gets one.{learnt}"
    if releases.has_crossed("trl", "0.15") and is_encoded:
        yield "Rows that are encoded already are now cut to the trainer's max_length too."
    if not releases.has_crossed("trl", "0.20"):
        return
    if code.mentions(r"<s>|<bos>|<\|begin_of_text\|>|bos_token|chat_template|add_special_tokens"):
        yield "SFTTrainer now begins a text with one start token, if the tokenizer adds any. It could be two, or none."
    names_its_text = setting(scene, trainer, "dataset_text_field") or "formatting_func" in trainer.keywords
    if not (names_its_text or is_encoded or code.mentions("with_text|messages")):
        yield "Rows of a prompt and a completion are now joined with no chat template, and only the completion is learnt."
    if not collator and code.mentions(r"""['"]labels['"]"""):
        yield "Labels that the rows bring are now used. SFTTrainer used to pass over them, and learn every token."


def _of_other_calls(scene: Scene) -> Iterator[tuple[ast.AST, str]]:
    code, releases = scene.code, scene.releases
    for call in trl_trainers(scene, "DPOTrainer|RewardTrainer") if releases.has_crossed("trl", "0.20") else ():
        yield call.node, f"{call.owner} may now put other start and end tokens around a row than before."
    for node in code.all(ast.Call) if releases.has_crossed("transformers", "4.46") else ():
        if name_of(node.func) == "resize_token_embeddings":
            yield node, "New embedding rows now start at the mean of the others, and not at random."
    is_spaced = re.search(r"(?i)llama-?2|tinyllama|mistral|t5", str(scene.settings.get("model.name")))
    for call in scene.calls_of(r"\w*Tokenizer\w*\.from_pretrained") if is_spaced else ():
        if releases.has_crossed("transformers", "5.0"):
            yield call.node, "A blank at a text's edge, or after a special token, may now be encoded otherwise."
