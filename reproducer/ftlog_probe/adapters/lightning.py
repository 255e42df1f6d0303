"""Lightning's Trainer and Fabric, under both of their package names."""

import inspect
import math
import re
from contextlib import closing
from typing import Any

from ftlog_probe.core import config, stand_ins
from ftlog_probe.core.adapter import Adapter
from ftlog_probe.core.calls import Watching, answer, replace, watch, wrap
from ftlog_probe.core.config import OBSERVE, PRETEND, Mode
from ftlog_probe.device import ranks, sharding
from ftlog_probe.device.gpus import gpu_count
from ftlog_probe.device.meta import measurement
from ftlog_probe.device.meta.measurement import progress
from ftlog_probe.device.placement import device_for, device_for_libraries, show_device
from ftlog_probe.device.view import stand_in
from ftlog_probe.observe.collectives import Agreement
from ftlog_probe.observe.state import MOST_ACCUMULATION, STEPS, as_stage, emit_settings, run, stage
from ftlog_probe.observe.sweep import MOST_PICKED, length_of
from ftlog_probe.shrink import periodic, replay

_LOGGERS = {"wandb": "", "mlflow": "", "comet": "", "neptune": "2.6"}  # each with the release that dropped it
_ENGINES = {"fsdp": "FSDP", "deepspeed": "DeepSpeed", "modelparallel": "model parallelism"}


def _gpus(devices: Any) -> Any:
    """How many GPUs `devices` means. What Lightning refuses is left for it to refuse."""
    if isinstance(devices, str) and "," in devices:
        return len([index for index in devices.split(",") if index.strip()])
    if devices in ("auto", "-1", -1):
        return gpu_count()
    if isinstance(devices, str):
        return int(devices) if devices.isdigit() else devices
    return len(devices) if hasattr(devices, "__len__") else devices


def _has_other_numbers(devices: Any) -> bool:
    """As [2, 3] has. Where Lightning's tensors are is then left unknown."""
    numbers = re.findall(r"\d+", str(devices)) if hasattr(devices, "__len__") and not str(devices).isdigit() else []
    return numbers != [str(index) for index in range(len(numbers))]


def _put_on_gpus(strategy: Any) -> None:
    if stand_in() == "meta":
        strategy._root_device = device_for_libraries()
        replace(strategy.accelerator, setup_device=answer(None))
    elif count := len(getattr(strategy, "parallel_devices", None) or ()):
        strategy.parallel_devices = [device_for("library", index % gpu_count()) for index in range(count)]
    else:
        strategy._root_device = device_for("library", 0)


def _name(choice: Any) -> str:
    return (choice if isinstance(choice, str) else type(choice).__name__).lower()


def _choose_cpu(module: Any) -> None:
    connector = getattr(module, "_AcceleratorConnector", None) or module._Connector
    signature = inspect.signature(connector.__init__)

    @wrap(connector, "__init__")
    def _(original: Any, self: Any, *args: Any, **kwargs: Any) -> None:
        call = signature.bind(self, *args, **kwargs)
        call.apply_defaults()
        given = call.arguments
        self.wants_gpu = _name(given["accelerator"]) in ("auto", "gpu", "cuda", "cudaaccelerator")
        is_numbered_from_zero = not _has_other_numbers(given["devices"])
        if self.wants_gpu:
            given["accelerator"], given["devices"] = "cpu", _gpus(given["devices"])
            if isinstance(given["devices"], int) and isinstance(given["num_nodes"], int) and given["num_nodes"] > 0:
                given["devices"], given["num_nodes"] = ranks.capped(given["devices"], given["num_nodes"]), 1
            for word, engine in _ENGINES.items():
                if word in _name(given["strategy"]):
                    sharding.leave_out(engine)
                    given["strategy"] = "auto"
            if stand_in() == "meta":  # one rank stands for all
                progress.replicas = given["devices"]
                given["devices"], given["strategy"] = 1, "auto"
        original(*call.args, **call.kwargs)
        if self.wants_gpu and (is_numbered_from_zero or stand_in() == "meta"):
            _put_on_gpus(self.strategy)

    @wrap(connector, "_check_and_init_precision")
    def _(original: Any, self: Any) -> Any:
        chosen = self._accelerator_flag
        if self.wants_gpu and not sharding.left_out():  # for a CPU it would swap fp16 and its scaler for bf16
            self._accelerator_flag = "cuda"
        plugin = original(self)
        self._accelerator_flag = chosen
        return plugin


def _stop(trainer: Any) -> None:
    """Lightning validates and saves when it is asked to stop."""
    trainer.should_stop, trainer.check_val_every_n_epoch = True, 1
    trainer.fit_loop.min_epochs = trainer.fit_loop.epoch_loop.min_steps = None
    for callback in trainer.checkpoint_callbacks:
        callback._every_n_epochs = min(getattr(callback, "_every_n_epochs", 0), 1)


class _Fit:
    def __init__(self, trainer: Any) -> None:
        self.agreement, self._trainer, self._batches = Agreement("Lightning"), trainer, 0
        self._accumulation = trainer.accumulate_grad_batches
        self._intervals = [(each, getattr(each, "_every_n_train_steps", 0)) for each in trainer.checkpoint_callbacks]
        if not config.get().whole_loops:
            trainer.accumulate_grad_batches = min(self._accumulation, MOST_ACCUMULATION)
            for callback, steps in self._intervals:
                if steps and not callback.monitor:  # with one, a checkpoint could come before the first validation
                    callback._every_n_train_steps = STEPS

    def after_batch(self, is_last: bool) -> None:
        trainer = self._trainer
        self._batches += 1
        periodic.end_step()
        if self._batches < MOST_PICKED and not is_last:
            return
        for callback, steps in self._intervals:
            callback._every_n_train_steps = steps
        epochs = trainer.max_epochs if (trainer.max_epochs or -1) >= 0 else math.inf
        total = trainer.max_steps * self._accumulation if trainer.max_steps > 0 else math.inf
        left = min(total, epochs * trainer.num_training_batches) - self._batches
        if config.get().whole_loops or self.agreement.on(left > 0 and periodic.goes_on(left)):
            periodic.make_cheap()
            return
        if left > 0 or trainer.accumulate_grad_batches != self._accumulation:
            periodic.cut(left, left * periodic.CHEAP_SECONDS)
        _stop(trainer)

    def close(self) -> None:
        self._trainer.accumulate_grad_batches = self._accumulation
        self.agreement.close()
        replay.stop()


def _end_early(module: Any) -> None:
    fits: list[_Fit] = []

    @wrap(module._FitLoop, "run")
    def _(original: Any, loop: Any) -> Any:
        with closing(fit := _Fit(loop.trainer)), periodic.following():
            fits[:] = [fit]
            return original(loop)

    @wrap(module.Trainer, "_run")
    def _(original: Any, trainer: Any, /, *args: Any, **kwargs: Any) -> Any:
        """Not `fit`, which may only start the ranks."""
        if trainer.state.fn != "fit":
            return original(trainer, *args, **kwargs)
        run.is_training, run.batches_used = (
            lambda: not (trainer.validating or trainer.sanity_checking),
            _batches_used(trainer),
        )
        try:
            with stage("train"):
                return original(trainer, *args, **kwargs)
        finally:
            run.is_training = None

    @wrap(module._TrainingEpochLoop, "advance")
    def _(original: Any, loop: Any, /, *args: Any, **kwargs: Any) -> None:
        if not loop.batch_progress.current.ready:
            periodic.begin_pass(length_of(loop.trainer.train_dataloader), trains=True)
        original(loop, *args, **kwargs)
        fits[-1].after_batch(loop.batch_progress.is_last_batch or loop._num_ready_batches_reached())

    for name in ("validate", "test", "predict"):
        as_stage(module.Trainer, name, "evaluate")


def _measure(module: Any) -> None:
    """Its loop is measured as a hand-written one is, and stopped in its own way."""

    @wrap(module.Trainer, "_run_stage")
    def _(original: Any, trainer: Any) -> Any:
        trains, run.has_trainer = trainer.state.fn == "fit", True
        if trainer.strategy.root_device.type == "meta" and (trains or not measurement.is_counting()):
            trainer.accumulate_grad_batches = min(trainer.accumulate_grad_batches, MOST_ACCUMULATION)
            measurement.end_stretch()
            measurement.begin(trainer.lightning_module, trains)
        return original(trainer)

    @wrap(module.Precision, "_wrap_closure")
    def _(original: Any, /, *args: Any, **kwargs: Any) -> Any:
        """Both passes run within the optimizer's step, which only then makes its state."""
        loss = original(*args, **kwargs)
        if measurement.is_counting():
            measurement.phases().phase = "optimizer"
        return loss

    @wrap(module._TrainingEpochLoop, "advance")
    def _(original: Any, loop: Any, /, *args: Any, **kwargs: Any) -> None:
        original(loop, *args, **kwargs)
        optimizers = loop.trainer.optimizers
        has_settled = all(progress.steps_of.get(each, 0) >= STEPS for each in optimizers) and progress.is_settled
        if has_settled and progress.backwards > max(progress.due, default=0):
            _stop(loop.trainer)


def _batches_used(trainer: Any) -> int | None:
    limit, steps = trainer.limit_train_batches, trainer.max_steps * trainer.accumulate_grad_batches
    limits = [each for each in (limit, steps) if isinstance(each, int) and each > 0]
    return math.ceil(min(limits) * (ranks.ranks_asked() or trainer.world_size) / trainer.world_size) if limits else None


def _observe(module: Any) -> None:
    @watch(module.Trainer, "fit")
    def _(trainer: Any, *_: Any, **__: Any) -> Watching:
        values = {"trainer.class": "Lightning", "training.gradient_accumulation_steps": trainer.accumulate_grad_batches}
        emit_settings("loop", values | {"training.num_train_epochs": trainer.max_epochs})
        yield


def _do_without_the_tracker(module: Any) -> None:
    stand_ins.importers.add(module.__name__)
    replace(module, **{f"_{module.__name__.rpartition('.')[2].upper()}_AVAILABLE": True})


def _adapt(package: str, trainer: str = "", fabric: str = "") -> None:
    patch = Adapter(package, oldest="2.2", newest="2.6").patch
    if trainer:
        patch(f"{trainer}.trainer.connectors.accelerator_connector", PRETEND)(_choose_cpu)
        patch(f"{trainer}.trainer.trainer", Mode.MINIATURE)(_end_early)
        patch(f"{trainer}.trainer.trainer", Mode.FULL_SIZE)(_measure)
        patch(f"{trainer}.trainer.trainer", OBSERVE)(_observe)
        for name, end in _LOGGERS.items():
            patch(f"{trainer}.loggers.{name}", PRETEND, f"the logger for {name}", before=end)(_do_without_the_tracker)
    if fabric:
        patch(f"{fabric}.connector", PRETEND)(_choose_cpu)
        patch(f"{fabric}.fabric", PRETEND)(lambda module: show_device(module.Fabric))
        patch(f"{fabric}.utilities.device_dtype_mixin", PRETEND)(lambda each: show_device(each._DeviceDtypeModuleMixin))


_adapt("lightning", trainer="lightning.pytorch", fabric="lightning.fabric")
_adapt("pytorch_lightning", trainer="pytorch_lightning")
_adapt("lightning_fabric", fabric="lightning_fabric")
