"""Installs the simulated GPU into this process. It needs only torch, and the adapters add their libraries' side."""

from typing import Any

import torch

from ftlog_probe.core.releases import is_older
from ftlog_probe.device import autocast
from ftlog_probe.device.meta import attention, host, kernels, reading, selftest, values
from ftlog_probe.device.meta.dispatch import Dispatch
from ftlog_probe.device.meta.ledger import Ledger
from ftlog_probe.device.meta.sharding import frozen
from ftlog_probe.device.meta.sharding.fsdp import FsdpEngine
from ftlog_probe.device.meta.sharding.layout import Fsdp, Layout, Zero
from ftlog_probe.device.meta.sharding.zero import ShardedWeights, WholeWeights


class CannotSimulateError(Exception):
    """The private interfaces of this torch are not those that the simulator knows."""


class Simulator:
    """Within `with simulator.counting:`, the ledger books every tensor on the meta device."""

    def __init__(self) -> None:
        self.ledger = Ledger()
        self.counting = Dispatch(self.ledger)

    def shard(self, model: Any, layout: Layout) -> int:
        """In place of `hold`, once the model has its adapters. Returns the host RAM that all GPUs offload into.

        The run is then a single process with no wrapper. Under ZeRO it must not autocast: the weights are cast here.
        """
        if isinstance(layout, Fsdp):
            offloaded = FsdpEngine(self.ledger, model, layout).host
        else:
            assert isinstance(layout, Zero)
            offloaded = (ShardedWeights if layout.stage == 3 else WholeWeights)(self.ledger, model, layout).host
        self.hold(model)  # buffers and quantization scales stay whole
        return offloaded

    def shard_frozen(self, model: Any, layout: Layout) -> int:
        """Likewise, for a model that only runs forward."""
        offloaded = frozen.shard(self.ledger, model, layout)
        self.hold(model)
        return offloaded

    def hold(self, model: Any) -> None:
        """Books a model, which may have been built before the counting began."""
        for tensor in (each for each in (*model.parameters(), *model.buffers()) if each.is_meta):
            for part in (tensor, *kernels.scales_of(tensor)):
                self.ledger.add(part, "load", "weights")
                self.ledger.bring_back(part)
                self.ledger.relabel(part, "weights")


def install(capability: float = 8.0, has_flash: bool | None = None, release: object = None) -> Simulator:
    """Once in a process, and for good.

    `has_flash` overrides whether the GPU has a flash attention kernel, and `release` which torch to follow.
    """
    gpu, release = Simulator(), release or torch.__version__
    try:
        values.keep_literal_values()
        autocast.install()
        torch._C._dispatch_tls_set_dispatch_key_included(autocast.KEY, True)  # meta tensors do not carry it
        has_flash = capability >= 8 if has_flash is None else has_flash
        attention.install(has_flash, capability >= 8, groups_queries=not is_older(release, "2.14"))
        kernels.install(gpu.counting, capability, release)
        host.install(gpu.ledger)
        reading.install(gpu.counting)
        with gpu.counting, torch.enable_grad():
            failed = selftest.problem(gpu.ledger)
    except Exception as error:
        failed = f"{type(error).__name__}: {error}"
    if failed:
        raise CannotSimulateError(f"its self-test fails on torch {torch.__version__} ({failed})")
    return gpu
