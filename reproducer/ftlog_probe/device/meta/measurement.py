"""The simulator of this process, and what it reports. It imports torch only once the job has."""

import gc
import os
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, Any, NoReturn

from ftlog_probe.core import config, events, journal
from ftlog_probe.core.releases import imitated
from ftlog_probe.device.meta.allocator import has_expandable_segments
from ftlog_probe.device.meta.sharding import layout
from ftlog_probe.device.ranks import ranks_asked

if TYPE_CHECKING:
    from ftlog_probe.device.meta.phases import Phases
    from ftlog_probe.device.meta.simulator import Simulator

result = events.Measured()
preparations: list[Callable[[Any], None]] = []  # what adapters do to the model before it is measured


@cache
def simulator() -> "Simulator":
    from ftlog_probe.device.meta.simulator import CannotSimulateError, install

    try:
        return install(config.get().gpu_capability, config.get().has_flash, imitated("torch"))
    except CannotSimulateError as error:
        journal.give_up(f"The simulator cannot run, since {error}.")


def keep_value(moved: Any, tensor: Any) -> None:
    """A loop moves its first batch before the counting begins, and its mask decides on the attention kernel."""
    if simulator.cache_info().currsize and not simulator().counting.values.knows(moved):
        simulator().counting.values.remember(moved, tensor)


def begin(model: Any) -> "Phases":
    """Books what is on the GPU by now, and counts from here on."""
    import torch

    from ftlog_probe.device.meta.phases import Phases

    gpu, wanted = simulator(), config.get()
    for prepare in preparations:
        prepare(model)
    if wanted.layout:
        result.offloaded = gpu.shard(model, getattr(layout, wanted.layout[0])(**wanted.layout[1]))
    else:
        gpu.hold(model)  # first and in its own order, since the allocator's segments depend on that
    if not wanted.layout and (wanted.replicas or ranks_asked() or 1) > 1:  # DDP's buckets hold each gradient again
        gpu.ledger.keep(sum(weight.nbytes for weight in model.parameters() if weight.requires_grad), "gradients")
    held, own = gpu.ledger.live, set(model.modules())
    gc.collect()
    for other in (each for each in gc.get_objects() if issubclass(type(each), torch.nn.Module) and each not in own):
        gpu.hold(other)  # a reference model or a teacher
    if wanted.layout and gpu.ledger.live > held:
        journal.give_up("A second model beside a sharded one is not modelled.")
    phases = Phases(gpu.ledger, model, wanted.logged_request)
    result.nearest = phases.nearest
    gpu.ledger.restart_peak()
    gpu.counting.__enter__()
    return phases


def end_training() -> None:
    ledger = simulator().ledger
    result.training, result.uses, result.expandable = ledger.peak, ledger.at_peak, has_expandable_segments()
    journal.emit(replace(result, trace=ledger.trace))
    ledger.restart_peak()


def finish() -> NoReturn:
    """The rest of the script would work on weights that have no values."""
    if result.evaluation:
        journal.emit(replace(result, trace=simulator().ledger.trace))
    os._exit(0)
