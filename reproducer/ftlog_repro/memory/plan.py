"""From a case to a run at full size: what cannot be modelled, what must be assumed, and its releases' defaults."""

import re
from typing import Any

from ftlog.base.sizes import Size, parse_size
from ftlog.base.versions import is_older, series
from ftlog.run import models
from ftlog.run.keys import FAULTS
from ftlog.run.settings import Change, Origin, Settings
from ftlog_probe.device.meta.sharding.layout import NotModelledError, is_on
from ftlog_repro.memory.sharded import layout_of
from ftlog_repro.standin.facts import TRAINERS
from ftlog_repro.standin.script.source import is_quantized

EXPANDABLE = "environment.expandable_segments"
_USUAL_LENGTH, _USUAL_EVAL_EXAMPLES = 512, 500
_NOT_MODELLED = {
    "model.loader": "unsloth", "training.use_liger": "trl's use_liger",
    "training.torch_compile": "torch.compile", "training.activation_offloading": "activation offloading",
}  # fmt: skip
_MUST_BE_READ = ("training.deepspeed", "training.fsdp", "training.use_liger_kernel")
_THEIR_OPTIONS = {"training.fsdp": "training.fsdp_config", "training.use_liger_kernel": "training.liger_kernel_config"}
_LIGER_MODELS = ("llama", "mistral", "qwen2", "qwen3")
_OPTIMIZERS = re.compile(
    r"adamw_(torch(_fused)?|hf)|adafactor|sgd|adagrad|rmsprop\w*|(paged_)?(adamw|lion)_(bnb_)?(8|32)bit"
)
_KNOWN_VALUES = {
    "model.dtype": ("auto", "float32", "float16", "bfloat16"),
    "model.attention": ("eager", "sdpa", "flash_attention_2", "flash_attention_3"),
}
_OWN_OPTIMIZERS = (None, "AdamW", "Adam", "SGD", "Adagrad", "RMSprop")
_SDPA_SINCE = {
    "gpt2": "4.42",
    "bert": "4.41",
    "roberta": "4.45",
    "xlm-roberta": "4.45",
    "distilbert": "4.46",
    "opt": "4.46",
}
_SAVES_MUCH = (
    "model.dtype", "training.gradient_checkpointing", "training.optim", "training.fp16", "training.bf16",
    "trainer.peft_config",
)  # fmt: skip
_MOVES_THE_PEAK = (
    *_SAVES_MUCH, "model.attention", "lora.r", "lora.target_modules", "training.gradient_accumulation_steps",
    "training.per_device_eval_batch_size", "quantization.load_in_4bit", "quantization.load_in_8bit",
    "quantization.bnb_4bit_compute_dtype",
)  # fmt: skip


def obstacle(settings: Settings) -> str | None:
    """Why no number can be given. `settings` hold the model's facts."""
    for key, name in _NOT_MODELLED.items():
        if settings.get(key) or key in settings.unresolved:
            return f"{name} is not modelled"
    for key in (*_MUST_BE_READ, *(options for key, options in _THEIR_OPTIONS.items() if settings.get(key))):
        if key in settings.unresolved:
            return f"{key} could not be read"
    if options := settings.get("trainer.not_modelled"):
        return f"the effect of {', '.join(options)} is not modelled"
    if any(key.startswith("quantization.load_in_") for key in settings.unresolved):
        return "it could not be read whether the model is quantized"
    if settings.get("model.own_class"):
        return "the model is a class of your own"
    name = str(settings.get("model.name", ""))
    if re.search(r"(?i)gptq|awq|gguf|fp8|bnb-[48]bit", name):
        return "weights that are stored quantized are not modelled"
    if settings.get("trainer.class") not in TRAINERS:
        return f"{settings.get('trainer.class')} is not modelled"
    for key, known in _KNOWN_VALUES.items():
        if settings.get(key) not in (None, *known):
            return f"{key} is {settings.get(key)}, and only {', '.join(known)} are modelled"
    optimizer = settings.get("training.optim")
    if optimizer and not _OPTIMIZERS.fullmatch(str(optimizer)):
        return f"the optimizer {optimizer} is not modelled"
    if (own := settings.get("optimizer.class")) not in _OWN_OPTIMIZERS and "8bit" not in own:
        return f"the optimizer {own} is not modelled"
    if is_quantized(settings) and has_experts(settings):
        return "a quantized mixture of experts is not modelled"
    origin = settings.origin("model.name")
    is_named = bool(origin and origin != Origin("assumed"))  # and not just picked to stand for its family
    if not (settings.is_fact("model.config.vocab_size") or (is_named and models.find(name))):
        return "the model's sizes are unknown; pass --model with its folder, or its hub id and --download"
    try:
        layout_of(at_full_size(settings))
    except NotModelledError as error:
        return str(error)
    return liger_obstacle(settings) if settings.get("training.use_liger_kernel") else None


def liger_obstacle(settings: Settings) -> str | None:
    if settings.get("model.config.model_type") not in _LIGER_MODELS or settings.get("model.task") != "causal-lm":
        return f"Liger's kernels are modelled only for causal models of the types {', '.join(_LIGER_MODELS)}"
    if settings.get("trainer.class") == "SFTTrainer":
        return "Liger's kernels beside SFTTrainer's own loss are not modelled"
    options = settings.get("training.liger_kernel_config") or {}
    if not isinstance(options, dict) or options.get("cross_entropy"):
        return "this liger_kernel_config is not modelled"
    return None


def is_sharded(settings: Settings) -> bool:
    return bool(settings.get("training.deepspeed") or settings.get("training.fsdp"))


def gpu_bytes(settings: Settings) -> int | None:
    size = parse_size(str(settings.get("gpu.memory")))
    return size.bytes if size else None


def logged_sizes(settings: Settings) -> tuple[Size | None, Size | None]:
    """The request that failed, and the memory that was in use."""
    return parse_size(str(settings.get("failure.requested"))), parse_size(str(settings.get("failure.allocated")))


def has_experts(settings: Settings) -> bool:
    return any("experts" in key for key in settings.section("model.config"))


def is_checkpointed(settings: Settings) -> bool:
    keys = ("training.gradient_checkpointing", "training.activation_checkpointing", "model.gradient_checkpointing")
    by_default = (
        settings.get("trainer.args_class") == "SFTConfig" and keys[0] not in settings and _has_current_trl(settings)
    )
    return by_default or fsdp_checkpoints(settings) or any(map(settings.get, (*keys, "model.kbit_checkpointing")))


def fsdp_checkpoints(settings: Settings) -> bool:
    config = settings.get("training.fsdp_config") if settings.get("training.fsdp") else None
    names = ("activation_checkpointing", "fsdp_activation_checkpointing")
    return isinstance(config, dict) and any(is_on(config.get(name)) for name in names)


def row_length(settings: Settings) -> int:
    stated = settings.number("data.max_length") or settings.number("tokenizer.call.max_length")
    usual = 1024 if settings.get("trainer.class") == "SFTTrainer" else _USUAL_LENGTH
    length = stated or settings.number("data.longest_row") or usual
    return min(length, models.usable_positions(settings) or length)


def has_full_rows(settings: Settings) -> bool:
    """A length to truncate at is only a bound, unless rows are padded, packed or cut to it."""
    origin = settings.origin("data.max_length")
    return _is_filled(settings) or bool(origin and origin.kind in ("case", "given"))


def may_change_length(settings: Settings) -> bool:
    """A batch may be padded just to its own longest row. One that has a single row and padding is not."""
    if _is_filled(settings) or settings.get("data.padded") is False:
        return False
    is_single = settings.number("training.per_device_train_batch_size") == 1
    return not has_full_rows(settings) or bool(settings.get("data.padded") and not is_single)


def _is_filled(settings: Settings) -> bool:
    is_padded = settings.get("tokenizer.call.padding") == "max_length"
    return bool(is_padded or settings.get("training.packing") or "data.block_size" in settings)


def assumptions(settings: Settings) -> dict[str, Any]:
    """The values that move the peak and that the case does not give."""
    assumed = {
        key: settings.get(key) for key in ("model.name", "gpu.memory") if key in settings and not settings.is_fact(key)
    }
    if not settings.is_fact("data.max_length"):
        assumed["data.max_length"] = row_length(settings)
    if not settings.is_fact("training.per_device_train_batch_size"):
        assumed["training.per_device_train_batch_size"] = settings.get("training.per_device_train_batch_size", 8)
    assumed |= {key: "the library's default" for key in _MOVES_THE_PEAK if key in settings.unresolved}
    assumed |= {key: settings.get(key) for key in _MOVES_THE_PEAK if key in settings and not settings.is_fact(key)}
    if _dtype(settings, "4.0") != _dtype(settings, "5.0") and "environment.transformers" not in settings:
        assumed["model.dtype"] = _dtype(settings, _version(settings))
    if is_sharded(settings) and not settings.is_fact("gpu.count"):
        assumed["gpu.count"] = settings.get("gpu.count", 1)
    if "trainer.class" in settings and not settings.is_fact("trainer.class"):
        assumed["trainer.class"] = settings.get("trainer.class")
    if settings.get("trainer.class") == "SFTTrainer" and "environment.trl" not in settings:
        assumed["environment.trl"] = settings.get("installed.trl")
    return assumed


def unknown_savings(settings: Settings) -> list[str]:
    """What could not be read, and may make the run far smaller than its simulation."""
    unread = [key for key in _SAVES_MUCH if key in settings.unresolved]
    return [*settings.get("model.unread", ()), *unread]


def unseen_in_the_peak(settings: Settings) -> list[str]:
    """The values that move the peak, and that the real run need not have had."""
    return [key for key in _MOVES_THE_PEAK if key in settings and settings[key].origin.may_differ]


def at_full_size(settings: Settings) -> Settings:
    """With the defaults of the case's releases spelled out. Faults of other kinds are not this run's business."""
    version, family = _version(settings), settings.get("model.config.model_type")
    own: dict[str, Any] = {"data.max_length": row_length(settings), "data.eval_examples": eval_examples(settings)}
    own |= {"model.dtype": _dtype(settings, version), "environment.transformers": version}
    defaults: dict[str, Any] = {"training.gradient_checkpointing_kwargs": {"use_reentrant": is_older(version, "5.0")}}
    if is_sharded(settings):
        defaults["environment.accelerate"] = settings.get("installed.accelerate")
    if fsdp_checkpoints(settings):
        own["training.gradient_checkpointing"] = True
    if settings.section("lora") and is_checkpointed(settings):
        own["model.enable_input_require_grads"] = True
    if uses_flash_attn(settings):
        own["data.padded"] = False  # flash-attn takes the rows' lengths instead of a mask
    if is_older(version, _SDPA_SINCE.get(family, "4.36")):
        defaults["model.attention"] = "eager"
    elif family in models.CAPS_SCORES:
        defaults["model.attention"] = "eager" if models.defaults_to_eager(settings, version) else "sdpa"
    removed = [*FAULTS, "model.config.pad_token_id"]
    if "8bit" in (optimizer := settings.get("optimizer.class", "")):
        own["training.optim"] = "paged_adamw_8bit" if "Paged" in optimizer else "adamw_bnb_8bit"
        removed.append("optimizer.class")
    elif settings.get("training.optim", "adamw_hf") == "adamw_hf":
        is_fused = not is_older(version, "4.55") and not is_older(settings.get("environment.torch"), "2.8")
        own["training.optim"] = "adamw_torch_fused" if is_fused and settings.get("loop") != "manual" else "adamw_torch"
    if settings.get("trainer.class") == "SFTTrainer" and not _has_current_trl(settings):
        # Other releases leave the loss to the model, as the plain Trainer does.
        own |= {"trainer.class": "Trainer", "trainer.peft_config": False}
    own |= {key: value for key, value in defaults.items() if settings.get(key) is None}
    return settings.changed(Change(own, remove=tuple(removed)))


def uses_flash_attn(settings: Settings) -> bool:
    return str(settings.get("model.attention")).startswith("flash_attention")


def eval_examples(settings: Settings) -> int:
    schedules = (settings.get(f"training.{name}") for name in ("eval_strategy", "evaluation_strategy"))
    stated = settings.number("data.eval_examples")
    evaluates = stated or _died_collecting(settings) or any(each not in (None, "no") for each in schedules)
    if settings.get("loop") == "manual" or not evaluates:
        return 0
    return stated or max(_USUAL_EVAL_EXAMPLES, samples_in_request(settings))


def samples_in_request(settings: Settings) -> int:
    """The most samples whose logits the logged request can hold."""
    requested, _ = logged_sizes(settings)
    if not requested or not _died_collecting(settings):
        return 0
    width = settings.number("model.config.vocab_size") or 1
    is_half = not (settings.get("training.fp16") or settings.get("training.bf16"))  # autocast hands back float32
    return requested.bytes // (row_length(settings) * width * (2 if is_half else 4)) + 1


def _died_collecting(settings: Settings) -> bool:
    """Whether the case's failure can only have come while evaluation collected its predictions."""
    return bool(settings.get("experiment.phases") == ["collecting"])


def logged_request(settings: Settings) -> list[float] | None:
    """In the form that the simulator's `Phases` takes."""
    requested, allocated = logged_sizes(settings)
    if not (requested and allocated):
        return None
    bounds = [requested.bytes - requested.slack, requested.bytes + requested.slack]
    return [*bounds, allocated.bytes, tolerance(allocated.bytes), gpu_bytes(settings) or 1 << 60]


def tolerance(in_use: int) -> float:
    """How near the simulated memory in use must come: the simulator's usual error, or the allocator's rounding."""
    return max(0.02 * in_use, 64 << 20)


def _version(settings: Settings) -> str:
    """The case's release of transformers, or else one that takes the script's arguments."""
    is_old = any(
        key in settings
        for key in ("training.evaluation_strategy", "model.call.load_in_8bit", "model.call.load_in_4bit")
    )
    old = "4.48" if "training.evaluation_strategy" in settings else "4.57"
    return str(settings.get("environment.transformers") or (old if is_old else settings.get("installed.transformers")))


def _has_current_trl(settings: Settings) -> bool:
    return series(settings.get("environment.trl")) in (None, series(settings.get("installed.trl")))


def _dtype(settings: Settings, version: str) -> str:
    stated = settings.get("model.dtype")
    if stated in ("float32", "float16", "bfloat16"):
        return str(stated)
    if stated != "auto" and is_older(version, "5.0"):
        return "float16" if is_quantized(settings) else "float32"
    return str(settings.get("model.config.dtype") or settings.get("model.config.torch_dtype") or "float32")
