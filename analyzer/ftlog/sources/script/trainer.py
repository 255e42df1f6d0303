"""TrainingArguments, the Trainer, its collator and its optimizer."""

import ast
from typing import Any

from ftlog.sources.script.model import shows_whole_model
from ftlog.sources.script.reading import Reading
from ftlog.sources.script.values import (
    UNRESOLVED,
    Call,
    Const,
    Function,
    Instance,
    Items,
    Symbol,
    Value,
    options,
    plain,
)

_TRAINING_DEFAULTS = {
    "per_device_train_batch_size": 8, "per_device_eval_batch_size": 8, "gradient_accumulation_steps": 1,
    "gradient_checkpointing": False, "fp16": False, "bf16": False, "max_steps": -1, "remove_unused_columns": True,
}  # fmt: skip
_TRL_HAS_ITS_OWN = ("gradient_checkpointing", "bf16")
_MODEL_INPUTS = ("input_ids", "attention_mask", "token_type_ids", "labels", "label")
_TRAINER_DEFAULTS = {"compute_metrics": False, "preprocess_logits_for_metrics": False, "eval_dataset": False}
_LOADER_KEYS = {
    "batch_size": "training.per_device_train_batch_size", "pin_memory": "training.dataloader_pin_memory",
    "num_workers": "training.dataloader_num_workers",
}  # fmt: skip
_NO = Const(value="no")
_READ_ELSEWHERE = ("model", "args", "data_collator", "train_dataset")


def read_trainer(reading: Reading) -> None:
    parts = reading.parts
    reading.read_arguments(parts.training, lambda name: f"training.{name}")
    for call in parts.training:
        if call in parts.trace.subclasses:
            reading.note("trainer.own_arguments", True, call)
    for store in parts.stores:
        if store.owner in parts.training and isinstance(store.key, str):
            reading.note(f"training.{store.key}", plain(store.value), store)
    is_trl = bool(parts.training) and parts.training[-1].name.endswith("Config")
    # Given no arguments, SFTTrainer makes an SFTConfig of its own.
    bare = [call for call in parts.trainers if call.path == "trl.SFTTrainer" and not call.argument(1, "args")]
    if bare and not parts.training:
        is_trl = True
        reading.read_defaults(bare, "trainer", {"args_class": "SFTConfig"})
    defaults = {name: value for name, value in _TRAINING_DEFAULTS.items() if not (is_trl and name in _TRL_HAS_ITS_OWN)}
    reading.read_defaults(parts.training or bare, "training", defaults)
    if parts.training and parts.training[-1].name != "TrainingArguments":
        reading.note("trainer.args_class", parts.training[-1].name, parts.training[-1])
    if trainer := parts.trainer:
        reading.note("loop", "trainer", trainer)
        reading.note("trainer.class", _trainer_class(trainer), trainer)
        if subclass := parts.trace.subclasses.get(trainer):
            methods = [name for name, member in subclass.members.items() if isinstance(member, Function)]
            reading.note("trainer.overrides", methods, trainer)
            if isinstance(loss := subclass.find("compute_loss"), Function):
                signature = loss.definition.args
                takes = bool(signature.kwarg) or "num_items_in_batch" in ast.unparse(signature)
                reading.settings.put("trainer.takes_num_items", takes, reading.origin(loss.node))
        reading.read_arguments(
            parts.trainers, lambda name: None if name in _READ_ELSEWHERE else f"trainer.{name}", _passed
        )
        reading.read_defaults(parts.trainers, "trainer", _TRAINER_DEFAULTS)
        _read_collator(reading, trainer)
        _read_metrics(reading, trainer.argument(None, "compute_metrics"))
        if trainer.args[4:]:
            reading.note("trainer.eval_dataset", _passed("", trainer.args[4]), trainer)
    elif backward := parts.named("backward"):
        reading.settings.put("loop", "manual", reading.origin(backward[-1].node))
        _read_loop(reading)
    _read_optimizer(reading)
    for call in parts.named("set_default_device", "set_default_tensor_type"):
        device = (
            call.args[0].name if call.args and isinstance(call.args[0], Symbol) else plain(call.argument(0, "device"))
        )
        reading.note(
            "environment.default_device", "cuda" if device is UNRESOLVED or "cuda" in str(device) else "cpu", call
        )
    if parts.models and shows_whole_model(reading):
        reading.note_absent("environment.default_device", "cpu", parts.models[-1])


def _trainer_class(trainer: Call) -> str:
    """Another library's Trainer, or one from the user's files, shares only its name with the one that has a stand-in."""
    is_namesake = trainer.name in ("Trainer", "Seq2SeqTrainer", "SFTTrainer")
    return trainer.path if is_namesake and not trainer.path.startswith(("transformers.", "trl.")) else trainer.name


def _read_loop(reading: Reading) -> None:
    parts = reading.parts
    reading.read_arguments(parts.loaders[:1], _LOADER_KEYS.get)
    sizes = [plain(loader.argument(1, "batch_size")) for loader in parts.loaders]
    if any(size != sizes[0] for size in sizes):
        reading.note(_LOADER_KEYS["batch_size"], UNRESOLVED, parts.loaders[0])
    elif sizes and parts.loaders[0].args[1:]:
        reading.note(_LOADER_KEYS["batch_size"], sizes[0], parts.loaders[0])
    mixed = [
        call for call in parts.named("Accelerator") if plain(call.argument(None, "mixed_precision") or _NO) != "no"
    ]
    for call in [*parts.named("autocast"), *mixed][:1]:
        for key in ("training.fp16", "training.bf16"):
            reading.note(key, UNRESOLVED, call)


def _read_metrics(reading: Reading, function: Value | None) -> None:
    """The names that compute_metrics returns, if it writes them all out."""
    if not isinstance(function, Function):
        return
    body = function.definition.body
    results = (
        [body]
        if isinstance(body, ast.expr)
        else [n.value for n in ast.walk(function.definition) if isinstance(n, ast.Return)]
    )
    keys = [key for result in results for key in (result.keys if isinstance(result, ast.Dict) else [None])]
    names = [key.value for key in keys if isinstance(key, ast.Constant) and isinstance(key.value, str)]
    if names and len(names) == len(keys):
        reading.settings.put("trainer.metrics", names, reading.origin(function.node))


def keys_read_by(code: Value) -> list[str]:
    """The columns that a collator or a transform asks its rows for."""
    node = code.of.node if isinstance(code, Instance) and code.of else code.node
    keys = [(each.slice, each.ctx) for each in ast.walk(node) if isinstance(each, ast.Subscript)] if node else []
    texts = [
        (key.value, context) for key, context in keys if isinstance(key, ast.Constant) and isinstance(key.value, str)
    ]
    made = {text for text, context in texts if isinstance(context, ast.Store)}
    return list(dict.fromkeys(text for text, _ in texts if text not in made and text not in _MODEL_INPUTS))


def _passed(name: str, value: Value) -> Any:
    """A plain value as it is; for an object, only whether one is passed."""
    data = plain(value)
    if any(plain(option) is None for option in options(value)):
        return False if data is None else UNRESOLVED
    if name in ("max_seq_length", "packing", "dataset_text_field", "dataset_num_proc"):
        return data
    return data if isinstance(data, str | int | float) else True


def _read_collator(reading: Reading, trainer: Call) -> None:
    collator = trainer.argument(2, "data_collator")
    if collator is None or plain(collator) is None:
        reading.read_defaults([trainer], "trainer.collator", {"class": "none"})
    elif isinstance(collator, Call) and collator.name.startswith(("DataCollator", "DefaultDataCollator")):
        reading.note("trainer.collator.class", collator.name, collator)
        reading.read_arguments(
            [collator], lambda name: None if name in ("tokenizer", "model") else f"trainer.collator.{name}"
        )
        if collator.name == "DataCollatorForLanguageModeling" and collator.args[1:]:
            reading.note("trainer.collator.mlm", plain(collator.args[1]), collator)
        elif collator.name == "DataCollatorForLanguageModeling" and collator.path.startswith("transformers"):
            reading.read_defaults([collator], "trainer.collator", {"mlm": True})
    elif isinstance(collator, Symbol) and collator.name.endswith("default_data_collator"):
        reading.note("trainer.collator.class", "DefaultDataCollator", trainer)
    elif isinstance(collator, Function | Instance):
        reading.note("trainer.collator.class", "custom", trainer)
        reading.note("trainer.collator.reads", keys_read_by(collator), trainer)


def _read_optimizer(reading: Reading) -> None:
    parts = reading.parts
    pair = parts.passed(None, "optimizers")
    if parts.trainer:
        built = (
            [call for call in options(pair.items[0]) if isinstance(call, Call)]
            if isinstance(pair, Items) and pair.items
            else []
        )
    else:
        built = parts.optimizers
    if built:
        reading.note("optimizer.class", built[-1].name, built[-1])
        reading.read_arguments(built, lambda name: f"optimizer.{name}" if name in ("lr", "fused") else None)
