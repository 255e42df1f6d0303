"""At full size: models with weights that have a shape and no values, two optimizer steps, and an evaluation."""

import copy
from contextlib import suppress
from typing import Any

from ftlog_probe.adapters.transformers import adapter
from ftlog_probe.adapters.transformers.loading import hub_options
from ftlog_probe.core import config as probe_config
from ftlog_probe.core import journal
from ftlog_probe.core.calls import answer, replace, wrap
from ftlog_probe.core.config import Mode
from ftlog_probe.core.releases import installed, is_older
from ftlog_probe.device.meta import measurement
from ftlog_probe.device.meta.measurement import progress
from ftlog_probe.observe import sites
from ftlog_probe.observe.model import inside
from ftlog_probe.observe.state import MOST_ACCUMULATION, STEPS, run
from ftlog_probe.shrink.checkpoints import dtype_of

_MASKLESS = "maskless"
_A_ROUND_STEP = 252_000_000  # a multiple of every usual interval


class _Loaded:
    """A model is built under zero.Init only once the TrainingArguments are there."""

    has_arguments = before_arguments = False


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

    base = module.PreTrainedModel

    def fuse_kernels(model: Any) -> None:
        if (options := probe_config.get().liger) is not None:
            liger.install(inside(model), options)

    measurement.preparations.append(fuse_kernels)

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
        bits = _bits(config, kwargs)
        attention = kwargs.get("attn_implementation") or getattr(config, "_attn_implementation_internal", None)
        attention = "flash_attention_2" if kwargs.get("use_flash_attention_2") else attention
        with _disable_current_modes():  # building it takes more than loading does
            dtype = _dtype(config, kwargs, bits)
            model = model_class._from_config(config, torch_dtype=dtype, attn_implementation=attention)
            if bits:
                _quantize(model, bits)
        if measurement.is_counting():
            measurement.simulator().hold(model)
        _Loaded.before_arguments |= not _Loaded.has_arguments
        with suppress(OSError):
            if model.can_generate():
                model.generation_config = module.GenerationConfig.from_pretrained(name, **hub_options(kwargs))
        model.name_or_path = model.config.name_or_path = name
        return model.eval()

    @wrap(base, "save_pretrained")
    def _(_: Any, model: Any, save_directory: Any, *args: Any, **kwargs: Any) -> None:
        model.config.save_pretrained(save_directory)


@adapter.patch("transformers.modeling_utils", Mode.FULL_SIZE, since="4.46")
def _resize_without_values(module: Any) -> None:
    @wrap(module.PreTrainedModel, "resize_token_embeddings")
    def _(
        original: Any, model: Any, new_num_tokens: Any = None, pad_to_multiple_of: Any = None, *_: Any, **__: Any
    ) -> Any:
        return original(model, new_num_tokens, pad_to_multiple_of, mean_resizing=False)


@adapter.patch("transformers.pipelines.base", Mode.FULL_SIZE, optional="the memory of a pipeline")
def _keep_a_pipeline_on_the_gpu(module: Any) -> None:
    """It sees no GPU, and would move the model to the CPU."""
    wrap(module.Pipeline, "__init__")(lambda original, *args, **kwargs: original(*args, **kwargs | {"device": "meta"}))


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


def _bits(config: Any, options: dict[str, Any]) -> Any:
    from transformers import BitsAndBytesConfig

    given = vars(config).pop("quantization_config", None) or options.get("quantization_config")
    if not given and (options.get("load_in_4bit") or options.get("load_in_8bit")):
        given = {key: value for key, value in options.items() if key.startswith(("load_in_", "bnb_"))}
    bits = BitsAndBytesConfig.from_dict(given) if isinstance(given, dict) else given
    if bits and getattr(bits, "llm_int8_skip_modules", None) not in (None, [], ["lm_head"]):
        journal.give_up("Quantizing only some of the layers is not modelled.")
    return bits


def _dtype(config: Any, options: dict[str, Any], bits: Any) -> Any:
    """Unless it is told, transformers 5 keeps the checkpoint's, and 4 takes float32, or float16 when it quantizes."""
    import torch

    unsaid = "auto" if not is_older(installed("transformers"), "5.0") else "float16" if bits else "float32"
    dtype = options.get("dtype") or options.get("torch_dtype") or unsaid
    dtype = (dtype_of(config) or "float32") if dtype == "auto" else dtype
    return getattr(torch, dtype) if isinstance(dtype, str) else dtype


def _quantize(model: Any, bits: Any) -> None:
    import torch
    from transformers.pytorch_utils import Conv1D
    from transformers.quantizers import AutoHfQuantizer

    from ftlog_probe.adapters.bitsandbytes.packed import packed_layer

    kept = model.get_output_embeddings() or [*model.children()][-1]  # the output layer stays as it is
    for name, layer in [*model.named_modules()]:
        if type(layer) in (torch.nn.Linear, Conv1D) and layer is not kept:
            outputs, inputs = layer.weight.shape if type(layer) is torch.nn.Linear else layer.weight.shape[::-1]
            parent, _, own = name.rpartition(".")
            setattr(model.get_submodule(parent), own, packed_layer(layer, outputs, inputs, bits))
    setattr(model, "is_loaded_in_8bit" if bits.load_in_8bit else "is_loaded_in_4bit", True)
    model.hf_quantizer = AutoHfQuantizer.from_config(bits, pre_quantized=False)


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
        measurement.begin(trainer.model, trains=True)
        trainer.add_callback(Stop(trainer))
        progress.is_in_trainer = True
        with suppress(_Settled):
            original(trainer)
        progress.is_in_trainer, trainer.is_in_train = False, False
        progress.pass_visited()
        measurement.end_step()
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
