"""Attention that needs a GPU runs as transformers' default. Other libraries and the script see what they asked for."""

import re
import sys
from functools import WRAPPER_ASSIGNMENTS, update_wrapper
from typing import Any

from ftlog_probe.adapters.gpu_packages import serving
from ftlog_probe.adapters.gpu_packages.members import need
from ftlog_probe.adapters.transformers import adapter
from ftlog_probe.core import config, journal
from ftlog_probe.core.calls import fail_as_on_a_gpu, pass_on, replace, wrap
from ftlog_probe.core.config import PRETEND, Mode
from ftlog_probe.core.frames import is_users
from ftlog_probe.device.view import package_of

_NEEDS_A_GPU = re.compile(r"(paged\|)?(flash_attention_[234]|flex_attention|[\w.-]+/.+)").fullmatch
_PROJECTS = {
    "flash_attention_2": "flash-attn",
    "flash_attention_3": "flash-attn-3",
    "flash_attention_4": "flash-attn-4",
}
# These ask for flash attention's package only once their config has named it.
_ASK_WHEN_TOLD = ("axolotl", "llamafactory")


class StandIn(str):
    asked: str


@adapter.patch("transformers.modeling_utils", Mode.MINIATURE, since="4.54")
def _run_the_default(module: Any) -> None:
    @wrap(module.PreTrainedModel, "_check_and_adjust_attn_implementation")
    def choose(original: Any, model: Any, attn_implementation: Any, *args: Any, **kwargs: Any) -> Any:
        asked = getattr(attn_implementation, "asked", attn_implementation)
        if not _is_replaced(model, asked):
            return original(model, attn_implementation, *args, **kwargs)
        return _standing_in(original(model, None, *args, **kwargs), asked)


@adapter.patch("transformers.modeling_utils", Mode.MINIATURE, before="4.54")
def _set_the_default(module: Any) -> None:
    @wrap(module.PreTrainedModel, "_autoset_attn_implementation")
    def choose(original: Any, model_class: Any, model_config: Any, *args: Any, **kwargs: Any) -> Any:
        held = getattr(model_config, "_attn_implementation_internal", None)
        asked = "flash_attention_2" if kwargs.get("use_flash_attention_2") else getattr(held, "asked", held)
        if not _is_replaced(model_class, asked):
            return original(model_class, model_config, *args, **kwargs)
        model_config._attn_implementation = None
        kwargs.pop("use_flash_attention_2", None)
        model_config = original(model_class, model_config, *args, **kwargs)
        model_config._attn_implementation = _standing_in(model_config._attn_implementation_internal or "eager", asked)
        return model_config


def _is_replaced(model: Any, asked: Any) -> bool:
    """What the model does not support is left for the library to refuse."""
    if not (isinstance(asked, str) and _NEEDS_A_GPU(asked)):
        return False
    kinds = ("flex_attn",) if asked.endswith("flex_attention") else ("flash_attn", "flash_attn_2")
    return "/" in asked or any(getattr(model, f"_supports_{kind}", False) for kind in kinds)


def _standing_in(default: str, asked: Any) -> StandIn:
    journal.skipped("engine" if asked.endswith("flex_attention") else "kernel", f"the kernel of {asked}")
    if project := "kernels" if "/" in asked else _PROJECTS.get(asked.rpartition("|")[2]):
        need(project)
    chosen = StandIn(default)
    chosen.asked = asked
    return chosen


@adapter.patch("transformers.integrations.flash_attention", Mode.MINIATURE, since="4.48")
def _attend_by_default(module: Any) -> None:
    @wrap(module, "flash_attention_forward")
    def _(original: Any, layer: Any, /, *args: Any, **kwargs: Any) -> Any:
        """A layer of the job's own looks up what was asked for, though its mask was made for the default."""
        from transformers.integrations.sdpa_attention import sdpa_attention_forward

        held = getattr(getattr(layer, "config", None), "_attn_implementation_internal", None)
        if not isinstance(held, StandIn):
            return original(layer, *args, **kwargs)
        return pass_on(sdpa_attention_forward, layer, *args, **kwargs | {"softcap": None, "s_aux": None})


@adapter.patch("transformers.modeling_utils", Mode.MINIATURE)
def _refuse_as_flash_attention_does(module: Any) -> None:
    import torch

    from ftlog_probe.device import autocast

    def call(model: Any, /, *args: Any, **kwargs: Any) -> Any:
        asked = getattr(vars(model.config).get("_attn_implementation_internal"), "asked", "")
        if "flash" in asked and model.base_model is model:  # by now, within the autocast of the outer model
            _check_the_gpu(asked)
            # transformers casts float32 inputs to autocast's dtype, or else to that of the weights.
            layers = (each for each in model.modules() if isinstance(each, torch.nn.Linear))
            if not autocast.is_on() and {layer.weight.dtype for layer in layers} == {torch.float32}:
                fail_as_on_a_gpu("FlashAttention only support fp16 and bf16 data type")
        return pass_on(torch.nn.Module.__call__, model, *args, **kwargs)

    replace(module.PreTrainedModel, __call__=call)


def _check_the_gpu(asked: str) -> None:
    capability, version = config.get().gpu_capability, int(asked[-1]) if asked[-2:] in ("_3", "_4") else 2
    tables = sys.modules.get("transformers.modeling_flash_attention_utils")
    stated = getattr(tables, "FLASH_ATTENTION_COMPATIBILITY_MATRIX", {}).get(version, {})
    if version > 2 and capability < (least := stated.get("cuda_min_major_version", 9)):
        fail_as_on_a_gpu(
            f"FlashAttention{version} has been toggled on, but it cannot be used due to the following error: "
            f"FlashAttention{version} requires compute capability >= {least}, but found {capability}",
            ImportError,
        )
    if capability < 8:
        fail_as_on_a_gpu("FlashAttention only supports Ampere GPUs or newer.")


@adapter.patch("transformers.configuration_utils", Mode.MINIATURE)
def _show_what_was_asked(module: Any) -> None:
    held = module.PretrainedConfig._attn_implementation

    def get(model_config: Any) -> Any:
        value = held.fget(model_config)
        if not isinstance(value, StandIn):
            return value
        frame = sys._getframe(1)
        while frame.f_back and frame.f_code.co_name == "__getattribute__":
            frame = frame.f_back
        is_modelling = frame.f_globals.get("__name__", "").startswith(("transformers.", "transformers_modules."))
        return value if is_modelling else value.asked

    replace(module.PretrainedConfig, _attn_implementation=held.getter(get))


@adapter.patch("transformers.utils.import_utils", PRETEND)
def _answer_for_the_machine_that_trains(module: Any) -> None:
    def answering(original: Any, package: str) -> Any:
        def is_available(*args: Any, **kwargs: Any) -> Any:
            caller = sys._getframe(1)
            is_meant = is_users(caller.f_code.co_filename) and serving.is_there(package)
            return is_meant or package_of(caller) in _ASK_WHEN_TOLD or pass_on(original, *args, **kwargs)

        return update_wrapper(is_available, original, (*WRAPPER_ASSIGNMENTS, "cache_clear"))

    packages = {"is_flash_attn_2_available": "flash_attn", "is_flash_attn_3_available": "flash_attn_interface"}
    replace(module, **{name: answering(vars(module)[name], packages[name]) for name in packages.keys() & vars(module)})


@adapter.patch("transformers.dynamic_module_utils", PRETEND, optional="a model's own code that imports flash_attn")
def _let_a_models_code_import(module: Any) -> None:
    @wrap(module, "get_imports")
    def _(original: Any, *args: Any, **kwargs: Any) -> list[str]:
        """transformers would try these itself, and a library gets no stand-in."""
        return [name for name in original(*args, **kwargs) if not serving.has_stand_in(name)]
