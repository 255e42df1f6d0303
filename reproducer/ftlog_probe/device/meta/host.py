"""Models in the host's RAM. Their weights stay on the meta device, where they cost nothing until they are moved."""

from typing import Any

import torch
from torch.nn.parameter import is_lazy

from ftlog_probe.core.calls import wrap
from ftlog_probe.device.meta.ledger import Ledger
from ftlog_probe.device.refusals import is_sure


def install(ledger: Ledger) -> None:
    module_class = torch.nn.Module

    @wrap(module_class, "_apply")
    def _(original: Any, module: Any, /, *args: Any, **kwargs: Any) -> Any:
        with ledger.on_host(holds(ledger, module)):
            return original(module, *args, **kwargs)

    @wrap(module_class, "to")
    def _(original: Any, module: Any, /, *args: Any, **kwargs: Any) -> Any:
        device, dtype, *_ = torch._C._nn._parse_to(*args, **kwargs)
        if device is None:
            return original(module, *args, **kwargs)
        if device.type == "cpu" and tensors_of(module):
            # A library that was told of no GPU names the CPU where it would name the GPU.
            return original((put if is_sure() else bring_back)(ledger, module), dtype=dtype)
        return bring_back(ledger, original(module, *args, **kwargs))

    @wrap(module_class, "cpu")
    def _(original: Any, module: Any) -> Any:
        return put(ledger, module) if tensors_of(module) else original(module)

    @wrap(module_class, "cuda")
    def _(original: Any, module: Any, /, *args: Any, **kwargs: Any) -> Any:
        return bring_back(ledger, original(module, *args, **kwargs))

    @wrap(torch, "load")
    def _(original: Any, f: Any, map_location: Any = None, *args: Any, **kwargs: Any) -> Any:
        with ledger.on_host(callable(map_location) or str(map_location) == "cpu"):
            return original(f, map_location, *args, **kwargs)


def holds(ledger: Ledger, module: Any) -> bool:
    """By its largest weight, since an adapter that was added to it later is booked like any new tensor."""
    if not ledger.has_any_on_host:
        return False
    largest = max(tensors_of(module), key=torch.numel, default=None)
    return largest is not None and ledger.is_on_host(largest)


def put(ledger: Ledger, module: Any) -> Any:
    for tensor in tensors_of(module):
        ledger.put_on_host(tensor)
    return module


def bring_back(ledger: Ledger, module: Any) -> Any:
    for tensor in tensors_of(module) if ledger.has_any_on_host else ():
        ledger.bring_back(tensor)
    return module


def tensors_of(module: Any) -> list[Any]:
    return [each for each in (*module.parameters(), *module.buffers()) if each.is_meta and not is_lazy(each)]
