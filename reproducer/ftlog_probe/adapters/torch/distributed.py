"""torchrun starts few ranks, which talk over gloo and replicate their model on the CPU."""

import atexit
import os
import sys
from typing import Any

from ftlog_probe.adapters.torch import adapter
from ftlog_probe.adapters.torch.tensors import sent
from ftlog_probe.core import journal
from ftlog_probe.core.calls import fail_as_on_a_gpu, replace, wrap
from ftlog_probe.core.config import PRETEND, Mode
from ftlog_probe.device import gpus, placement, ranks
from ftlog_probe.device.gpus import gpu_count
from ftlog_probe.device.ranks import capped, gloo
from ftlog_probe.device.view import on_cpu, sees_gpu
from ftlog_probe.observe.collectives import start_watching, wait_for_gloo

_DDP_ON_HOST = (
    "DistributedDataParallel device_ids and output_device arguments only work with single-device/multiple-device GPU "
    "modules or CPU modules, but got device_ids {} and module parameters {{device(type='cpu')}}."
)


@adapter.patch("torch.distributed.launcher.api", PRETEND)
def _launch_here(module: Any) -> None:
    @wrap(module, "launch_agent")
    def _(original: Any, config: Any, *args: Any, **kwargs: Any) -> Any:
        ranks.leave_to_the_first_task()
        gpus.note_launch(config.nproc_per_node)
        config.nproc_per_node = capped(config.nproc_per_node, config.min_nodes)
        if config.max_nodes > 1 or ranks.JOB in os.environ:  # its script has named a node to meet at
            config.min_nodes = config.max_nodes = 1
            config.rdzv_backend, config.rdzv_endpoint, config.rdzv_configs = "c10d", "127.0.0.1:0", {}
        config.local_addr, config.max_restarts = "127.0.0.1", 0
        return original(config, *args, **kwargs)


@adapter.patch("torch.distributed.distributed_c10d", PRETEND)
def _use_gloo(module: Any) -> None:
    has_threads = False

    @atexit.register
    def _() -> None:
        # gloo's threads need the interpreter to free the last tensors, and abort the rank if it is ending by then.
        # Nothing joins them: destroy_process_group does not while a model holds the group.
        if has_threads:
            wait_for_gloo()

    @wrap(module, "init_process_group")
    def _(original: Any, backend: Any = None, *args: Any, **kwargs: Any) -> None:
        nonlocal has_threads
        has_threads = True
        kwargs.pop("device_id", None)
        if "world_size" in kwargs:
            kwargs["world_size"] = ranks.world_size(kwargs["world_size"])
        if "nccl" in str(backend).lower():
            kwargs.pop("pg_options", None)
            gpus.check_launch()
        original(gloo(backend) or "gloo", *args, **kwargs)
        start_watching(module.get_world_size())

    @wrap(module, "new_group")
    def _(original: Any, *args: Any, **kwargs: Any) -> Any:
        kwargs.pop("device_id", None)
        return original(
            *map(gloo, args), **{key: gloo(each) if key == "backend" else each for key, each in kwargs.items()}
        )

    @wrap(module, "barrier")
    def _(original: Any, *args: Any, device_ids: Any = None, **kwargs: Any) -> Any:
        return original(*args, **kwargs)


@adapter.patch("torch", Mode.MINIATURE)
def _refuse_as_nccl_does(torch: Any) -> None:
    backends: list[str] = []

    @wrap(torch.distributed, "init_process_group")
    def _(original: Any, backend: Any = None, *args: Any, **kwargs: Any) -> None:
        backends[:] = [str(backend).lower()]
        original(backend, *args, **kwargs)

    def collective(original: Any, *args: Any, **kwargs: Any) -> Any:
        is_nccl = backends == ["nccl"] and not kwargs.get("group") and sees_gpu(sys._getframe(2))
        tensors = [each for each in (*args, *kwargs.values()) if isinstance(each, torch.Tensor)]
        is_of_a_group = any(isinstance(each, torch.distributed.ProcessGroup) for each in args)
        if is_nccl and not is_of_a_group and placement.HOST in map(placement.place_of, tensors):
            fail_as_on_a_gpu("No backend type associated with device type cpu")
        return original(*args, **kwargs)

    for name in ("all_reduce", "reduce", "broadcast", "all_gather", "all_gather_into_tensor", "gather"):
        wrap(torch.distributed, name)(collective)


@adapter.patch("torch", PRETEND)
def _replicate_on_cpu(torch: Any) -> None:
    from torch.distributed import device_mesh

    @wrap(torch.nn.parallel.DistributedDataParallel, "__init__")
    def _(original: Any, self: Any, module: Any, *args: Any, **kwargs: Any) -> None:
        ids, is_jobs = args[0] if args else kwargs.get("device_ids"), sees_gpu(sys._getframe(2))
        if ids and {placement.place_of(weight) for weight in module.parameters()} == {placement.HOST}:
            fail_as_on_a_gpu(_DDP_ON_HOST.format(ids), ValueError)
        kept = {key: value for key, value in kwargs.items() if key not in ("device_ids", "output_device")}
        original(self, module, None, None, *args[2:], **kept)
        self.ftlog_moves_inputs = bool(ids) or not is_jobs  # a library names the GPU where it sees one

    @wrap(torch.nn.DataParallel, "__init__")
    def _(original: Any, self: Any, module: Any, device_ids: Any = None, *args: Any, **kwargs: Any) -> None:
        ids = [sent(each)[0] for each in device_ids or range(gpu_count())]
        if len(ids) > 1:
            journal.skipped("engine", "DataParallel over several GPUs")
        original(self, module.to(ids[0]) if len(ids) == 1 else module, device_ids, *args, **kwargs)
        self.ftlog_moves_inputs = True

    @wrap(device_mesh.DeviceMesh, "__init__")
    def _(original: Any, self: Any, device_type: Any, *args: Any, **kwargs: Any) -> None:
        original(self, on_cpu(device_type), *args, **kwargs)

    @wrap(torch.nn.SyncBatchNorm, "convert_sync_batchnorm")
    def _(original: Any, cls: Any, module: Any, process_group: Any = None) -> Any:
        journal.skipped("kernel", "SyncBatchNorm")
        return module


@adapter.patch("torch", Mode.MINIATURE)
def _move_inputs(torch: Any) -> None:
    def forward(original: Any, self: Any, /, *args: Any, **kwargs: Any) -> Any:
        if self.ftlog_moves_inputs and (weight := next(self.parameters(), None)) is not None:
            args, kwargs = placement.moved((args, kwargs), weight.device)
        return original(self, *args, **kwargs)

    for kind in (torch.nn.parallel.DistributedDataParallel, torch.nn.DataParallel):
        wrap(kind, "forward")(forward)


@adapter.patch("torch", Mode.FULL_SIZE)
def _replicate_nothing(torch: Any) -> None:
    """One rank stands for all, and the measurement books the buckets."""

    def build(self: Any, module: Any, *_: Any, **__: Any) -> None:
        torch.nn.Module.__init__(self)
        self.module, self.require_backward_grad_sync = module, True

    def forward(self: Any, *args: Any, **kwargs: Any) -> Any:
        return self.module(*args, **kwargs)

    replace(torch.nn.parallel.DistributedDataParallel, __init__=build, train=torch.nn.Module.train, forward=forward)
