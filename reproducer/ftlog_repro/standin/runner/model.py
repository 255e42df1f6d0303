"""The model with random weights, put through what the case does to it."""

import copy
import re
from pathlib import Path
from typing import Any

import peft
import torch
import transformers

from ftlog_repro.standin.runner.machine import DTYPES, Machine
from ftlog_repro.standin.runner.spec import Spec, remark, section, task_of

_AUTO_CLASSES = {
    "causal-lm": "AutoModelForCausalLM",
    "masked-lm": "AutoModelForMaskedLM",
    "sequence-classification": "AutoModelForSequenceClassification",
    "token-classification": "AutoModelForTokenClassification",
    "question-answering": "AutoModelForQuestionAnswering",
    "seq2seq": "AutoModelForSeq2SeqLM",
}
_LORA_KEYS = (
    "r", "lora_alpha", "lora_dropout", "target_modules", "modules_to_save", "bias", "task_type", "fan_in_fan_out",
    "inference_mode", "use_rslora", "use_dora", "exclude_modules",
)  # fmt: skip


def build_model(spec: Spec, config: Any, tokenizer: Any, machine: Machine, scratch: Path) -> Any:
    model = machine.load(getattr(transformers, _AUTO_CLASSES[task_of(spec)]), config, scratch)
    if cast := spec.get("model.cast"):
        model = getattr(model, {"float16": "half", "bfloat16": "bfloat16"}.get(cast, "float"))()
    if spec.faults.get("model.head_dtype") in DTYPES:
        [*model.children()][-1].to(DTYPES[spec.faults["model.head_dtype"]])
    _set_token_ids(spec, model, tokenizer)
    saved_adapter = _saved_adapter(spec, model, scratch) if spec.faults.get("model.adapter_extra_rows") else None
    resize = spec.get("model.resize_token_embeddings")
    if resize and resize != "before-adding":
        rows = len(tokenizer) + spec.faults.get("model.adapter_extra_rows", 0) if resize is True else resize
        model.resize_token_embeddings(rows, **({"mean_resizing": False} if spec.controls.full_size else {}))
    by_hand = spec.get("loop") == "manual" and spec.get("training.gradient_checkpointing")
    if spec.get("model.prepare_for_kbit"):
        # The helper switches checkpointing on, unless the case is known to run without it.
        wanted = spec.get("model.kbit_checkpointing", spec.get("training.gradient_checkpointing") is not False)
        model = peft.prepare_model_for_kbit_training(model, wanted, checkpointing_options(spec))
    if spec.get("model.gradient_checkpointing") or by_hand:
        model.gradient_checkpointing_enable(checkpointing_options(spec))
    if spec.get("model.enable_input_require_grads"):
        model.enable_input_require_grads()
    _freeze(spec, model, after_lora=False)
    if saved_adapter:
        return peft.PeftModel.from_pretrained(model, saved_adapter, is_trainable=True)
    if (lora := lora_config(spec)) and not spec.get("trainer.peft_config"):
        wrapped = peft.get_peft_model(model, lora)
        model = model if spec.get("lora.attached") == "unwrapped" else wrapped
    _freeze(spec, model, after_lora=True)
    return model


def lora_config(spec: Spec) -> Any:
    if not section(spec, "lora") or spec.get("lora.attached") is False:
        return None
    values = section(spec, "lora", _LORA_KEYS)
    if "lora.target_modules" in spec.unresolved:
        values["target_modules"] = "all-linear"
    return peft.LoraConfig(**values)


def checkpointing_options(spec: Spec) -> dict[str, bool] | None:
    options = spec.get("training.gradient_checkpointing_kwargs")
    is_stated = isinstance(options, dict) and "use_reentrant" in options
    return {"use_reentrant": bool(options and options["use_reentrant"])} if is_stated else None


def _set_token_ids(spec: Spec, model: Any, tokenizer: Any) -> None:
    for name, value in section(spec, "model.config").items():
        if name.endswith("_token_id") and value in ("eos", "pad", "bos", "unk"):
            setattr(model.config, name, getattr(tokenizer, f"{value}_token_id"))
    # A case that says nothing of the config's pad token is taken to have a sound one.
    if "model.config.pad_token_id" not in spec and getattr(model.config, "pad_token_id", None) is None:
        model.config.pad_token_id = tokenizer.eos_token_id if tokenizer.pad_token is None else tokenizer.pad_token_id


def _saved_adapter(spec: Spec, model: Any, scratch: Path) -> Path:
    """An adapter from an earlier run that had added tokens."""
    earlier = copy.deepcopy(model)
    earlier.resize_token_embeddings(model.config.vocab_size + spec.faults["model.adapter_extra_rows"])
    adapted = peft.get_peft_model(earlier, peft.LoraConfig(target_modules="all-linear"))
    adapted.save_pretrained(scratch / "adapter", save_embedding_layers=True)
    return scratch / "adapter"


def _freeze(spec: Spec, model: Any, after_lora: bool) -> None:
    for step in spec.get("model.freezing", ()):
        if step.get("after_lora", False) != after_lora:
            continue
        if "prefixes" in step:
            # The shrunken model lacks the later layers, so any layer number stands for every one.
            prefixes = tuple(_without_numbers(spec, prefix) for prefix in step["prefixes"])
            for name, weight in model.named_parameters():
                weight.requires_grad = _without_numbers(spec, name).startswith(prefixes) and weight.is_floating_point()
            if not any(weight.requires_grad for weight in model.parameters()):
                roots = ", ".join(f"{name}." for name, _ in model.named_children())
                remark(f"No weight's name starts with {' or '.join(step['prefixes'])}; they start with {roots}")
            continue
        for weight in _part(model, step.get("part", "")).parameters():
            weight.requires_grad = bool(step.get("trainable")) and weight.is_floating_point()


def _without_numbers(spec: Spec, name: str) -> str:
    return name if spec.controls.full_size else re.sub(r"\.\d+(?=\.|$)", ".0", name)


def _part(module: Any, path: str) -> Any:
    for name in filter(None, path.split(".")):
        if isinstance(module, torch.nn.ModuleList):
            module = module[max(-len(module), min(int(name), len(module) - 1))]
        else:
            module = module.get_submodule(name)
    return module
