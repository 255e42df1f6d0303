"""Follows where the run is, to name what each allocation is for and to find the one that a log reports."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import torch
from torch.optim.optimizer import register_optimizer_step_post_hook, register_optimizer_step_pre_hook

from ftlog_probe.device.meta.allocator import segment_for
from ftlog_probe.device.meta.ledger import COLLECTED, Ledger


class Phases:
    """`logged` is the least and the most that the request can have been, the memory in use, its tolerance, and the GPU."""

    def __init__(self, ledger: Ledger, logged: Sequence[float] | None) -> None:
        self.phase, self.samples = "training", 0
        self.nearest: dict[str, dict[str, Any]] = {}
        self._places: defaultdict[str, set[str]] = defaultdict(set)
        self._ledger, self._logged = ledger, logged
        self._vocabulary, self._weight_sizes = None, set[int]()
        self._layer, self._step = "", 1
        ledger.use_of, ledger.power_of = self._use_of, self._power_of
        register_optimizer_step_pre_hook(lambda *_: self._enter("optimizer"))
        register_optimizer_step_post_hook(lambda *_: self._enter("training"))
        if logged:
            ledger.on_request = self._compare

    def follow(self, model: Any) -> None:
        self._vocabulary = getattr(getattr(model, "config", None), "vocab_size", self._vocabulary)
        for weight in model.parameters():
            self._weight_sizes.add(weight.numel())
            if weight.requires_grad:
                weight.register_post_accumulate_grad_hook(self._name_gradient)
        for name, part in model.named_modules():
            if hasattr(part, "in_features") and hasattr(part, "out_features"):  # a quantized weight is unpacked to this
                self._weight_sizes.add(part.in_features * part.out_features)
            if self._logged and re.search(r"\.\d+$|head$|embed\w*$", name):
                part.register_forward_pre_hook(lambda *_, name=name: setattr(self, "_layer", name))

    def _power_of(self, tensor: Any) -> int:
        """A weight's gradient or copy keeps its size in a shorter batch, and attention's scores are a square."""
        if tensor.dim() <= 2 and tensor.numel() in self._weight_sizes:
            return 0
        return 2 if tensor.dim() > 2 and tensor.shape[-1] == tensor.shape[-2] not in self._weight_sizes else 1

    def _name_gradient(self, weight: Any) -> None:
        if weight.grad is not None:  # ZeRO takes it away at once
            self._ledger.relabel(weight.grad, "gradients")

    def _enter(self, phase: str) -> None:
        self._step += self.phase == "optimizer" and phase == "training"
        self.phase = phase

    def _use_of(self, tensor: Any) -> str:
        if self.phase in ("optimizer", "collecting"):
            return "optimizer" if self.phase == "optimizer" else COLLECTED
        return "logits" if tensor.dim() > 1 and tensor.shape[-1] == self._vocabulary else "activations"

    def _compare(self, size: int, operation: str) -> None:
        assert self._logged
        least, most, in_use, tolerance, capacity = self._logged
        if not (least <= size <= most or least <= segment_for(size) <= most):
            return
        best, live = self.nearest.get(self.phase), self._ledger.live
        is_matched = best and abs(best["allocated"] - in_use) <= tolerance
        if self._ledger.peak > (in_use + size if is_matched else capacity) + tolerance:
            return  # the real run had died before it got here
        if abs(live - in_use) <= tolerance:
            self._places[self.phase].add(self._place().partition(", at step")[0])
        if best is None or abs(live - in_use) < abs(best["allocated"] - in_use):
            self.nearest[self.phase] = {
                "requested": size,
                "allocated": live,
                "operation": operation,
                "place": self._place(),
            }
        self.nearest[self.phase]["matching_places"] = len(self._places[self.phase])

    def _place(self) -> str:
        if self.phase in ("evaluation", "collecting"):
            return f"at evaluation sample {self.samples:,}"
        if self.phase == "optimizer":
            return f"in the optimizer, at step {self._step}"
        if torch._C._current_graph_task_id() >= 0:
            return f"in the backward pass of step {self._step}"
        return f"{'after' if self._layer.endswith('head') else 'in'} {self._layer or 'the model'}, at step {self._step}"
