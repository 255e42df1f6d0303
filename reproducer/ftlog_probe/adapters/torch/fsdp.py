"""Both versions of FSDP shard the miniature over its CPU ranks."""

from contextlib import nullcontext
from typing import Any

from ftlog_probe.adapters.torch import adapter
from ftlog_probe.adapters.torch.cuda import Stream
from ftlog_probe.core import journal
from ftlog_probe.core.calls import answer, replace, wrap
from ftlog_probe.core.config import Mode
from ftlog_probe.device import gpus, placement, sharding


def _gpu() -> Any:
    return placement.device_for("torch", placement.used(gpus.current()))


def _take(model: Any) -> None:
    """FSDP moves weights as it needs them, which is not followed."""
    sharding.note_running("FSDP")
    placement.put_weights(model, None)


@adapter.patch("torch.distributed.fsdp._init_utils", Mode.MINIATURE)
def _take_weights_on_the_cpu(module: Any) -> None:
    replace(module, _check_module_states_for_sync_module_states=answer(None), _warn_cpu_init=answer(None))


@adapter.patch("torch.distributed.fsdp._flat_param", Mode.MINIATURE)
def _offload_nothing(module: Any) -> None:
    """It frees the weights once it has copied them to the CPU, and here that makes no copy."""
    replace(module.FlatParamHandle, to_cpu=lambda _: nullcontext())
    replace(module.torch.cpu, current_stream=answer(Stream()))


@adapter.patch("torch.distributed.fsdp", Mode.MINIATURE)
def _shard_on_cpu(module: Any) -> None:
    @wrap(module.FullyShardedDataParallel, "__init__")
    def _(original: Any, self: Any, /, module: Any, *args: Any, device_id: Any = None, **kwargs: Any) -> None:
        if device_id is not None:
            placement.place_named(device_id)  # there may be no such GPU
        _take(module)
        with placement.untracked():
            original(self, module, *args, device_id=placement.parsed("cpu"), **kwargs)

    @wrap(module.FullyShardedDataParallel, "forward")
    def _(original: Any, self: Any, /, *args: Any, **kwargs: Any) -> Any:
        if self._is_root is not False:
            args, kwargs = placement.moved((args, kwargs), _gpu())
        return original(self, *args, **kwargs)


def _follow_units(module: Any) -> None:
    @wrap(module.FSDPState, "init")
    def _(original: Any, self: Any, modules: Any, *args: Any, **kwargs: Any) -> None:
        for each in modules if isinstance(modules, tuple) else [modules]:
            _take(each)
        original(self, modules, *args, **kwargs)

    @wrap(module.FSDPState, "_root_pre_forward")
    def _(original: Any, self: Any, unit: Any, args: Any, kwargs: Any) -> Any:
        if self._state_ctx.iter_forward_root is None:  # it moves the inputs only where it has a GPU
            args, kwargs = placement.moved((args, kwargs), _gpu())
        return original(self, unit, args, kwargs)


adapter.patch("torch.distributed.fsdp._fully_shard._fsdp_state", Mode.MINIATURE, since="2.6")(_follow_units)
adapter.patch("torch.distributed._composable.fsdp._fsdp_state", Mode.MINIATURE, since="2.4", before="2.6")(
    _follow_units
)


@adapter.patch("torch.distributed.fsdp", Mode.FULL_SIZE)
def _refuse_direct_sharding(module: Any) -> None:
    @wrap(module.FullyShardedDataParallel, "__init__")
    def _(*args: Any, **kwargs: Any) -> None:
        journal.give_up("Sharding is modelled only where a Trainer's arguments or its launcher set it up.")
