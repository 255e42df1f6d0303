"""The script's two steps, under a Trainer or in a hand-written loop, and the check that it learnt from them."""

from collections.abc import Iterator
from typing import Any

from ftlog.base.versions import is_older
from ftlog.diagnosis.rules.library import built_in
from ftlog_repro.standin.script.model import checkpointing_options, has_lora
from ftlog_repro.standin.script.rows import has_collator
from ftlog_repro.standin.script.source import STEPS, Code, Plan, call, is_quantized

NOTHING_LEARNT = 4  # the script's exit status
# Nothing here names a path, a hub, a reporter or code.
_SCHEDULES = (
    "eval_strategy", "evaluation_strategy", "save_strategy", "logging_steps", "eval_steps", "save_steps",
    "load_best_model_at_end", "metric_for_best_model", "greater_is_better",
)  # fmt: skip
_ARGUMENTS = (
    "remove_unused_columns", "label_names", "label_smoothing_factor", "fp16", "bf16", "fp16_full_eval", "bf16_full_eval",
    "gradient_checkpointing", "activation_checkpointing", "max_grad_norm", "dataloader_pin_memory",
    "eval_accumulation_steps", "prediction_loss_only", "batch_eval_metrics", "eval_do_concat_batches",
    "dataset_text_field", "max_length", "max_seq_length", "completion_only_loss", "assistant_only_loss", "loss_type",
)  # fmt: skip
_SPELLINGS = (
    ("eval_strategy", "evaluation_strategy"),
    ("max_length", "max_seq_length"),
    ("gradient_checkpointing", "activation_checkpointing"),
)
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
_REDUCES_LOGITS = "preprocess_logits_for_metrics"
_LEARNING_RATE = 1e-2  # large enough to move half-precision weights in two steps


def training_lines(plan: Plan) -> Iterator[str]:
    is_manual = plan.get("loop") == "manual"
    yield from _before_a_loop(plan) if is_manual else _trainer(plan)
    if not plan.is_full_size:
        yield f"weights = [weight for weight in {'' if is_manual else 'trainer.'}model.parameters() if weight.requires_grad]"
        yield "before = [weight.detach().clone() for weight in weights]"
    yield from _loop(plan) if is_manual else ["loss = trainer.train().training_loss"]
    if plan.is_full_size:
        yield from ["trainer.evaluate()"] if plan.get("data.eval_examples") else ()
        yield "print('The peak in bytes:', torch.cuda.max_memory_allocated(), sep='\\n')"
    else:
        yield "has_moved = not all(map(torch.equal, before, weights))"
        yield f"raise SystemExit(0 if has_moved and loss and math.isfinite(loss) else {NOTHING_LEARNT})  # or it learnt nothing"


def _workers(plan: Plan) -> int:
    """They matter only where CUDA is used in them."""
    uses_cuda = plan.get("data.on_device") or plan.get("environment.default_device") == "cuda"
    return int(bool(uses_cuda and plan.get("training.dataloader_num_workers")))


def _optimizer(plan: Plan) -> str:
    name = plan.get("optimizer.class")
    fused = {"fused": True} if plan.get("optimizer.fused") else {}
    head = f"optimizer = torch.optim.{name if name in ('SGD', 'Adam', 'Adagrad', 'RMSprop') else 'AdamW'}"
    return call(head, Code("model.parameters()"), keywords={"lr": _LEARNING_RATE} | fused)


def _before_a_loop(plan: Plan) -> Iterator[str]:
    yield "device = 'cuda' if torch.cuda.is_available() else 'cpu'"
    yield "model.train()" if is_quantized(plan.settings) else "model.to(device).train()"
    if plan.is_full_size and not plan.get("optimizer.class") and plan.get("training.optim") != "adamw_torch":
        yield call("arguments = TrainingArguments", Code("scratch.name"), keywords=plan.allowed("training", ("optim",)))
        yield "kind, options = Trainer.get_optimizer_cls_and_kwargs(arguments)"
        yield "optimizer = kind([weight for weight in model.parameters() if weight.requires_grad], **options)"
    else:
        yield _optimizer(plan)
    options: dict[str, Any] = {
        "shuffle": not plan.get("data.streaming"),
        "collate_fn": has_collator(plan) and Code("collator"),
    }
    options |= {"pin_memory": plan.get("training.dataloader_pin_memory"), "num_workers": _workers(plan)}
    options = {name: value for name, value in options.items() if value}
    yield call("loader = torch.utils.data.DataLoader", Code("dataset"), plan.batch_size(), keywords=options)


def _loop(plan: Plan) -> Iterator[str]:
    """Unlike the Trainer it keeps the model's outputs alive."""
    yield "for step, batch in enumerate(loader, 1):" if plan.accumulation > 1 else "for batch in loader:"
    if plan.get("data.moved_to_device") is not False:
        yield "    batch = {name: value.to(device) for name, value in batch.items()}"
    if plan.get("training.bf16") or plan.get("training.fp16"):
        yield f"    with torch.autocast(device, torch.{'bfloat16' if plan.get('training.bf16') else 'float16'}):"
        yield "        outputs = model(**batch)"
    else:
        yield "    outputs = model(**batch)"
    yield "    outputs.loss.backward()"
    if plan.accumulation > 1:
        yield f"    if step % {plan.accumulation} == 0:\n        optimizer.step()\n        optimizer.zero_grad()"
    else:
        yield "    optimizer.step()\n    optimizer.zero_grad()"
    yield "    loss = outputs.loss.item()\n    del outputs"


def _arguments(plan: Plan) -> Iterator[str]:
    known = plan.found.arguments
    schedules = {} if plan.is_full_size else plan.allowed("training", _SCHEDULES)
    values = plan.allowed("training", _ARGUMENTS) | schedules
    for names in _SPELLINGS:
        if given := [values.pop(name) for name in names if name in values]:
            values[next((name for name in names if name in known), names[0])] = next(filter(None, given), given[0])
    own: dict[str, Any] = {
        "max_steps": -1 if plan.get("data.streaming") and plan.get("training.max_steps") == -1 else STEPS
    }
    own |= {f"per_device_{phase}_batch_size": plan.batch_size(phase) for phase in ("train", "eval")}
    if plan.is_full_size:
        own |= {"gradient_accumulation_steps": plan.accumulation, "optim": plan.get("training.optim")}
        # Before 5.0 the Trainer left the key and value cache on.
        own |= {"remove_unused_columns": False, "use_cache": is_older(plan.get("environment.transformers"), "5.0")}
        own["dataset_kwargs"] = {"skip_prepare_dataset": True}
    else:
        own |= {"learning_rate": _LEARNING_RATE, "logging_nan_inf_filter": False, "disable_tqdm": True}
        own["dataloader_num_workers"] = _workers(plan) or None
        values = ({"bf16": False} if plan.is_sft else {}) | ({} if schedules else {"logging_steps": 1}) | values
    if not (schedules.get("load_best_model_at_end") or schedules.get("metric_for_best_model")):
        values.setdefault("save_strategy", "no")
    own |= {"gradient_checkpointing_kwargs": checkpointing_options(plan), "report_to": "none"}
    values = {name: value for name, value in (values | own).items() if name in known and value is not None}
    head = f"arguments = {plan.found.arguments_class}"
    yield call(head, Code("scratch.name"), keywords=values | plan.refused("training", known))
    if schedules:
        yield "# The library has checked the run's own intervals. Now all of them fall within two steps."
        yield f"arguments.logging_steps, arguments.eval_steps, arguments.save_steps = 1, {STEPS}, {STEPS}"


def _trainer(plan: Plan) -> Iterator[str]:
    yield from _arguments(plan)
    known = plan.found.parameters
    passed = {"train_dataset": "dataset", "data_collator": has_collator(plan) and "collator"}
    held_out = plan.get("data.eval_examples") and "held_out"
    passed["eval_dataset"] = held_out if plan.is_full_size else plan.get("trainer.eval_dataset", True) and "dataset"
    wanted = plan.get("training.metric_for_best_model")
    if plan.get("trainer.compute_metrics", bool(wanted)):
        names = plan.get("trainer.metrics", [str(wanted or "accuracy").removeprefix("eval_")])
        passed["compute_metrics"] = call("lambda *_, **__: dict.fromkeys", names, 0.5)
    if plan.get(key := f"trainer.{_REDUCES_LOGITS}"):
        # The very line that the report prints. It comes from a built-in rule, never from a case.
        code = next(fix.code for rule in built_in() for fix in rule.fixes if key in fix.change.set)
        passed[_REDUCES_LOGITS] = code.partition("=")[2]
    if "optimizer.class" in plan.settings:
        yield _optimizer(plan)
        passed["optimizers"] = "(optimizer, None)"
    refused = plan.refused("trainer", [*known, *_NO_KEYWORDS])
    if plan.is_sft or (
        not plan.is_full_size and (plan.get("trainer.processing_class") or plan.get("trainer.tokenizer"))
    ):
        passed["processing_class" if "processing_class" in known and "tokenizer" not in refused else "tokenizer"] = (
            "tokenizer"
        )
    if plan.is_sft:
        is_new = has_lora(plan) and not plan.get("model.adapter_extra_rows")
        passed["peft_config"] = plan.get("trainer.peft_config") and is_new and "lora"
        passed["formatting_func"] = (
            plan.get("trainer.formatting_func") and "lambda row: ' '.join(map(str, row.values()))"
        )
    yield from (subclass := [*_own_loss(plan)])
    keywords = refused | {name: Code(code) for name, code in passed.items() if code}
    head = f"trainer = {'OwnTrainer' if subclass else plan.found.trainer_class}"
    yield call(head, Code("model"), keywords={"args": Code("arguments")} | keywords)


def _own_loss(plan: Plan) -> Iterator[str]:
    style = plan.get("trainer.own_loss")
    is_old = plan.get("trainer.takes_num_items") is False and "trainer.takes_num_items" in plan.keywords
    if not (style or is_old):
        return
    yield f"class OwnTrainer({plan.found.trainer_class}):\n    penalty = 0"
    yield f"    def compute_loss(self, model, inputs, return_outputs=False{'' if is_old else ', **kwargs'}):"
    yield "        outputs = model(**inputs)\n        probabilities = outputs.logits.float().softmax(-1)"
    if style == "in-place":
        yield "        probabilities += 1e-8"
    yield "        loss = outputs.loss + self.penalty + probabilities.square().mean()"
    yield f"        self.penalty = probabilities.square().mean(){'' if style == 'keeps-graph' else '.detach()'}"
    yield "        return (loss, outputs) if return_outputs else loss"
