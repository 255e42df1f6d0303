"""Loaders, optimizers and checkpoints: what they say of the settings, and how a rehearsal shortens and follows them."""

import functools
import os
from collections.abc import Mapping
from typing import Any

from ftlog_probe.adapters.torch import adapter
from ftlog_probe.core import config, events, journal
from ftlog_probe.core.calls import Watching, pass_on, replace, watch, wrap
from ftlog_probe.core.config import OBSERVE, PRETEND, Mode
from ftlog_probe.device.meta import largest_batch, measurement
from ftlog_probe.observe import saved, sites, sweep, updates
from ftlog_probe.observe.state import emit_settings, used_parts
from ftlog_probe.shrink import checkpoints, configs, epochs, replay, samplers


@adapter.patch("torch", PRETEND)
def _run_eagerly(torch: Any) -> None:
    @wrap(torch, "compile")
    def _(original: Any, model: Any = None, **kwargs: Any) -> Any:
        if model is None:
            return lambda model: torch.compile(model, **kwargs)
        if not isinstance(model, torch.nn.Module):
            return _noting(model)
        # A compiled module is another object, whose keys start with "_orig_mod.": keep that.
        journal.skipped("compile", "torch.compile")
        compiled = original(model, backend="eager")
        compiled.forward = model.__call__
        return compiled

    @wrap(torch.optim.Optimizer, "add_param_group")
    def _(original: Any, self: Any, param_group: Any) -> None:
        original(self, param_group)
        if param_group.get("capturable"):
            param_group["capturable"] = False


@adapter.patch("torch", Mode.MINIATURE, before="2.4")
def _step_unfused(torch: Any) -> None:
    for kind in (torch.optim.Adam, torch.optim.AdamW, torch.optim.SGD):
        wrap(kind, "__init__")(lambda original, *args, fused=None, **kwargs: original(*args, **kwargs))


def _noting(function: Any) -> Any:
    """Libraries compile functions at import that a job may never call."""

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        journal.skipped("compile", "torch.compile")
        return pass_on(function, *args, **kwargs)

    return call


@adapter.patch("torch", Mode.MINIATURE)
def _shorten_and_follow(torch: Any) -> None:
    from torch.optim.optimizer import register_optimizer_step_post_hook, register_optimizer_step_pre_hook

    wrap(torch.utils.data.DataLoader, "__iter__")(epochs.Batches)
    wrap(torch.utils.data.dataloader._BaseDataLoaderIter, "_next_index")(sweep.note_indices)
    wrap(torch.autograd, "backward")(updates.backward)
    register_optimizer_step_pre_hook(replay.hold_back)
    register_optimizer_step_post_hook(updates.stepped)
    wrap(torch, "save")(saved.saving)


@adapter.patch("torch", Mode.MINIATURE)
def _keep_narrow_weights(torch: Any) -> None:
    """Adapters and checkpoints of the real model do not fit the miniature, which keeps its own weights instead."""
    replaced: list[str] = []

    @wrap(torch.nn.Module, "load_state_dict")
    def _(original: Any, model: Any, state_dict: Any, *args: Any, **kwargs: Any) -> Any:
        if configs.widths and isinstance(state_dict, Mapping) and (kept := checkpoints.narrow_for(state_dict, model)):
            journal.skipped("weights", checkpoints.NOT_LOADED)
            replaced.extend(kept)
            state_dict = {**state_dict, **kept}
        return original(model, state_dict, *args, **kwargs)

    @wrap(torch.optim.Optimizer, "load_state_dict")
    def _(original: Any, optimizer: Any, state_dict: Any) -> Any:
        return original(optimizer, {**state_dict, "state": {}} if replaced else state_dict)


@adapter.patch("torch", Mode.MINIATURE)
def _list_sites(torch: Any) -> None:
    if config.get().lists_sites:
        wrap(torch.nn.Module, "__call__")(sites.note)


@adapter.patch("torch", Mode.FULL_SIZE)
def _measure_a_loop(torch: Any) -> None:
    from torch.optim.optimizer import register_optimizer_step_post_hook

    from ftlog_probe.device.meta import repeats

    wrap(torch.nn.Module, "__call__")(repeats.call)
    # It takes the memory that no_grad does, but hides the copies that `to` and `reshape` make.
    replace(
        torch.inference_mode,
        __enter__=lambda self: setattr(self, "switch", torch.set_grad_enabled(not self.mode)),
        __exit__=lambda self, *raised: self.switch.__exit__(*raised),
    )
    register_optimizer_step_post_hook(measurement.note_step)

    @wrap(torch.distributed, "init_process_group")
    def _(original: Any, *args: Any, **kwargs: Any) -> Any:
        config.final()  # the miniature may need the same port until it ends
        return original(*args, **kwargs)

    @wrap(torch.autograd, "backward")
    def _(original: Any, *args: Any, **kwargs: Any) -> Any:
        if torch._C._current_graph_task_id() < 0:  # and not a reentrant checkpoint's
            measurement.note_backward()
        return original(*args, **kwargs)

    @wrap(torch.Tensor, "to")
    def _(original: Any, tensor: Any, *args: Any, **kwargs: Any) -> Any:
        moved = original(tensor, *args, **kwargs)
        if moved.is_meta and not (tensor.is_meta or tensor.is_floating_point()):
            measurement.keep_value(moved, tensor)
        return moved

    wrap(torch.utils.data.DataLoader, "__iter__")(largest_batch.batches)


@adapter.patch("torch", OBSERVE)
def _observe_a_loop(torch: Any) -> None:
    @watch(torch.optim.Optimizer, "__init__")
    def optimizer(built: Any, *_: Any, **__: Any) -> Watching:
        if isinstance((yield), BaseException):
            return
        rates = {float(group["lr"]) for group in built.param_groups if group.get("lr") is not None}
        rate = rates.pop() if len(rates) == 1 else None
        emit_settings("optimizer", {"optimizer.class": type(built).__name__, "training.learning_rate": rate})
        emit_gpu(torch)
        if config.get().follows_code:
            weights = (weight for group in built.param_groups for weight in group["params"])
            journal.emit(events.Optimizes(sum(weight.requires_grad for weight in weights)))

    @watch(torch.utils.data.DataLoader, "__init__")
    def loader(built: Any, *_: Any, **__: Any) -> Watching:
        """For a job that ends before its first step. The first loader that shuffles is most likely the one that trains."""
        if isinstance((yield), BaseException) or not (size := samplers.batch_size(built)):
            return
        part = "shuffled loader" if samplers.shuffles(built) else "first loader"
        emit_settings(part, {"training.per_device_train_batch_size": size}, is_used=part not in used_parts)


def emit_gpu(torch: Any) -> None:
    if torch.cuda.is_initialized():  # asking sooner would start CUDA, which a job that forks cannot bear
        gpu = torch.cuda.get_device_properties(torch.cuda.current_device())
        values = {"gpu.name": gpu.name, "gpu.capability": gpu.major + gpu.minor / 10}
        values["gpu.memory"] = f"{gpu.total_memory / 2**30:.2f} GiB"
        journal.emit(events.Settings("gpu", values, None, int(os.environ.get("WORLD_SIZE") or 1)))
