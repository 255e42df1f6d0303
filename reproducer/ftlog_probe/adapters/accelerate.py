"""accelerate: its launcher, its ranks, its scaler and its trackers."""

import json
import os
import sys
from typing import Any
from unittest import mock

from ftlog_probe.adapters.trackers import dummy
from ftlog_probe.core import journal
from ftlog_probe.core.adapter import Adapter
from ftlog_probe.core.calls import Watching, answer, check_as_on_a_gpu, replace, watch, wrap
from ftlog_probe.core.config import OBSERVE, PRETEND, Mode
from ftlog_probe.core.releases import imitated, is_older
from ftlog_probe.device import gpus, placement, ranks, sharding
from ftlog_probe.device.gpus import gpu_count
from ftlog_probe.observe.state import emit_settings

adapter = Adapter("accelerate", oldest="0.29", newest="1.16")
_PLUGINS = {
    **dict.fromkeys(("deepspeed_plugin", "deepspeed_plugins"), "DeepSpeed"),
    "fsdp_plugin": "FSDP",
    "megatron_lm_plugin": "Megatron",
    "parallelism_config": "a parallelism config",
}


@adapter.patch("accelerate.commands.launch", PRETEND)
def _launch_with_gpus(module: Any) -> None:
    replace(module, is_bf16_available=answer(True))

    @wrap(module, "_validate_launch_command")
    def _(original: Any, args: Any) -> Any:
        unset = args.num_processes is None
        _, config, *_ = result = original(args)
        if config is None and not args.cpu:
            args.num_processes = gpu_count() if unset else args.num_processes
            args.multi_gpu = args.multi_gpu or args.num_processes > 1
        if args.use_deepspeed:
            os.environ[sharding.ZERO] = json.dumps(_zero_config(args))
        if args.use_deepspeed and not sharding.can_run("DeepSpeed"):
            sharding.leave_out("DeepSpeed")
            if args.deepspeed_config_file not in (None, "none"):
                check_as_on_a_gpu(
                    sys.modules["accelerate.utils.deepspeed"].HfDeepSpeedConfig, args.deepspeed_config_file
                )
            args.use_deepspeed, args.multi_gpu = False, True
        if args.num_machines > 1:
            journal.skipped("service", "several machines")
            os.environ[ranks.MACHINES] = str(args.num_machines)
            args.num_processes = max(args.num_processes // args.num_machines, 1)  # it counts those of all machines
            args.num_machines, args.machine_rank, args.main_process_ip = 1, 0, "127.0.0.1"
        return result


def _zero_config(launch: Any) -> Any:
    parts = ("offload_optimizer", "offload_param")
    offloads = {part: {"device": getattr(launch, f"{part}_device", None) or "none"} for part in parts}
    stated = {"zero_optimization": {"stage": launch.zero_stage or 2, **offloads}}
    return stated if launch.deepspeed_config_file in (None, "none") else launch.deepspeed_config_file


@adapter.patch("accelerate.state", PRETEND)
def _join_ranks(module: Any) -> None:
    @wrap(module.PartialState, "__init__")
    def _(original: Any, *args: Any, **kwargs: Any) -> None:
        sharding.switch_off_what_cannot_run()
        original(*args, **{key: ranks.gloo(value) if key == "backend" else value for key, value in kwargs.items()})

    @wrap(module.PartialState, "_prepare_backend")
    def _(original: Any, self: Any, cpu: bool = False, *args: Any, **kwargs: Any) -> Any:
        if cpu or os.environ.get("LOCAL_RANK", "-1") == "-1":
            return original(self, cpu, *args, **kwargs)
        gpus.check_launch()
        return "gloo", module.DistributedType.MULTI_GPU

    @wrap(module.PartialState, "set_device")
    def _(original: Any, self: Any) -> None:
        self.device = placement.device_for_libraries(wants_gpu=not self._cpu and gpu_count() > 0)


@adapter.patch("accelerate.accelerator", PRETEND)
def _accelerate(module: Any) -> None:
    placement.show_device(module.Accelerator)

    @wrap(module.Accelerator, "__init__")
    def _(original: Any, self: Any, *args: Any, **kwargs: Any) -> None:
        sharding.switch_off_what_cannot_run()
        for name, engine in _PLUGINS.items():
            if not sharding.can_run(engine) and kwargs.pop(name, None):
                sharding.leave_out(engine)
        # On a CPU it would drop the scaler, and its errors with it.
        gpu = property(lambda each: placement.parsed("cpu" if each.state._cpu else "cuda"))
        with mock.patch.object(module.Accelerator, "device", gpu):
            original(self, *args, **kwargs)
        if self.scaler and sharding.left_out():
            self.scaler = module.torch.amp.GradScaler(enabled=False)

    @wrap(module.Accelerator, "prepare_model")
    def _(original: Any, self: Any, model: Any, device_placement: Any = None, *args: Any, **kwargs: Any) -> Any:
        if getattr(model, "is_loaded_in_4bit", False) or getattr(model, "is_loaded_in_8bit", False):
            model.hf_device_map, device_placement = {}, False  # older releases refuse to train it on a CPU
        return original(self, model, device_placement, *args, **kwargs)

    @wrap(module.Accelerator, "get_tracker")
    def get_tracker(original: Any, self: Any, name: str, *args: Any, **kwargs: Any) -> Any:
        return dummy.Dummy(name, "") if name in dummy.started else original(self, name, *args, **kwargs)


@adapter.patch("accelerate.utils.dataclasses", PRETEND)
def _plan_fsdp_for_a_gpu(module: Any) -> None:
    answers = {"is_cuda_available": answer(True), "get_torch_accelerator_backend": answer(("cuda", None))}

    @wrap(module.FullyShardedDataParallelPlugin, "__post_init__")
    def _(original: Any, self: Any) -> None:
        with mock.patch.dict(vars(module), answers):
            original(self)


@adapter.patch("accelerate.state", Mode.FULL_SIZE)
def _stay_alone(module: Any) -> None:
    """One rank stands for all."""
    os.environ["ACCELERATE_TORCH_DEVICE"] = "meta"
    replace(module.PartialState, _prepare_backend=answer((None, module.DistributedType.NO)))


@adapter.patch("accelerate.data_loader", Mode.MINIATURE)
def _shuffle_as_on_a_gpu(module: Any) -> None:
    from ftlog_probe.device.refusals import check_shuffling

    @wrap(module.SeedableRandomSampler, "__iter__")
    def _(original: Any, self: Any) -> Any:
        if self.generator is None and is_older(imitated("accelerate"), "1.5"):  # later ones follow the default device
            check_shuffling()
        return original(self)


@adapter.patch("accelerate.tracking", PRETEND)
def _accelerate_trackers(module: Any) -> None:
    @wrap(module, "filter_trackers")
    def keep_the_users_own(original: Any, log_with: Any, *args: Any, **kwargs: Any) -> list[Any]:
        found = original(log_with, *args, **kwargs)
        for each in log_with if isinstance(log_with, list | tuple) else [log_with]:
            if isinstance(each, str | module.LoggerType):
                dummy.start(str(each))
        return [each for each in found if isinstance(each, module.GeneralTracker)]


@adapter.patch("accelerate.accelerator", OBSERVE)
def _observe(module: Any) -> None:
    @watch(module.Accelerator, "__init__")
    def _(accelerator: Any, *_: Any, **__: Any) -> Watching:
        # A loop may accumulate by itself, so 1 says nothing.
        if not isinstance((yield), BaseException) and (steps := accelerator.gradient_accumulation_steps) > 1:
            emit_settings("loop", {"training.gradient_accumulation_steps": steps})
