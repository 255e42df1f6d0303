"""Lightning's Trainer and Fabric, under both of their package names."""

import inspect
from typing import Any

from ftlog_probe.adapters import trackers
from ftlog_probe.core.adapter import Adapter
from ftlog_probe.core.calls import Watching, replace, watch, wrap
from ftlog_probe.core.config import OBSERVE, PRETEND, Mode
from ftlog_probe.device import ranks
from ftlog_probe.device.view import gpu_count, show_device
from ftlog_probe.observe.state import as_stage, emit_settings, run, stage
from ftlog_probe.observe.sweep import MOST_PICKED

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
        if self.wants_gpu:
            given["accelerator"], given["devices"] = "cpu", _gpus(given["devices"])
            if isinstance(given["devices"], int) and isinstance(given["num_nodes"], int) and given["num_nodes"] > 0:
                given["devices"], given["num_nodes"] = ranks.capped(given["devices"], given["num_nodes"]), 1
            for word, engine in _ENGINES.items():
                if word in _name(given["strategy"]):
                    ranks.leave_out(engine)
                    given["strategy"] = "auto"
        original(*call.args, **call.kwargs)

    @wrap(connector, "_check_and_init_precision")
    def _(original: Any, self: Any) -> Any:
        chosen = self._accelerator_flag
        if self.wants_gpu and not ranks.left_out():  # for a CPU it would swap fp16 and its scaler for bf16
            self._accelerator_flag = "cuda"
        plugin = original(self)
        self._accelerator_flag = chosen
        return plugin


def _end_early(module: Any) -> None:
    """It validates only after the last batch that it expects, so its own limits end the epoch."""

    @wrap(module.Trainer, "fit")
    def fit(original: Any, trainer: Any, /, *args: Any, **kwargs: Any) -> Any:
        _shorten(trainer)
        run.is_training = lambda: not (trainer.validating or trainer.sanity_checking)
        try:
            with stage("train"):
                return original(trainer, *args, **kwargs)
        finally:
            run.is_training = None

    for name in ("validate", "test", "predict"):
        as_stage(module.Trainer, name, "evaluate")


def _shorten(trainer: Any) -> None:
    limit = trainer.limit_train_batches
    trainer.limit_train_batches = min(limit, MOST_PICKED) if isinstance(limit, int) else MOST_PICKED
    trainer.fit_loop.max_epochs = 0 if trainer.max_epochs == 0 else 1
    trainer.fit_loop.min_epochs = trainer.fit_loop.epoch_loop.min_steps = None
    trainer.val_check_interval, trainer.check_val_every_n_epoch = 1.0, 1
    for callback in trainer.checkpoint_callbacks:
        for interval in ("_every_n_train_steps", "_every_n_epochs"):
            # By steps with a monitor, a checkpoint could come before the first validation.
            if getattr(callback, interval, 0) and not (interval.endswith("steps") and callback.monitor):
                setattr(callback, interval, 1 if interval.endswith("epochs") else 2)


def _observe(module: Any) -> None:
    @watch(module.Trainer, "fit")
    def _(trainer: Any, *_: Any, **__: Any) -> Watching:
        values = {"trainer.class": "Lightning", "training.gradient_accumulation_steps": trainer.accumulate_grad_batches}
        emit_settings("loop", values | {"training.num_train_epochs": trainer.max_epochs})
        yield


def _do_without_the_tracker(module: Any) -> None:
    trackers.logger_modules.add(module.__name__)
    replace(module, **{f"_{module.__name__.rpartition('.')[2].upper()}_AVAILABLE": True})


def _adapt(package: str, trainer: str = "", fabric: str = "") -> None:
    patch = Adapter(package, oldest="2.2", newest="2.6").patch
    if trainer:
        patch(f"{trainer}.trainer.connectors.accelerator_connector", PRETEND)(_choose_cpu)
        patch(f"{trainer}.trainer.trainer", Mode.MINIATURE)(_end_early)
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
