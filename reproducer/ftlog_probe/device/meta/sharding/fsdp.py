"""FSDP 1 and 2: each unit's weights are gathered while it runs, and its gradients are reduced when it is done."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch

from ftlog_probe.device.meta.ledger import Ledger
from ftlog_probe.device.meta.sharding.engine import ADAM_MOMENTS, GATHERING, REDUCING, Engine, before_backward
from ftlog_probe.device.meta.sharding.layout import Fsdp, NotModelledError


@dataclass(eq=False)
class _Unit:
    weights: list[Any]
    reshards: bool
    shards: list[Any] = field(default_factory=list)  # those that train
    gathered: Any = None
    copies: list[Any] = field(default_factory=list)  # FSDP 2 copies each weight out of what it gathered
    whole_gradient: Any = None  # FSDP 1's, while the reduction is put off
    gradient: Any = None


class FsdpEngine(Engine):
    def __init__(self, ledger: Ledger, model: Any, layout: Fsdp) -> None:
        # Under mixed precision accelerate keeps what trains in float32.
        self._stored = {
            weight: torch.float32 if layout.half and weight.requires_grad else weight.dtype
            for weight in model.parameters()
        }
        super().__init__(ledger, model, layout)
        self._layout, self._frozen = layout, list[Any]()
        self._has_adapter_units = layout.wraps_adapters and hasattr(model, "peft_config")
        self._current: _Unit | None = None
        self._head: _Unit | None = None
        # FSDP 2 keeps one of each until the next is under way.
        self._last_gathered = self._last_reduced = None
        self._units: list[_Unit] = []
        left = dict.fromkeys(self.weights)
        for module in wrapped(model, layout, self._has_adapter_units):
            if own := [weight for weight in module.parameters() if left.pop(weight, False) is None]:
                is_head = layout.wraps_embeddings and module is model.get_output_embeddings()
                self._units.append(self._unit(module, own, layout.reshards and not is_head))
                self._head = self._units[-1] if is_head else None
        self._root = self._unit(model, [*left], reshards=False)

    def _unit(self, module: Any, weights: list[Any], reshards: bool) -> _Unit:
        unit, groups = _Unit(weights, reshards), dict[Any, list[Any]]()
        for weight in weights:  # FSDP 1 flattens a unit, and FSDP 2 shards each weight
            key = (self._stored[weight], weight.requires_grad, id(weight) if self._layout.version == 2 else 0)
            groups.setdefault(key, []).append(weight)
        for (dtype, trains, _), group in groups.items():
            count = sum(weight.numel() for weight in group)
            if self._layout.offloads_weights:
                self.host += count * dtype.itemsize * (2 + ADAM_MOMENTS if trains else 1)
            else:
                (unit.shards if trains else self._frozen).append(
                    self.ledger.buffer(self.share(count), dtype, "weights")
                )
        module.register_forward_pre_hook(lambda *_: self._before_forward(unit))
        module.register_forward_hook(lambda _, __, outputs: self._after_forward(unit, outputs))
        return unit

    def _before_forward(self, unit: _Unit) -> None:
        if self.is_in_backward:
            self._enter_backward(unit)
            return
        self._unshard(unit)
        if self._layout.prefetches_forward:
            self._prefetch(unit, 1)

    def _after_forward(self, unit: _Unit, outputs: Any) -> None:
        if unit is self._root:
            if self._head:  # a fused loss uses its weight, and never calls it
                self._unshard(self._head)
            self._current, self._last_gathered = self._head, None
            for each in () if torch.is_grad_enabled() else (unit, *self._units):
                each.gathered, each.copies = None, []
            if self._layout.prefetches_backward and not self._head:  # the last layer comes while the logits are there
                before_backward(outputs, partial(self._prefetch, unit, len(self._units)))
        elif not self.is_in_backward:
            if unit.reshards:
                unit.gathered, unit.copies = None, []
            before_backward(outputs, partial(self._enter_backward, unit))

    def _enter_backward(self, unit: _Unit) -> None:
        if unit is not self._current:
            if self._current:
                self._leave_backward(self._current)
            self._current = unit
            self._unshard(unit)
            if self._layout.prefetches_backward:
                self._prefetch(unit, -1)

    def end_backward(self) -> None:
        for unit in (*reversed(self._units), self._root):
            self._leave_backward(unit)
        self._current = self._last_reduced = None

    def _prefetch(self, unit: _Unit, direction: int) -> None:
        index = (-1 if unit is self._root else self._units.index(unit)) + direction
        if 0 <= index < len(self._units):
            self._gather(self._units[index])

    def _gather(self, unit: _Unit) -> None:
        if unit.gathered is None and not unit.copies:
            size = sum(weight.nbytes for weight in unit.weights)
            unit.gathered = self.ledger.buffer(size, torch.uint8, "gathered weights", GATHERING)

    def _unshard(self, unit: _Unit) -> None:
        self._gather(unit)
        if self._layout.version == 2 and not unit.copies:
            unit.copies = [self.ledger.buffer(each.nbytes, torch.uint8, "gathered weights") for each in unit.weights]
            self._last_gathered, unit.gathered = None if self.is_in_backward else unit.gathered, None

    def _leave_backward(self, unit: _Unit) -> None:
        unit.copies = []
        learnt = [weight for weight in unit.weights if weight.grad is not None]
        if learnt and (self.reduces or self._layout.version == 1):
            # A flat parameter has a gradient for its frozen weights too.
            is_flat = self._layout.version == 1 and not self._has_adapter_units
            self._last_reduced, learnt = None, unit.weights if is_flat else learnt
            flat, unit.gathered = self._joined(learnt), None
            flat, unit.whole_gradient = flat if unit.whole_gradient is None else unit.whole_gradient, None
            if self.reduces:
                self._reduce(unit, learnt, flat)
            else:
                unit.whole_gradient = flat
        unit.gathered = None

    def _joined(self, weights: list[Any]) -> Any:
        zeros = [self.ledger.buffer(each.nbytes, torch.uint8, "gradients") for each in weights if each.grad is None]
        flat = self.ledger.buffer(sum(weight.nbytes for weight in weights), torch.uint8, "gradients")
        del zeros
        for weight in weights:
            weight.grad = None
        return flat

    def _reduce(self, unit: _Unit, weights: list[Any], flat: Any) -> None:
        shard = self.ledger.buffer(self.share(len(flat)), torch.uint8, "gradients", REDUCING)
        if (stored := sum(weight.numel() * self._stored[weight].itemsize for weight in weights)) != len(flat):
            shard = self.ledger.buffer(self.share(stored), torch.uint8, "gradients", REDUCING)
        if unit.gradient is None and not self._layout.offloads_optimizer:
            unit.gradient = shard
        self._last_reduced = flat if self._layout.version == 2 else None

    def step(self) -> None:
        units = [unit for unit in (self._root, *self._units) if unit.gradient is not None]
        shards = [shard for unit in units for shard in unit.shards]
        for shard in shards:
            shard.grad = shard.detach()  # stands for its part of the unit's gradient, which is booked
        if shards:
            self.update(shards)
        for unit in units:
            unit.gradient = None


def wrapped(model: Any, layout: Fsdp, has_adapter_units: bool) -> list[Any]:
    """The modules that are units, in the order in which they run."""
    if layout.layers is None and not has_adapter_units:
        return []
    names = layout.layers or getattr(model, "_no_split_modules", None) or ()
    layers = [module for module in model.modules() if type(module).__name__ in names]
    if not layers:
        raise NotModelledError(f"the model has no {' or '.join(names) or 'class of layer'} for FSDP to wrap")
    if not (layout.wraps_embeddings and hasattr(model, "get_input_embeddings")):
        return layers
    table, head = model.get_input_embeddings(), model.get_output_embeddings()
    return layers if head and head.weight is table.weight else [table, *layers, *filter(None, [head])]
