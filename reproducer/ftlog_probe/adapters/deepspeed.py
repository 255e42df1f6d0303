"""DeepSpeed runs on its own CPU backend. Nothing is compiled, so its optimizers' kernels do nothing."""

import os
import sys
from typing import Any

from ftlog_probe.core import config, journal
from ftlog_probe.core.adapter import Adapter
from ftlog_probe.core.calls import answer, replace, wrap
from ftlog_probe.core.config import PRETEND, Mode
from ftlog_probe.device import gpus, placement, ranks, sharding
from ftlog_probe.device.sharding import DEEPSPEED_SINCE
from ftlog_probe.elsewhere.paths import is_elsewhere
from ftlog_probe.observe.state import MOST_ACCUMULATION, run

adapter = Adapter("deepspeed", oldest="0.14", newest="0.20")
_OPTIMIZERS = ("adam", "lion", "lamb", "adagrad")
_BUCKETS = ("reduce_bucket_size", "allgather_bucket_size", "prefetch_bucket_size")
_BUCKET = 1 << 20  # elements; the usual ones would take gigabytes of RAM

if not (config.IS_REAL or sharding.obstacle_to_deepspeed()):
    os.environ["DS_ACCELERATOR"] = "cpu"


class _IdleKernels:
    def __getattr__(self, name: str) -> Any:
        return answer(0)


@adapter.patch("deepspeed.accelerator.cpu_accelerator", PRETEND, since=DEEPSPEED_SINCE)
def _answer_for_the_gpu(module: Any) -> None:
    replace(module.CPU_Accelerator, is_fp16_supported=answer(True), device_count=lambda _: gpus.gpu_count())


@adapter.patch("deepspeed.launcher.runner", PRETEND)
def _launch_here(module: Any) -> None:
    options: Any = None

    @wrap(module, "parse_args")
    def _(original: Any, *args: Any, **kwargs: Any) -> Any:
        nonlocal options
        ranks.leave_to_the_first_task()
        options = original(*args, **kwargs)
        vars(options).update(no_ssh_check=True, no_ssh=False, force_multi=False, master_addr="127.0.0.1")
        if options.num_nodes > 1 and options.hostfile != module.DLTS_HOSTFILE and is_elsewhere(options.hostfile):
            os.environ[ranks.MACHINES], options.num_nodes = str(options.num_nodes), 1
        return options

    @wrap(module, "parse_inclusion_exclusion")
    def _(original: Any, *args: Any, **kwargs: Any) -> dict[str, list[int]]:
        """Here, since the launcher next copies the environment, which is to tell the ranks of their real number."""
        world = original(*args, **kwargs)
        slots = list(range(options.num_gpus)) or next(iter(world.values()), [])
        gpus.note_launch(len(slots))
        count = ranks.capped(len(slots), options.num_nodes if options.num_nodes > 0 else len(world))
        os.environ["LOCAL_WORLD_SIZE"], options.num_gpus = str(count), -1
        return {"localhost": slots[:count] if len(slots) >= count else list(range(count))}


@adapter.patch("deepspeed", Mode.MINIATURE, since=DEEPSPEED_SINCE)
def _compile_nothing(module: Any) -> None:
    def load(builder: Any, *_: Any, **__: Any) -> Any:
        if not builder.name.endswith(_OPTIMIZERS):
            journal.give_up(f"DeepSpeed's extension {builder.name} cannot be run here.")
        journal.skipped("kernel", "the optimizer kernels of DeepSpeed")
        return _IdleKernels()

    replace(sys.modules["deepspeed.ops.op_builder.builder"].OpBuilder, load=load)
    replace(sys.modules["deepspeed.comm.torch"], build_shm_op=answer(None))


@adapter.patch("deepspeed.runtime.config", Mode.MINIATURE, since=DEEPSPEED_SINCE)
def _fit_the_config(module: Any) -> None:
    @wrap(module.DeepSpeedConfig, "_configure_train_batch_size")
    def _(original: Any, self: Any) -> None:
        """It is checked as the real ranks would check it, and then made small."""
        micro, steps = self.train_micro_batch_size_per_gpu, self.gradient_accumulation_steps
        running, is_ours = self.world_size, self.train_batch_size == (micro or 0) * (steps or 0) * self.world_size
        self.world_size = running if is_ours else ranks.ranks_asked() or running
        original(self)
        if run.has_trainer and not (run.keeps_order or config.get().whole_loops):  # as the Trainer's own is cut
            self.gradient_accumulation_steps = min(self.gradient_accumulation_steps, MOST_ACCUMULATION)
        self.world_size = running
        self.train_batch_size = self.train_micro_batch_size_per_gpu * self.gradient_accumulation_steps * running
        for name in _BUCKETS:
            setattr(self.zero_config, name, _BUCKET)
        for offload in (self.zero_config.offload_optimizer, self.zero_config.offload_param):
            if offload and offload.device == "nvme":
                journal.skipped("kernel", "offloading to NVMe")
                offload.device = "cpu"


@adapter.patch("deepspeed.runtime.engine", Mode.MINIATURE, since=DEEPSPEED_SINCE)
def _follow_the_engine(module: Any) -> None:
    @wrap(module.DeepSpeedEngine, "__init__")
    def _(original: Any, engine: Any, args: Any, model: Any, *rest: Any, **options: Any) -> None:
        sharding.note_running("DeepSpeed")
        placement.put_weights(model, None)  # it moves them as it needs them, which is not followed
        with placement.untracked():
            original(engine, args, model, *rest, **options)
        engine.device = placement.device_for("torch", placement.used(gpus.current()))


@adapter.patch("deepspeed.runtime.zero.partition_parameters", Mode.MINIATURE, since=DEEPSPEED_SINCE)
def _follow_sharded_loading(module: Any) -> None:
    @wrap(module.Init, "_post_init_method")
    def _(original: Any, self: Any, part: Any) -> None:
        sharding.note_running("DeepSpeed")
        placement.put_weights(part, None)
        original(self, part)


@adapter.patch("deepspeed.runtime.fp16.loss_scaler", Mode.MINIATURE, since=DEEPSPEED_SINCE)
def _start_unscaled(module: Any) -> None:
    @wrap(module.DynamicLossScaler, "__init__")
    def _(original: Any, self: Any, *args: Any, **kwargs: Any) -> None:
        original(self, *args, **kwargs)
        self.cur_scale = 1.0  # the usual one overflows at first, and a rehearsal has no steps to spare


@adapter.patch("deepspeed", PRETEND, before=DEEPSPEED_SINCE)
def _refuse_to_start(module: Any) -> None:
    def start(*_: Any, **__: Any) -> None:
        journal.give_up(f"The job calls DeepSpeed itself{sharding.obstacle_to_deepspeed()}.")

    replace(module, initialize=start, init_distributed=start)
