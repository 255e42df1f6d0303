"""Mistakes that show in the script's own code."""

import ast
import difflib
import re

from ftlog.diagnosis.dead_code import dead_nodes
from ftlog.diagnosis.findings import Evidence
from ftlog.diagnosis.scene import Observation, Scene
from ftlog.sources.script.values import Call, Function

_TRAIN_OUTPUT_FIELDS = ("global_step", "training_loss", "metrics", "_asdict", "_replace", "count", "index")
_COMMON_IMPORTS = (
    "AutoConfig", "AutoModel", "AutoTokenizer", "AutoProcessor", "AutoModelForCausalLM", "AutoModelForMaskedLM",
    "AutoModelForSeq2SeqLM", "AutoModelForSequenceClassification", "AutoModelForTokenClassification", "Trainer",
    "TrainingArguments", "Seq2SeqTrainer", "Seq2SeqTrainingArguments", "BitsAndBytesConfig", "DataCollatorWithPadding",
    "DataCollatorForSeq2Seq", "DataCollatorForLanguageModeling", "LlamaTokenizer", "LlamaForCausalLM", "LoraConfig",
    "PeftModel", "PeftConfig", "TaskType", "get_peft_model", "SFTTrainer", "SFTConfig", "load_dataset", "Accelerator",
)  # fmt: skip


def misspelt_import(scene: Scene) -> Observation | None:
    """The name that cannot be imported is a typo away from a common one."""
    found = re.search(
        r"cannot import name \W?(\w+)\W? from \W?(?:transformers|peft|trl|datasets|accelerate)\b", scene.message
    )
    if not found or found[1] in _COMMON_IMPORTS:
        return None
    known = {name.lower(): name for name in _COMMON_IMPORTS}
    # A different start is another model's class, as MllamaForCausalLM is beside LlamaForCausalLM.
    close = [
        name for name in difflib.get_close_matches(found[1].lower(), known, 1, 0.92) if name[:5] == found[1][:5].lower()
    ]
    return Observation({"name": found[1], "meant": known[close[0]]}) if close else None


def undefined_names(scene: Scene) -> Observation | None:
    """A whole script reads a name that nothing in it binds, in code that may run."""
    if not scene.script or not scene.script.reading.whole:
        return None
    from ftlog.diagnosis.undefined_names import undefined_in  # a log without a script needs no pyflakes

    missing: dict[str, ast.Name] = {}
    undefined = undefined_in(scene.script.module)
    dead = dead_nodes(scene.script.module, scene.script.reading.parts.trace.truths) if undefined else set()
    for node in (each for each in undefined if each not in dead):
        missing.setdefault(node.id, node)
    if not missing:
        return None
    evidence = [_cite(scene, node, f"{name} is never defined") for name, node in missing.items()]
    return Observation({"name": ", ".join(missing)}, evidence[:5])


def train_result_as_model(scene: Scene) -> Observation | None:
    """A method is called on what `trainer.train()` returns."""
    parts = scene.script.reading.parts if scene.script else None
    for call in parts.trace.calls if parts and parts.trainer else ():
        result = call.receiver
        is_result = parts and isinstance(result, Call) and result.name == "train" and result.receiver is parts.trainer
        if is_result and call.name not in _TRAIN_OUTPUT_FIELDS:
            return Observation({"method": call.name}, [_cite(scene, call.node)])
    return None


def ignored_learning_rate(scene: Scene) -> Observation | None:
    """An optimizer of the script's own has another rate than TrainingArguments."""
    own, stated = scene.settings.get("optimizer.lr"), scene.settings.get("training.learning_rate")
    if not (isinstance(own, float) and isinstance(stated, float)) or own == stated:
        return None
    return Observation({}, scene.cite("optimizer.lr") + scene.cite("training.learning_rate"))


def argmax_over_positions(scene: Scene) -> Observation | None:
    """`compute_metrics` takes the argmax over axis 1 of logits that have a position axis there."""
    per_token = scene.settings.get("model.task") in ("causal-lm", "masked-lm", "token-classification")
    function = scene.script.reading.parts.passed(None, "compute_metrics") if scene.script else None
    if (
        not per_token
        or not isinstance(function, Function)
        or scene.settings.get("trainer.preprocess_logits_for_metrics")
    ):
        return None
    calls = [node for node in ast.walk(function.definition) if isinstance(node, ast.Call)]
    if any(getattr(call.func, "attr", "") in ("reshape", "view", "flatten") for call in calls):
        return None
    for call in calls:
        axes = [*call.args[-1:], *(keyword.value for keyword in call.keywords if keyword.arg in ("axis", "dim"))]
        if getattr(call.func, "attr", "") == "argmax" and any(ast.unparse(axis) == "1" for axis in axes):
            return Observation({}, [_cite(scene, call)])
    return None


def _cite(scene: Scene, node: ast.AST | None, note: str = "") -> Evidence:
    assert scene.script
    origin = scene.script.reading.origin(node)
    return Evidence(origin.source, origin.line, origin.text, note)
