"""Attention that needs a GPU runs as transformers' default. Other libraries and the script see what they asked for."""

import re
import sys
from typing import Any

from ftlog_probe.adapters.transformers import adapter
from ftlog_probe.core import journal
from ftlog_probe.core.calls import replace, wrap
from ftlog_probe.core.config import Mode

_NEEDS_A_GPU = re.compile(r"(paged\|)?(flash_attention_[234]|flex_attention|[\w.-]+/.+)").fullmatch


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
    def choose(original: Any, model_class: Any, config: Any, *args: Any, **kwargs: Any) -> Any:
        held = getattr(config, "_attn_implementation_internal", None)
        asked = "flash_attention_2" if kwargs.get("use_flash_attention_2") else getattr(held, "asked", held)
        if not _is_replaced(model_class, asked):
            return original(model_class, config, *args, **kwargs)
        config._attn_implementation = None
        kwargs.pop("use_flash_attention_2", None)
        config = original(model_class, config, *args, **kwargs)
        config._attn_implementation = _standing_in(config._attn_implementation_internal or "eager", asked)
        return config


def _is_replaced(model: Any, asked: Any) -> bool:
    """What the model does not support is left for the library to refuse."""
    if not (isinstance(asked, str) and _NEEDS_A_GPU(asked)):
        return False
    kinds = ("flex_attn",) if asked.endswith("flex_attention") else ("flash_attn", "flash_attn_2")
    return "/" in asked or any(getattr(model, f"_supports_{kind}", False) for kind in kinds)


def _standing_in(default: str, asked: Any) -> StandIn:
    journal.skipped("engine" if asked.endswith("flex_attention") else "kernel", f"the kernel of {asked}")
    chosen = StandIn(default)
    chosen.asked = asked
    return chosen


@adapter.patch("transformers.configuration_utils", Mode.MINIATURE)
def _show_what_was_asked(module: Any) -> None:
    held = module.PretrainedConfig._attn_implementation

    def get(config: Any) -> Any:
        value = held.fget(config)
        if not isinstance(value, StandIn):
            return value
        frame = sys._getframe(1)
        while frame.f_back and frame.f_code.co_name == "__getattribute__":
            frame = frame.f_back
        is_modelling = frame.f_globals.get("__name__", "").startswith(("transformers.", "transformers_modules."))
        return value if is_modelling else value.asked

    replace(module.PretrainedConfig, _attn_implementation=held.getter(get))
