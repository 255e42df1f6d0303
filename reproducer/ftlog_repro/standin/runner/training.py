"""Builds the run, trains it for two steps, and says whether anything was learnt."""

import inspect
import math
from pathlib import Path
from typing import Any

import torch
import transformers

from ftlog_repro.standin.runner.arguments import build_arguments
from ftlog_repro.standin.runner.collator import build_collator
from ftlog_repro.standin.runner.config import full_config, shrunk_config
from ftlog_repro.standin.runner.data import LABEL_COLUMNS, build_dataset, full_size_dataset, position_rows
from ftlog_repro.standin.runner.loop import own_optimizer, train_by_hand
from ftlog_repro.standin.runner.machine import Machine
from ftlog_repro.standin.runner.model import build_model, lora_config
from ftlog_repro.standin.runner.own_code import own_metrics, reduce_logits, vary_forward, with_own_loss
from ftlog_repro.standin.runner.spec import STEPS, Spec, remark, unknown_keywords
from ftlog_repro.standin.runner.tokenizer import build_tokenizer

# Settings of the trainer section that describe it, and are not passed to it.
_NO_KEYWORDS = (
    "class",
    "args_class",
    "overrides",
    "metrics",
    "own_arguments",
    "takes_num_items",
    "tool",
    "not_modelled",
)


def run(machine: Machine, scratch: Path) -> dict[str, Any]:
    """Whatever the libraries raise is left to propagate: that is the experiment's result."""
    spec = machine.spec
    transformers.set_seed(0)
    config = full_config(spec) if spec.controls.full_size else shrunk_config(full_config(spec))
    tokenizer = build_tokenizer(spec, config)
    with machine.running():
        with machine.building():
            model = build_model(spec, config, tokenizer, machine, scratch)
        if spec.faults.get("model.varying_forward"):
            vary_forward(model)
        result = _train(spec, model, tokenizer, machine, scratch)
    return result | {"position_rows": position_rows(model)} | machine.measurements()


def _train(spec: Spec, model: Any, tokenizer: Any, machine: Machine, scratch: Path) -> dict[str, Any]:
    dataset = build_dataset(spec, tokenizer, model)
    collator = build_collator(spec, tokenizer, machine.device)
    trainer_class, arguments_class = _classes(spec)
    arguments = build_arguments(spec, arguments_class, machine, scratch)
    trainer = None
    if spec.get("loop") != "manual":
        trainer = _trainer(spec, trainer_class, model, arguments, collator, dataset, tokenizer)
        machine.adapt(trainer)
        model = trainer.model
        _remark_on_columns(spec, trainer)
    machine.enter("training", model)
    trainable = [weight for weight in model.parameters() if weight.requires_grad]
    before = [] if spec.controls.full_size else [weight.detach().cpu().clone() for weight in trainable]
    if trainer:
        trainer.train()
        losses = [entry["loss"] for entry in trainer.state.log_history if "loss" in entry]
    else:
        losses = train_by_hand(spec, model, arguments, dataset, collator, machine.device)
    if spec.controls.full_size:
        training = machine.leave()
        evaluations = [_evaluate(spec, trainer, machine, count) for count in spec.controls.eval_examples if trainer]
        return {"learnt": len(losses) == STEPS, "steps": len(losses), "training": training, "evaluations": evaluations}
    after = [weight.detach().cpu() for weight in model.parameters() if weight.requires_grad]
    moved = any(not torch.equal(old, new) for old, new in zip(before, after, strict=False))
    is_sound = len(losses) == STEPS and all(math.isfinite(loss) and loss != 0 for loss in losses)
    return {"learnt": is_sound and moved, "steps": len(losses), "losses": losses}


def _evaluate(spec: Spec, trainer: Any, machine: Machine, count: int) -> dict[str, Any]:
    machine.enter("evaluation", trainer.model)
    transformers.Trainer.evaluate(trainer, full_size_dataset(spec, count, trainer.model.config))
    return machine.leave()


def _remark_on_columns(spec: Spec, trainer: Any) -> None:
    if trainer.args.remove_unused_columns and spec.get("trainer.class") != "SFTTrainer":
        model = getattr(trainer.model, "get_base_model", lambda: trainer.model)()
        taken = (*inspect.signature(model.forward).parameters, *LABEL_COLUMNS)
        if dropped := [name for name in spec.get("data.columns", ()) if name not in taken]:
            remark(f"The Trainer drops {', '.join(dropped)} from the rows, since the model takes no such argument.")


def _classes(spec: Spec) -> tuple[Any, Any]:
    if spec.get("trainer.class") == "SFTTrainer":
        import trl

        return trl.SFTTrainer, trl.SFTConfig
    is_seq2seq = spec.get("trainer.class") == "Seq2SeqTrainer"
    has_own_arguments = is_seq2seq or spec.get("trainer.args_class") == "Seq2SeqTrainingArguments"
    return (
        transformers.Seq2SeqTrainer if is_seq2seq else transformers.Trainer,
        transformers.Seq2SeqTrainingArguments if has_own_arguments else transformers.TrainingArguments,
    )


def _trainer(spec: Spec, kind: Any, model: Any, arguments: Any, collator: Any, dataset: Any, tokenizer: Any) -> Any:
    known = inspect.signature(kind.__init__).parameters
    options = {"model": model, "args": arguments, "data_collator": collator, "train_dataset": dataset}
    options["compute_metrics"] = own_metrics(spec)
    if spec.get("trainer.eval_dataset", True):
        options["eval_dataset"] = dataset
    options |= reduce_logits(spec)
    if "optimizer.class" in spec:
        options["optimizers"] = (own_optimizer(spec, model, arguments), None)
    is_sft = "peft_config" in known
    if is_sft or spec.get("trainer.processing_class") or spec.get("trainer.tokenizer"):
        options["processing_class" if "processing_class" in known else "tokenizer"] = tokenizer
    if is_sft and spec.get("trainer.peft_config"):
        options["peft_config"] = lora_config(spec)
    if is_sft and spec.get("trainer.formatting_func"):
        options["formatting_func"] = lambda row: " ".join(map(str, row.values()))
    if is_sft and spec.controls.full_size:
        import datasets

        arguments.dataset_kwargs = {"skip_prepare_dataset": True}
        options |= {"train_dataset": datasets.Dataset.from_list(dataset), "eval_dataset": None}
    refused = unknown_keywords(spec, "trainer", [*known, *_NO_KEYWORDS])
    options |= {name: tokenizer if name == "tokenizer" else None for name in refused if "." not in name}
    if "tokenizer" in refused:
        options.pop("processing_class", None)
    return with_own_loss(spec, kind)(**options)
