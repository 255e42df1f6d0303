"""The Trainer takes options that need a GPU, reports to nobody, and ends early with an evaluation and a save."""

import math
import os
import sys
from contextlib import nullcontext
from types import FrameType, SimpleNamespace
from typing import Any

from ftlog_probe.adapters.gpu_packages.members import need
from ftlog_probe.adapters.huggingface_hub import pretend_to_upload
from ftlog_probe.adapters.trackers import dummy
from ftlog_probe.adapters.transformers import adapter
from ftlog_probe.core import config, events, journal
from ftlog_probe.core.calls import fail_as_on_a_gpu, pass_on, replace, wrap
from ftlog_probe.core.config import PRETEND, Mode
from ftlog_probe.core.frames import is_library
from ftlog_probe.core.releases import imitated, installed, is_older
from ftlog_probe.device import placement, ranks, sharding
from ftlog_probe.device.gpus import gpu_count
from ftlog_probe.device.view import sees_gpu
from ftlog_probe.observe.collectives import Agreement
from ftlog_probe.observe.state import MOST_ACCUMULATION, STEPS, mark, run, stage
from ftlog_probe.shrink import periodic, replay
from ftlog_probe.shrink.checkpoints import NOT_LOADED, holds_real_weights

_ENGINES = {"fsdp": "FSDP", "deepspeed": "DeepSpeed"}
# Arguments that are switched off, and what is then not run. Other adapters add those of their subclasses.
switched_off: dict[str, tuple[events.Feature, str]] = {"use_liger_kernel": ("liger", "Liger kernels")}
_PROJECTS = {"liger": "liger-kernel", "vllm": "vllm"}  # what such an argument needs, by a word in its name


@adapter.patch("transformers.utils.import_utils", PRETEND)
def _answer_for_the_gpu(module: Any) -> None:
    replace(
        module,
        is_torch_bf16_gpu_available=_takes_bf16,
        is_torch_tf32_available=lambda: config.get().gpu_capability >= 8,
        is_torch_cuda_available=lambda: sees_gpu(sys._getframe(1)),
    )


def _takes_bf16() -> bool:
    """From these releases on, torch counts emulated bf16 as supported, and transformers takes its word."""
    emulates = not is_older(imitated("torch"), "2.3") and not is_older(imitated("transformers"), "4.35")
    return gpu_count() > 0 and (emulates or config.get().gpu_capability >= 8)


@adapter.patch("transformers.modeling_utils", PRETEND)
def _show_the_models_device(module: Any) -> None:
    placement.show_device(module.ModuleUtilsMixin)


@adapter.patch("transformers.training_args", PRETEND)
def _leave_out(module: Any) -> None:
    def attribute(self: Any, name: str) -> Any:
        """What needs a GPU is off for the libraries' own code, and stays as it was given for everyone else."""
        value = pass_on(object.__getattribute__, self, name)
        if name == "device":
            caller, value = sys._getframe(1), placement.device_for_libraries(not self.use_cpu and gpu_count() > 0)
            # These refuse half precision but on a GPU.
            is_strict = is_older(installed("transformers"), "4.43") and caller.f_code.co_name.endswith("_init__")
            return placement.for_the_job(value) if is_strict or sees_gpu(caller) else value
        if name in _ENGINES and value and not sharding.can_run(_ENGINES[name]) and _is_a_trainers(sys._getframe(1)):
            sharding.leave_out(_ENGINES[name])
            return [] if name == "fsdp" else None
        if name in switched_off and value and _is_a_trainers(sys._getframe(1)):
            journal.skipped(*switched_off[name])
            for project in (project for word, project in _PROJECTS.items() if word in name):
                need(project)
            return False
        return value

    replace(module.TrainingArguments, __getattribute__=attribute)

    @wrap(module.TrainingArguments, "__post_init__")
    def _(original: Any, self: Any) -> None:
        sharding.switch_off_what_cannot_run()
        if self.bf16 and gpu_count() and not _takes_bf16():  # in the words of the releases that refuse it
            fail_as_on_a_gpu("Your setup doesn't support bf16/gpu. You need Ampere+ GPU with cuda>=11.0", ValueError)
        original(self)
        if gpu_count() > 1 and self.world_size == 1:
            journal.skipped("engine", "DataParallel over several GPUs")


def _is_a_trainers(frame: FrameType) -> bool:
    return frame.f_globals.get("__name__", "").startswith(("transformers.", "trl.")) and not sees_gpu(frame)


@adapter.patch("transformers.utils.hub", PRETEND)
def _upload_nothing(module: Any) -> None:
    """This reads from the repository that it believes it has made. Trainer's own does not, and it saves, so it stays."""
    wrap(module.PushToHubMixin, "push_to_hub")(pretend_to_upload)


@adapter.patch("transformers.integrations.integration_utils", PRETEND)
def _report_to_nobody(module: Any) -> None:
    @wrap(module, "get_reporting_integration_callbacks")
    def _(original: Any, *args: Any, **kwargs: Any) -> list[Any]:
        chosen = original(*args, **kwargs)
        for name in (name for name, callback in module.INTEGRATION_TO_CALLBACK.items() if callback in chosen):
            dummy.start(name)
        return []


@adapter.patch("transformers.trainer", Mode.MINIATURE)
def _end_early(module: Any) -> None:
    evaluating: list[None] = []

    stops: list[Any] = []

    class Stop(module.TrainerCallback):  # type: ignore[misc]
        """`max_steps` stays as it is, and so does the schedule."""

        def __init__(self, accumulation: int, is_followed: bool) -> None:
            self.steps, self.is_mine, self.has_asked = 0, False, False
            self.accumulation, self.agreement = accumulation, Agreement("Trainer") if is_followed else None

        def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
            self.steps += 1
            periodic.end_step()
            if self.steps < STEPS or self.steps * args.gradient_accumulation_steps < run.batches_due:
                return
            if config.get().whole_loops or self.goes_on(args, state):
                periodic.make_cheap()
                return
            self.is_mine = not control.should_training_stop
            control.should_training_stop = control.should_log = True
            strategy = getattr(args, "eval_strategy", None) or args.evaluation_strategy
            control.should_evaluate |= strategy == "steps" and state.eval_steps <= state.max_steps
            control.should_save |= args.save_strategy == "steps"

        def on_train_end(self, args: Any, state: Any, *_: Any, **__: Any) -> None:
            if self.is_mine or args.gradient_accumulation_steps != self.accumulation:
                left = self.left(args, state)
                periodic.cut(left, left * periodic.CHEAP_SECONDS)

        def goes_on(self, args: Any, state: Any) -> bool:
            left = self.left(args, state)
            return bool(self.agreement and self.agreement.on(left > 0 and periodic.goes_on(left)))

        def left(self, args: Any, state: Any) -> int:
            """The steps that the real run has yet to take. With less accumulation, an epoch has more."""
            share = 1 if args.max_steps > 0 else args.gradient_accumulation_steps / self.accumulation
            return int(max(math.ceil(state.max_steps * share) - state.global_step, 0))

    @wrap(module.Trainer, "__init__")
    def _(original: Any, trainer: Any, /, *args: Any, **kwargs: Any) -> None:
        run.has_trainer = True
        original(trainer, *args, **kwargs)

    @wrap(module.Trainer, "train")
    def _(original: Any, trainer: Any, /, *args: Any, **kwargs: Any) -> Any:
        mark("load", has_passed=True)
        arguments, accumulation = trainer.args, trainer.args.gradient_accumulation_steps
        if not run.keeps_order and not config.get().whole_loops:
            arguments.gradient_accumulation_steps = min(accumulation, MOST_ACCUMULATION)
        accelerator = trainer.accelerator
        is_counted_twice = accelerator.gradient_accumulation_steps == accumulation  # as in older releases
        if is_counted_twice:
            accelerator.gradient_accumulation_steps = arguments.gradient_accumulation_steps
        is_followed = _has_own_code(trainer)
        stops.append(Stop(accumulation, is_followed))
        trainer.add_callback(stops[-1])
        run.is_training, run.batches_used = lambda: not evaluating, _batches_used(trainer, accumulation)
        try:
            with stage("train"), periodic.following() if is_followed else nullcontext():
                return original(trainer, *args, **kwargs)
        finally:
            run.is_training, arguments.gradient_accumulation_steps = None, accumulation
            if is_counted_twice:
                accelerator.gradient_accumulation_steps = accumulation
            trainer.remove_callback(stops.pop())
            replay.stop()

    @wrap(module.Trainer, "_maybe_log_save_evaluate")
    def _(original: Any, trainer: Any, /, *args: Any, **kwargs: Any) -> Any:
        """Only now has a callback shown what it does with a log, an evaluation or a save."""
        is_stopping = bool(stops) and stops[-1].is_mine and trainer.control.should_log
        result = original(trainer, *args, **kwargs)
        if is_stopping and not stops[-1].has_asked and stops[-1].goes_on(trainer.args, trainer.state):
            trainer.control.should_training_stop = stops[-1].is_mine = False
        if is_stopping:
            stops[-1].has_asked = True
        return result

    @wrap(module.Trainer, "training_step")
    def _(original: Any, trainer: Any, /, *args: Any, **kwargs: Any) -> Any:
        """Of a replayed step's batches the last is enough, unless the user's own code may count them."""
        if replay.is_on() and stops and not stops[-1].agreement and not trainer.accelerator.sync_gradients:
            return module.torch.zeros((), device=trainer.args.device)
        return original(trainer, *args, **kwargs)

    @wrap(module.Trainer, "floating_point_ops")
    def _(original: Any, /, *args: Any, **kwargs: Any) -> Any:
        return 0 if replay.is_on() else original(*args, **kwargs)  # counting walks all the layers

    def evaluate(original: Any, /, *args: Any, **kwargs: Any) -> Any:
        evaluating.append(None)
        try:
            with stage("evaluate"):
                return original(*args, **kwargs)
        finally:
            evaluating.pop()

    # A subclass may replace `evaluate` and keep the loop, or the other way round. Not every release has the last two.
    for name in ("evaluate", "predict", "evaluation_loop", "_evaluate", "_determine_best_metric"):
        if not name.startswith("_") or hasattr(module.Trainer, name):
            wrap(module.Trainer, name)(evaluate)


def _has_own_code(trainer: Any) -> bool:
    parts = (trainer, trainer.model, *trainer.callback_handler.callbacks)
    return bool(getattr(trainer, "compute_loss_func", None)) or not all(
        is_library(type(each).__module__) for each in parts
    )


def _batches_used(trainer: Any, accumulation: int) -> int | None:
    """By each rank that runs here. One rank reads a stream for all."""
    arguments = trainer.args
    is_shared = not hasattr(trainer.train_dataset, "__len__")
    share = (ranks.ranks_asked() or max(arguments.world_size, gpu_count())) / (1 if is_shared else arguments.world_size)
    return math.ceil(arguments.max_steps * accumulation * share) if arguments.max_steps > 0 else None


@adapter.patch("transformers.trainer", Mode.MINIATURE, optional="resuming from a real checkpoint")
def _resume_without_weights(module: Any) -> None:
    def restore(original: Any, trainer: Any, folder: Any, *args: Any, **kwargs: Any) -> Any:
        if folder and holds_real_weights(folder):
            return journal.skipped("weights", NOT_LOADED)
        return original(trainer, folder, *args, **kwargs)

    wrap(module.Trainer, "_load_from_checkpoint")(restore)
    wrap(module.Trainer, "_load_optimizer_and_scheduler")(restore)

    @wrap(module.Trainer, "_load_best_model")
    def restore_best(original: Any, trainer: Any) -> Any:
        if holds_real_weights(trainer.state.best_model_checkpoint):
            return journal.skipped("weights", NOT_LOADED)
        return original(trainer)


@adapter.patch("transformers.integrations.peft", Mode.MINIATURE, optional="loading a real adapter")
def _attach_a_fresh_adapter(module: Any) -> None:
    @wrap(module.PeftAdapterMixin, "load_adapter")
    def load(original: Any, model: Any, peft_model_id: Any = None, adapter_name: Any = None, **kwargs: Any) -> Any:
        if peft_model_id is None or (os.path.exists(peft_model_id) and not holds_real_weights(peft_model_id)):
            return original(model, peft_model_id, adapter_name, **kwargs)
        from peft import PeftConfig

        journal.skipped("weights", NOT_LOADED)
        adapter_config = PeftConfig.from_pretrained(peft_model_id)
        adapter_config.inference_mode = not kwargs.get("is_trainable", False)
        model.add_adapter(adapter_config, adapter_name)
        nothing_amiss = ("missing_keys", "unexpected_keys", "mismatched_keys", "error_msgs")
        return SimpleNamespace(to_dict=lambda: {name: [] for name in nothing_amiss})  # for `output_loading_info`
