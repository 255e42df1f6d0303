"""Stand-ins for what scripts add themselves: a loss, a metric, a layer's own logic."""

from collections.abc import Callable
from itertools import count
from typing import Any

import torch

from ftlog_repro.standin.runner.spec import Spec


def with_own_loss(spec: Spec, base: Any) -> Any:
    """The Trainer class, with a compute_loss like the script's."""
    style = spec.faults.get("trainer.own_loss")
    carried: list[Any] = []

    def compute_loss(trainer: Any, model: Any, inputs: Any, return_outputs: bool = False) -> Any:
        outputs = model(**inputs)
        probabilities = outputs.logits.float().softmax(-1)
        if style == "in-place":
            probabilities += 1e-8
        penalty = probabilities.square().mean() + sum(carried)
        carried[:] = [penalty if style == "keeps-graph" else penalty.detach()]
        return (outputs.loss + penalty, outputs) if return_outputs else outputs.loss + penalty

    def current(trainer: Any, model: Any, inputs: Any, return_outputs: bool = False, **_: Any) -> Any:
        return compute_loss(trainer, model, inputs, return_outputs)

    if spec.get("trainer.takes_num_items") is False and "trainer.takes_num_items" in spec.controls.keywords:
        return type("OwnTrainer", (base,), {"compute_loss": compute_loss})
    return type("OwnTrainer", (base,), {"compute_loss": current}) if style else base


def own_metrics(spec: Spec) -> Callable[..., dict[str, float]] | None:
    if not spec.get("trainer.compute_metrics", bool(spec.get("training.metric_for_best_model"))):
        return None
    wanted = str(spec.get("training.metric_for_best_model") or "accuracy").removeprefix("eval_")
    return lambda *_, **__: dict.fromkeys(spec.get("trainer.metrics", [wanted]), 0.5)


def reduce_logits(spec: Spec) -> dict[str, Any]:
    """The very line that the report prints. It comes from a built-in rule, never from a case."""
    return dict(eval(f"dict({spec.controls.reduce_logits}\n)")) if spec.controls.reduce_logits else {}


def vary_forward(model: Any) -> None:
    """Makes a layer take another path when it is run again, as code with a cache or a counter does."""
    layers = next(module for module in model.modules() if isinstance(module, torch.nn.ModuleList))
    calls = count()

    def vary(module: Any, inputs: tuple[Any, ...]) -> tuple[Any, ...]:
        return (inputs[0].tanh(), *inputs[1:]) if next(calls) % 2 else inputs

    next(module for module in layers[0].modules() if "Norm" in type(module).__name__).register_forward_pre_hook(vary)
