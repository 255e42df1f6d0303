"""At full size: models with weights that have a shape and no values, two optimizer steps, and an evaluation."""

import copy
import gc
import os
import sys
import weakref
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from ftlog_probe.adapters.transformers import adapter, weight_formats
from ftlog_probe.adapters.transformers.loading import hub_options
from ftlog_probe.core import config as probe_config
from ftlog_probe.core.calls import answer, replace, wrap
from ftlog_probe.core.config import Mode
from ftlog_probe.core.releases import installed, is_older
from ftlog_probe.device.meta import measurement
from ftlog_probe.device.meta.measurement import progress
from ftlog_probe.device.view import sees_gpu
from ftlog_probe.observe import sites
from ftlog_probe.observe.model import inside
from ftlog_probe.observe.state import MOST_ACCUMULATION, STEPS, run

_MASKLESS = "maskless"
_A_ROUND_STEP = 252_000_000  # a multiple of every usual interval


class _Loaded:
    """A model is built under zero.Init only once the TrainingArguments are there."""

    has_arguments = before_arguments = False
    trainer: Callable[[], Any] = answer(None)  # a weak reference to the one that trains


class _Settled(BaseException):
    """Leaves `Trainer.train` at once, since its end would load and save weights."""


class _Metrics(dict[str, float]):
    def __missing__(self, name: str) -> float:
        return 1.0


@adapter.patch("transformers.modeling_utils", Mode.FULL_SIZE)
def _load_shapes(module: Any) -> None:
    import torch
    from torch.utils._python_dispatch import _disable_current_modes

    from ftlog_probe.adapters.transformers import liger, releases
    from ftlog_probe.device.meta import host

    base = module.PreTrainedModel

    def fuse_kernels(model: Any) -> None:
        if (options := probe_config.get().liger) is not None and inside(model):
            liger.install(inside(model), options, _Loaded.trainer())

    measurement.preparations.extend([fuse_kernels, _drop_no_layers])

    @wrap(base, "__getattr__")
    def _(original: Any, model: Any, name: str) -> Any:
        """For a script that prints it. With one, the libraries would take the model for one that accelerate placed."""
        return {"": 0} if name == "hf_device_map" and sees_gpu(sys._getframe(2)) else original(model, name)

    @wrap(base, "_from_config")
    def _(original: Any, model_class: Any, config: Any, **kwargs: Any) -> Any:
        measurement.simulator()
        if is_flash := "flash" in str(kwargs.get("attn_implementation")):
            kwargs["attn_implementation"] = _in_place_of_flash(module)
        elif kwargs.get("attn_implementation") == "sdpa":
            releases.allow_sdpa(model_class)
        with torch.device("meta"):
            model = original(model_class, config, **kwargs)
        if is_flash and model.config._attn_implementation == "sdpa":  # flash-attn does not copy keys for each head
            for part in (each for each in model.modules() if hasattr(each, "num_key_value_groups")):
                part.num_key_value_groups = 1
        releases.imitate(model, is_flash)
        return model

    @wrap(base, "from_pretrained")
    def _(_: Any, model_class: Any, pretrained_model_name_or_path: Any, *args: Any, **kwargs: Any) -> Any:
        name = str(pretrained_model_name_or_path)
        config = _config(model_class, name, kwargs)
        bits = weight_formats.quantization(config, kwargs)
        attention = kwargs.get("attn_implementation") or getattr(config, "_attn_implementation_internal", None)
        attention = "flash_attention_2" if kwargs.get("use_flash_attention_2") else attention
        with _disable_current_modes():  # building it takes more than loading does
            dtype = weight_formats.dtype(config, kwargs, bits)
            model = model_class._from_config(config, torch_dtype=dtype, attn_implementation=attention)
            weight_formats.keep_in_float32(model, dtype, bits)
            if bits:
                weight_formats.quantize(model, bits)
                model.config.quantization_config = bits
        places = _places(kwargs.get("device_map"))
        if measurement.is_counting():
            gc.collect()  # the probe's own cycles must not keep a model that the script has deleted
            if bits or places - {"cpu", "disk"} or torch.empty(0).is_meta:
                measurement.simulator().hold(model)
            else:
                host.put(measurement.simulator().ledger, model)
        _Loaded.before_arguments |= not _Loaded.has_arguments
        with suppress(OSError):
            if model.can_generate():
                model.generation_config = module.GenerationConfig.from_pretrained(name, **hub_options(kwargs))
        model.name_or_path = model.config.name_or_path = name
        return (model.eval(), defaultdict(list)) if kwargs.get("output_loading_info") else model.eval()

    @wrap(base, "save_pretrained")
    def _(_: Any, model: Any, save_directory: Any, *args: Any, **kwargs: Any) -> None:
        model.config.save_pretrained(save_directory)
        with suppress(AttributeError, ValueError):
            model.generation_config.save_pretrained(save_directory)


def _places(device_map: Any) -> set[str]:
    return set(map(str, device_map.values() if isinstance(device_map, dict) else {device_map} - {None}))


def _drop_no_layers(model: Any) -> None:
    """Speech models skip layers at random, and the step that skips none takes the most."""
    for part in model.modules():
        for holder in (part, vars(part).get("config")):
            if getattr(holder, "__dict__", {}).get("layerdrop"):
                holder.layerdrop = 0.0


@adapter.patch("transformers.generation.utils", Mode.FULL_SIZE)
def _keep_the_prompt(module: Any) -> None:
    @wrap(module.GenerationMixin, "generate")
    def _(original: Any, model: Any, /, *args: Any, **kwargs: Any) -> Any:
        """A script finds the answer by what its prompt ends with."""
        outputs = original(model, *args, **kwargs)
        ids = getattr(outputs, "sequences", outputs)
        prompt: Any = args[0] if args else kwargs.get("input_ids", kwargs.get("inputs"))
        if not model.config.is_encoder_decoder and getattr(prompt, "dtype", None) == ids.dtype and prompt.dim() == 2:
            with measurement.simulator().ledger.on_host(), measurement.simulator().counting.in_force():
                ids[:, : prompt.shape[1]] = prompt.repeat_interleave(len(ids) // len(prompt), 0)
        return outputs


@adapter.patch("transformers.modeling_utils", Mode.FULL_SIZE, since="4.46")
def _resize_without_values(module: Any) -> None:
    @wrap(module.PreTrainedModel, "resize_token_embeddings")
    def _(
        original: Any, model: Any, new_num_tokens: Any = None, pad_to_multiple_of: Any = None, *_: Any, **__: Any
    ) -> Any:
        return original(model, new_num_tokens, pad_to_multiple_of, mean_resizing=False)


@adapter.patch("transformers.pipelines.base", Mode.FULL_SIZE, optional="the memory of a pipeline")
def _keep_a_pipeline_on_the_gpu(module: Any) -> None:
    @wrap(module.Pipeline, "__init__")
    def _(original: Any, pipeline: Any, /, *args: Any, device: Any = None, **kwargs: Any) -> None:
        """It sees no GPU, and would move the model to the CPU."""
        original(pipeline, *args, **kwargs, device="meta")
        if measurement.is_counting() and str(device) not in ("-1", "cpu"):
            measurement.simulator().hold(pipeline.model)


def _is_the_users(callback: Any) -> bool:
    return not type(callback).__module__.startswith(("transformers.", "ftlog_probe."))


def _in_place_of_flash(module: Any) -> str:
    """flash-attn keeps what torch's own flash kernel keeps. Like it, an attention with no function for masks gets none."""
    if is_older(installed("transformers"), "4.53"):  # where every attention gets a mask
        from transformers.modeling_attn_mask_utils import AttentionMaskConverter

        replace(AttentionMaskConverter, _ignore_causal_mask_sdpa=staticmethod(answer(True)))
        return "sdpa"
    attend = module.ALL_ATTENTION_FUNCTIONS["sdpa"]
    # Capping the scores in a fused kernel takes no memory.
    module.ALL_ATTENTION_FUNCTIONS[_MASKLESS] = lambda *args, softcap=None, s_aux=None, **kwargs: attend(
        *args, **kwargs
    )
    return _MASKLESS


def _config(model_class: Any, name: str, options: dict[str, Any]) -> Any:
    if hasattr(options.get("config"), "to_dict"):
        return copy.deepcopy(options["config"])
    own = {
        key: value
        for key, value in options.items()
        if "dtype" not in key and key not in ("config", "quantization_config")
    }
    return model_class.config_class.from_pretrained(options.get("config") or name, return_unused_kwargs=True, **own)[0]


@adapter.patch("transformers.training_args", Mode.FULL_SIZE)
def _note_the_arguments(module: Any) -> None:
    @wrap(module.TrainingArguments, "__post_init__")
    def _(original: Any, arguments: Any) -> None:
        _Loaded.has_arguments = True
        original(arguments)


@adapter.patch("transformers.trainer", Mode.MINIATURE)
def _pass_over_its_evaluation(module: Any) -> None:
    """At full size a Trainer goes through its own set when it has trained, so the script need not run on to that."""
    is_own = [False]

    @wrap(module.Trainer, "evaluate")
    def _(original: Any, trainer: Any, /, eval_dataset: Any = None, *args: Any, **kwargs: Any) -> Any:
        earlier, is_own[0] = is_own[0], is_own[0] or eval_dataset is None or eval_dataset is trainer.eval_dataset
        try:
            return original(trainer, eval_dataset, *args, **kwargs)
        finally:
            is_own[0] = earlier

    @wrap(module.Trainer, "evaluation_loop")
    def _(original: Any, /, *args: Any, **kwargs: Any) -> Any:
        sites.Calls.are_covered = is_own[0]
        try:
            return original(*args, **kwargs)
        finally:
            sites.Calls.are_covered = False


@adapter.patch("transformers.trainer", Mode.FULL_SIZE)
def _measure_the_trainer(module: Any) -> None:
    from ftlog_probe.adapters.transformers import evaluation

    class Stop(module.TrainerCallback):  # type: ignore[misc]
        def __init__(self, trainer: Any) -> None:
            self._trainer = trainer

        def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
            self.on_epoch_end(args, state, control)
            if state.global_step < STEPS:
                return
            trainer, handler = self._trainer, self._trainer.callback_handler
            progress.is_training = True
            measurement.end_step()
            # Callbacks would act on metrics that are not there, so they stay only if one may call the model.
            handler.callbacks[:] = [each for each in handler.callbacks if progress.due and _is_the_users(each)]
            if probe_config.final().eval_batches and trainer.eval_dataset is not None:
                evaluation.measure(trainer, trainer.evaluate)
            measurement.finish_if_done()
            state.global_step = _A_ROUND_STEP
            handler.on_step_end(args, state, control)
            handler.on_epoch_end(args, state, control)
            handler.on_train_end(args, state, control)
            raise _Settled

        def on_epoch_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
            control.should_evaluate = control.should_save = control.should_log = False

    @wrap(module.Trainer, "__init__")
    def _(original: Any, trainer: Any, /, *args: Any, **kwargs: Any) -> None:
        measurement.simulator()
        run.has_trainer = True
        original(trainer, *args, **kwargs)
        if trainer.compute_metrics:  # it would get predictions that have no values
            trainer.compute_metrics = lambda *_, **__: {}

    @wrap(module.Trainer, "train")
    def _(original: Any, trainer: Any, /, *_: Any, **__: Any) -> Any:
        arguments, wanted = trainer.args, probe_config.get()
        arguments.max_steps, arguments.resume_from_checkpoint, arguments.eval_on_start = STEPS, None, False
        if not run.keeps_order:
            arguments.gradient_accumulation_steps = min(arguments.gradient_accumulation_steps, MOST_ACCUMULATION)
        if wanted.checkpoints:  # later releases read the second name
            arguments.gradient_checkpointing = arguments.activation_checkpointing = True
        if wanted.layout and wanted.layout[0] == "Zero":  # DeepSpeed casts the weights, and nothing autocasts
            trainer.accelerator.native_amp, trainer.accelerator.scaler = False, None
        progress.is_loaded_whole = _Loaded.before_arguments and wanted.has_trainer  # a stand-in's order says nothing
        measurement.end_stretch()
        _Loaded.trainer = weakref.ref(trainer)
        measurement.begin(trainer.model, trains=True, frozen=_sharded_with(trainer) if wanted.layout else ())
        trainer.add_callback(Stop(trainer))
        progress.is_in_trainer = True
        with suppress(_Settled):
            original(trainer)
        progress.is_in_trainer, trainer.is_in_train = False, False
        progress.pass_visited()
        measurement.end_step()
        _leave_results(trainer)
        return module.TrainOutput(STEPS, 1.0, _Metrics(train_loss=1.0))

    @wrap(module.Trainer, "evaluate")
    def _(original: Any, trainer: Any, /, *args: Any, **kwargs: Any) -> Any:
        return _Metrics(evaluation.measure(trainer, lambda: original(trainer, *args, **kwargs)))

    @wrap(module.Trainer, "predict")
    def _(original: Any, trainer: Any, /, *args: Any, **kwargs: Any) -> Any:
        return evaluation.measure(trainer, lambda: original(trainer, *args, **kwargs))

    @wrap(module.Trainer, "get_optimizer_cls_and_kwargs")
    def _(original: Any, arguments: Any, model: Any = None) -> Any:
        if "bit" not in (name := arguments.optim.value) and "lion" not in name:
            return original(arguments, model)
        from ftlog_probe.adapters.bitsandbytes.packed import OptimizerState

        tables = [part.weight for part in model.modules() if isinstance(part, module.nn.Embedding)] if model else []
        return OptimizerState, {"name": name, "in_32_bits": tables, "lr": arguments.learning_rate}


def _sharded_with(trainer: Any) -> list[Any]:
    """The models that trl hands to DeepSpeed, and to FSDP in the releases that can, beside the one that trains."""
    homes = [sys.modules[kind.__module__] for kind in type(trainer).__mro__ if kind.__module__.startswith("trl.")]
    is_zero = (probe_config.get().layout or ("",))[0] == "Zero"
    if not homes or not (is_zero or any("prepare_fsdp" in name for home in homes for name in vars(home))):
        return []
    held: list[Any] = [getattr(trainer, name, None) for name in ("ref_model", "teacher_model")]
    models = [each for each in held if hasattr(each, "parameters") and each is not trainer.model]
    for model in models:  # here accelerate has made it autocast, and return float32
        model.forward = vars(model).pop("_original_forward", model.forward)
    return models


def _leave_results(trainer: Any) -> None:
    """What the rest of a script may look for: a log, and a checkpoint."""
    state, arguments = trainer.state, trainer.args
    state.global_step, at = STEPS, {"epoch": 1.0, "step": STEPS}
    entries = [{"loss": 1.0, "learning_rate": arguments.learning_rate}]
    entries += [{"eval_loss": 1.0}] * (trainer.eval_dataset is not None)
    state.log_history = [_Metrics(each | at) for each in (*entries, {"train_loss": 1.0, "train_runtime": 1.0})]
    if arguments.save_strategy != "no":
        trainer.save_model(folder := os.path.join(arguments.output_dir, f"checkpoint-{STEPS}"), _internal_call=True)
        if arguments.metric_for_best_model:
            state.best_model_checkpoint, state.best_metric = folder, 1.0


@adapter.patch("peft.peft_model", Mode.FULL_SIZE, optional="the memory of an adapter that is loaded")
def _load_no_adapter_values(module: Any) -> None:
    loaded = module.torch.nn.modules.module._IncompatibleKeys
    replace(module, load_peft_weights=answer({}), set_peft_model_state_dict=lambda *_, **__: loaded([], []))


@adapter.patch("bitsandbytes.nn.modules", Mode.FULL_SIZE, optional="the memory of DoRA on 4-bit weights")
def _copy_packed_weights(module: Any) -> None:
    @wrap(module.Params4bit, "__deepcopy__")
    def _(original: Any, weight: Any, memo: Any) -> Any:
        with module.torch.device(weight.device):  # it fills an empty one, which must be on the same device
            return original(weight, memo)
