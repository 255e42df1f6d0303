"""Emits each setting as soon as the job builds the object that holds it, and again when that object is used."""

import dataclasses
import sys
import weakref
from typing import Any

from ftlog_probe.adapters.torch.training import emit_gpu
from ftlog_probe.adapters.transformers import adapter
from ftlog_probe.core.calls import Watching, watch
from ftlog_probe.core.config import OBSERVE, Mode
from ftlog_probe.core.events import Values
from ftlog_probe.core.frames import WRITTEN_BY_UNSLOTH, is_library, users_line
from ftlog_probe.observe import model as models
from ftlog_probe.observe.state import emit_settings, plain, run, used_parts
from ftlog_probe.record import batches, feeding

# Emitted even where they have their default.
_ALWAYS = (
    "per_device_train_batch_size", "per_device_eval_batch_size", "gradient_accumulation_steps", "learning_rate",
    "num_train_epochs", "max_steps", "bf16", "fp16", "optim", "gradient_checkpointing", "eval_strategy", "save_strategy",
    "remove_unused_columns", "max_length",
)  # fmt: skip
_STRUCTURED = ("fsdp", "deepspeed", "gradient_checkpointing_kwargs")
_QUANTIZATION = ("load_in_4bit", "load_in_8bit")
_FOUR_BITS = ("bnb_4bit_use_double_quant", "bnb_4bit_compute_dtype", "bnb_4bit_quant_type")


@adapter.patch("transformers.training_args", OBSERVE)
def _watch_arguments(module: Any) -> None:
    @watch(module.TrainingArguments, "__post_init__")
    def check(arguments: Any) -> Watching:
        if "arguments" not in used_parts:  # libraries make throwaway arguments too
            _emit_arguments(arguments)
        yield


@adapter.patch("transformers.trainer", OBSERVE)
def _watch_trainer(module: Any) -> None:
    @watch(module.Trainer, "__init__")
    def build(trainer: Any, model: Any = None, args: Any = None, *_: Any, **__: Any) -> Watching:
        emit_settings("trainer", _kind_of(trainer))
        if args:
            _emit_arguments(args, is_used=True)
        yield

    @watch(module.Trainer, "train")
    def train(trainer: Any, *_: Any, **__: Any) -> Watching:
        _emit_arguments(trainer.args, is_used=True)
        collator = type(trainer.data_collator)
        parts = {
            "trainer.compute_metrics": trainer.compute_metrics is not None,
            "trainer.collator.class": collator.__name__ if collator.__module__.startswith("transformers.") else None,
        }
        emit_settings("trainer", _kind_of(trainer) | parts, is_used=True)
        processor = vars(trainer).get("processing_class") or vars(trainer).get("tokenizer")
        if hasattr(tokenizer := getattr(processor, "tokenizer", processor), "eos_token_id"):
            run.tokenizers.append(weakref.ref(tokenizer))
        if trainer.model is not None and (model := models.inside(trainer.model)) is not None:
            run.models.append(weakref.ref(model))
            models.describe(model)
        emit_gpu(sys.modules["torch"])
        yield


@adapter.patch("transformers.modeling_utils", OBSERVE)
def _watch_loading(module: Any) -> None:
    @watch(module.PreTrainedModel, "from_pretrained")
    def load(kind: Any, pretrained_model_name_or_path: Any, *_: Any, **options: Any) -> Watching:
        name, place = str(pretrained_model_name_or_path), users_line()
        # Before the call too, since loading is where many jobs run out of memory.
        asked = _loading(name, options, None) | {"seen.model_class": kind.__name__}
        emit_settings("model", asked)
        model = yield
        if isinstance(model, module.PreTrainedModel):
            models.loaded[model] = _loading(name, options, model.config) | models.shapes(model.config), place
            emit_settings("model", asked | models.loaded[model][0])


@adapter.patch("transformers.modeling_utils", Mode.RECORD)
def _follow_batches(module: Any) -> None:
    feeding.model_classes.append(module.PreTrainedModel)


def _kind_of(trainer: Any) -> Values:
    return {"loop": "trainer", "trainer.class": models.library_class(trainer).__name__.removeprefix(WRITTEN_BY_UNSLOTH)}


def _emit_arguments(arguments: Any, is_used: bool = False) -> None:
    values: Values = {"trainer.own_arguments": not is_library(type(arguments).__module__) or None}
    for field in (each for each in dataclasses.fields(arguments) if each.init and not each.name.endswith("token")):
        value = plain(getattr(arguments, field.name, None))
        is_stated = isinstance(value, str | int | float) and (field.name in _ALWAYS or value != plain(field.default))
        if is_stated or (field.name in _STRUCTURED and value):
            values[f"training.{field.name}"] = value
    emit_settings("arguments", values, is_used)
    batches.make_room(arguments.gradient_accumulation_steps)


def _word(value: Any) -> Any:
    return value if isinstance(value, bool | None) else str(value).removeprefix("torch.")


def _loading(name: str, options: dict[str, Any], config: Any) -> Values:
    """A call of `from_pretrained`, with the config of the model that it returned."""
    values: Values = {"model.name": name}
    if dtype := options.get("dtype") or options.get("torch_dtype"):
        values["model.dtype"] = _word(dtype)
    if attention := getattr(config, "_attn_implementation", None):
        values["model.attention"] = str(attention)
    if options.get("device_map") is not None:
        values["model.device_map"] = options["device_map"]
    quantization = getattr(config, "quantization_config", None) or options.get("quantization_config")
    if hasattr(quantization, "load_in_4bit"):
        keys = _QUANTIZATION + (_FOUR_BITS if getattr(quantization, "load_in_4bit", False) else ())
        values |= {f"quantization.{key}": _word(getattr(quantization, key)) for key in keys}
    return values
