"""peft: which adapter trains, and what becomes of its weights."""

import os
from typing import Any

from ftlog_probe.core import journal
from ftlog_probe.core.adapter import Adapter
from ftlog_probe.core.calls import Watching, watch, wrap
from ftlog_probe.core.config import OBSERVE, Mode
from ftlog_probe.observe.saved import saves
from ftlog_probe.observe.state import as_stage, emit_settings, plain
from ftlog_probe.record import feeding
from ftlog_probe.shrink.checkpoints import NOT_LOADED

adapter = Adapter("peft", oldest="0.10", newest="0.22")
_LORA_KEYS = ("r", "lora_alpha", "lora_dropout", "target_modules", "modules_to_save", "task_type", "inference_mode")


@adapter.patch("peft.utils.save_and_load", Mode.MINIATURE, optional="loading a real adapter")
def _fetch_no_adapter(module: Any) -> None:
    @wrap(module, "load_peft_weights")
    def read(original: Any, model_id: Any, *args: Any, **kwargs: Any) -> Any:
        if os.path.exists(model_id):
            return original(model_id, *args, **kwargs)
        journal.skipped("weights", NOT_LOADED)
        return {}


@adapter.patch("peft.tuners.lora.layer", Mode.MINIATURE)
def _watch_merging(module: Any) -> None:
    def merge(original: Any, layer: Any, /, *args: Any, **kwargs: Any) -> Any:
        saves.covered.update(id(weight) for name, weight in layer.named_parameters() if "lora_" in name)
        return original(layer, *args, **kwargs)

    @wrap(module.LoraLayer, "__init__")
    def build(original: Any, layer: Any, /, *args: Any, **kwargs: Any) -> None:
        original(layer, *args, **kwargs)
        if type(layer) not in watched and hasattr(layer, "merge"):  # each kind of layer merges in its own way
            watched.add(type(layer))
            wrap(type(layer), "merge")(merge)

    watched: set[type] = set()


@adapter.patch("peft.peft_model", Mode.MINIATURE)
def _watch_prompts(module: Any) -> None:
    @wrap(module.PeftModel, "get_prompt_embedding_to_save")
    def _(original: Any, model: Any, adapter_name: str) -> Any:
        """Prompt learning saves what its encoder puts out, which is all that the model needs of it."""
        saves.covered.update(map(id, model.prompt_encoder[adapter_name].parameters()))
        return original(model, adapter_name)


@adapter.patch("peft.tuners.tuners_utils", Mode.MINIATURE)
def _mark_the_stage(module: Any) -> None:
    as_stage(module.BaseTuner, "inject_adapter", "load")


@adapter.patch("peft.tuners.tuners_utils", Mode.FULL_SIZE, optional="the memory of a second adapter", since="0.12")
def _move_further_adapters(module: Any) -> None:
    @wrap(module.BaseTunerLayer, "_move_adapter_to_device_of_base_layer")
    def _(original: Any, layer: Any, adapter_name: str, *args: Any, **kwargs: Any) -> None:
        """peft moves none where one is on the meta device already, as when DPO adds its reference."""
        original(layer, adapter_name, *args, **kwargs)
        for held in (getattr(layer, name, None) for name in layer.adapter_layer_names):
            if held is not None and adapter_name in held and any(each.is_meta for each in held.parameters()):
                held[adapter_name] = held[adapter_name].to("meta")


@adapter.patch("peft", OBSERVE)
def _observe(module: Any) -> None:
    feeding.model_classes.append(module.PeftModel)

    @watch(module.LoraConfig, "__post_init__")
    def check(config: Any) -> Watching:
        _emit(config)
        yield

    @watch(module.tuners.tuners_utils.BaseTuner, "inject_adapter")
    def inject(tuner: Any, model: Any, adapter_name: str, *_: Any, **__: Any) -> Watching:
        config = tuner.peft_config[adapter_name]
        # A frozen adapter, as a reference model has, does not displace the one that trains.
        if hasattr(config, "lora_alpha"):
            _emit(config, is_used=not config.inference_mode)
        yield


def _emit(config: Any, is_used: bool = False) -> None:
    emit_settings("adapter", {f"lora.{name}": plain(getattr(config, name, None)) for name in _LORA_KEYS}, is_used)
