"""The case's training arguments, as far as they are safe and matter in two steps."""

import dataclasses
from pathlib import Path
from typing import Any

from ftlog_repro.standin.runner.machine import Machine
from ftlog_repro.standin.runner.model import checkpointing_options
from ftlog_repro.standin.runner.spec import STEPS, Spec, accumulation, batch_size, section, unknown_keywords

# Nothing here names a path, a hub, a reporter or code.
_PASSED_ARGUMENTS = (
    "eval_strategy", "evaluation_strategy", "save_strategy", "eval_steps", "save_steps", "load_best_model_at_end",
    "metric_for_best_model", "greater_is_better", "remove_unused_columns", "label_names", "label_smoothing_factor",
    "fp16", "bf16", "fp16_full_eval", "bf16_full_eval", "gradient_checkpointing", "activation_checkpointing",
    "max_grad_norm", "optim", "dataloader_pin_memory", "dataloader_num_workers", "eval_accumulation_steps",
    "prediction_loss_only", "batch_eval_metrics", "eval_do_concat_batches", "dataset_text_field", "max_length",
    "max_seq_length", "completion_only_loss", "assistant_only_loss", "loss_type",
)  # fmt: skip
_SPELLINGS = (
    ("eval_strategy", "evaluation_strategy"),
    ("max_length", "max_seq_length"),
    ("gradient_checkpointing", "activation_checkpointing"),
)
# Large enough to move half-precision weights in two steps.
_LEARNING_RATE = 1e-2


def build_arguments(spec: Spec, kind: Any, machine: Machine, scratch: Path) -> Any:
    known = {field.name for field in dataclasses.fields(kind) if field.init}
    values = section(spec, "training", _PASSED_ARGUMENTS)
    for names in _SPELLINGS:
        if given := [values.pop(name) for name in names if name in values]:
            values[next((name for name in names if name in known), names[0])] = next(filter(None, given), given[0])
    if spec.controls.full_size:
        values = {name: value for name, value in values.items() if not _schedules(name)}
        values["remove_unused_columns"] = False
    else:
        values.setdefault("bf16", False)  # TRL's default needs a card
    values = machine.arguments(values) | {
        "output_dir": str(scratch / "output"), "report_to": [], "disable_tqdm": True, "logging_nan_inf_filter": False,
        "logging_steps": spec.get("training.logging_steps") or 500, "learning_rate": _LEARNING_RATE,
        "per_device_train_batch_size": batch_size(spec), "per_device_eval_batch_size": batch_size(spec, "eval"),
        "gradient_accumulation_steps": accumulation(spec), "gradient_checkpointing_kwargs": checkpointing_options(spec),
        "max_steps": -1 if spec.get("data.streaming") and spec.get("training.max_steps") == -1 else STEPS,
    }  # fmt: skip
    values = {name: value for name, value in values.items() if name in known}
    arguments = kind(**values, **unknown_keywords(spec, "training", known))
    # The library has checked the case's own intervals. Now all of them fall within the run.
    arguments.logging_steps, arguments.eval_steps, arguments.save_steps = 1, STEPS, STEPS
    if not arguments.metric_for_best_model:
        arguments.save_strategy = type(arguments.save_strategy)("no")
    return arguments


def _schedules(name: str) -> bool:
    """A run at full size evaluates once, after training, and never saves."""
    return name.endswith(("_strategy", "best_model", "best_model_at_end"))
