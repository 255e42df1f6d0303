"""A reference model or a teacher beside a sharded one. It only runs forward, so it has weights and nothing else."""

from typing import Any

import torch

from ftlog_probe.device.meta.ledger import Ledger
from ftlog_probe.device.meta.sharding.engine import GATHERING
from ftlog_probe.device.meta.sharding.fsdp import wrapped
from ftlog_probe.device.meta.sharding.layout import Fsdp, Layout, Zero


def shard(ledger: Ledger, model: Any, layout: Layout) -> int:
    """Returns the host RAM that it is offloaded into."""
    weights = [*model.parameters()]
    stored = sum(weight.nbytes for weight in weights)
    for weight in weights if layout.half else ():
        if weight.is_floating_point():
            weight.data = weight.data.to(getattr(torch, layout.half or ""))
    if isinstance(layout, Zero) and layout.stage < 3:  # trl then gives it an engine with no ZeRO
        return 0
    for weight in weights:
        ledger.exempt(weight)
    if isinstance(layout, Zero):
        stored = _size(weights)
        _gather_by_module(ledger, model, layout)
    else:
        assert isinstance(layout, Fsdp)
        _gather_by_unit(ledger, model, layout)
    if layout.offloads_weights:
        return stored
    ledger.keep(-(-stored // layout.gpus), "weights")
    return 0


def _gather_by_module(ledger: Ledger, model: Any, layout: Zero) -> None:
    for module in model.modules() if layout.gpus > 1 or layout.offloads_weights else ():
        if own := [weight for weight in module.parameters(recurse=False) if weight.numel() > layout.persistent]:
            _gather(ledger, module, _size(own) + layout.prefetch * own[0].element_size())


def _gather_by_unit(ledger: Ledger, model: Any, layout: Fsdp) -> None:
    """No backward pass comes to free a unit that is not resharded after its forward pass, as the root never is."""
    left = set(model.parameters())
    for module in wrapped(model, layout, has_adapter_units=False) if layout.reshards else ():
        own = left & set(module.parameters())
        left -= own
        _gather(ledger, module, 2 * _size(own))  # the next unit arrives while this one runs
    ledger.keep(_size(left), "gathered weights")


def _gather(ledger: Ledger, module: Any, size: int) -> None:
    held: list[Any] = []
    module.register_forward_pre_hook(
        lambda *_: held.append(ledger.buffer(size, torch.uint8, "gathered weights", GATHERING))
    )
    module.register_forward_hook(lambda *_: held.clear())


def _size(weights: Any) -> int:
    return sum(weight.nbytes for weight in weights)
