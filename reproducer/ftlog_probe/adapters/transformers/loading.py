"""Lets the real `from_pretrained` run, on a random checkpoint and on the CPU."""

import copy
import json
import os
import re
import sys
from contextlib import suppress
from typing import Any
from unittest import mock

from ftlog_probe.adapters.transformers import adapter
from ftlog_probe.core import config as probe_config
from ftlog_probe.core import journal
from ftlog_probe.core.calls import answer, replace, wrap
from ftlog_probe.core.config import PRETEND, Mode
from ftlog_probe.device import gpus, placement, sharding
from ftlog_probe.device.placement import Place
from ftlog_probe.device.view import on_cpu
from ftlog_probe.shrink import checkpoints, configs

_HUB_OPTIONS = ("cache_dir", "revision", "subfolder", "token", "local_files_only")
# These choose among the real checkpoint's files.
_FILE_OPTIONS = ("subfolder", "revision", "variant", "use_safetensors", "from_tf", "from_flax")
_GPU_OPTIONS = {"use_kernels": "kernels from the hub", "tp_plan": "tensor parallelism", "tp_size": "tensor parallelism"}
_ON_CPU = {"": "cpu"}
_IS_BY_SIZE = re.compile("auto|balanced|balanced_low_0|sequential").fullmatch
_IS_A_GPU = re.compile(r"(cuda:|cpu:)?\d+|cuda").fullmatch
_USABLE = 0.8  # of a GPU, before accelerate may offload


@adapter.patch("transformers.configuration_utils", Mode.MINIATURE)
def _shrink_when_read(module: Any) -> None:
    @wrap(module.PretrainedConfig, "from_dict")
    def _(original: Any, *args: Any, **kwargs: Any) -> Any:
        result = original(*args, **kwargs)
        configs.shrink(result[0] if isinstance(result, tuple) else result)
        return result

    @wrap(module.PretrainedConfig, "get_config_dict")
    def read(original: Any, config_class: Any, pretrained_model_name_or_path: Any, **kwargs: Any) -> Any:
        name = str(pretrained_model_name_or_path)
        if kwargs.get("gguf_file"):
            journal.give_up(f"{name} is read from a GGUF file, of which ftlog cannot make a miniature.")
        try:
            return original(config_class, pretrained_model_name_or_path, **kwargs)
        except OSError:
            if _is_hub_id(name) and not probe_config.get().download and not _is_adapter(name, kwargs):
                journal.give_up(f"{name} is neither a folder nor in the model cache: --download fetches its config.")
            raise


def _is_hub_id(name: str) -> bool:
    """`out/final` is a path that is wrong, if there is a folder `out`."""
    return bool(re.fullmatch(r"\w[\w.-]*(/[\w.-]+)?", name)) and not os.path.exists(name.partition("/")[0])


def _is_adapter(name: str, options: dict[str, Any]) -> bool:
    from huggingface_hub import try_to_load_from_cache

    return isinstance(try_to_load_from_cache(name, "adapter_config.json", options.get("cache_dir")), str)


@adapter.patch("transformers.modeling_utils", Mode.MINIATURE)
def _load_miniatures(module: Any) -> None:
    @wrap(module.PreTrainedModel, "__init__")
    def _(original: Any, model: Any, config: Any, *args: Any, **kwargs: Any) -> None:
        if hasattr(config, "to_diff_dict"):
            configs.note_built(type(model), config)
        original(model, config, *args, **kwargs)

    @wrap(module.PreTrainedModel, "from_pretrained")
    def _(original: Any, model_class: Any, pretrained_model_name_or_path: Any, *args: Any, **options: Any) -> Any:
        name = pretrained_model_name_or_path
        for option, what in _GPU_OPTIONS.items():
            if options.pop(option, None):
                journal.skipped("engine", what)
        device_map, is_limited = options.get("device_map"), bool(options.get("max_memory"))
        if _is_on_gpu(options):
            options |= {"device_map": dict(_ON_CPU), "max_memory": None}
        if name is not None:
            name = _base_model(str(name), options)
        if name is None or checkpoints.is_own(os.path.join(name, options.get("subfolder") or "")):
            folder = name
        else:
            with placement.untracked(is_on_host=True):
                folder = _miniature(model_class, name, options)
        with placement.untracked(is_on_host=True):
            result = original(model_class, folder, *args, **options)
        model = result[0] if isinstance(result, tuple) else result
        if folder != name:
            _rename(model, folder, name)
        placement.put_weights(model, _place_of(model, device_map, is_limited))
        return result


def hub_options(options: dict[str, Any]) -> dict[str, Any]:
    return {option: options[option] for option in _HUB_OPTIONS if options.get(option)}


def _base_model(name: str, options: dict[str, Any]) -> str:
    """An adapter names the model that it is for, as the Auto classes have found out by now."""
    from transformers.utils import find_adapter_config_file

    adapter_options = options.get("adapter_kwargs") or {}
    if "_adapter_model_path" in adapter_options or os.path.isfile(name):
        return name
    if not (path := find_adapter_config_file(name, **hub_options(options))):
        return name
    options["adapter_kwargs"] = adapter_options | {"_adapter_model_path": name}
    with open(path, encoding="utf-8") as file:
        has_base = os.path.exists(os.path.join(name, "config.json"))
        return name if has_base else str(json.load(file)["base_model_name_or_path"])


def _miniature(model_class: Any, name: str, options: dict[str, Any]) -> str:
    """The folder of a random checkpoint. `options` are changed so that they load it."""
    from transformers import GenerationConfig

    given = None
    if hasattr(options.get("config"), "to_dict"):
        given = options["config"] = copy.deepcopy(options["config"])
        configs.shrink(given)
    stored = _stored_config(model_class, name, given, options)
    if quantization := _on_the_fly(
        [each for each in (given, stored) if each], options.pop("quantization_config", None)
    ):
        options["quantization_config"] = quantization
    folder = checkpoints.random_checkpoint(_saved_class(model_class, stored), stored)
    with suppress(OSError, ValueError):
        generation = GenerationConfig.from_pretrained(name, **hub_options(options))
        generation.to_json_file(os.path.join(folder, "generation_config.json"))
    for option in _FILE_OPTIONS:
        options.pop(option, None)
    return folder


def _rename(model: Any, folder: str, name: str) -> None:
    holders = [*model.modules(), *configs.parts(model.config), *getattr(model, "peft_config", {}).values()]
    for holder in holders:
        values = vars(holder)
        values.update({key: name for key, value in values.items() if key.endswith("name_or_path") and value == folder})


def _is_on_gpu(options: dict[str, Any]) -> bool:
    """False also for a `device_map` that the library refuses, so that it does."""
    device_map = options.get("device_map")
    if not isinstance(device_map, dict):
        return bool(_IS_BY_SIZE(str(device_map)) or _IS_A_GPU(str(device_map)))
    places = set(map(str, device_map.values()))
    may_offload = getattr(options.get("quantization_config"), "llm_int8_enable_fp32_cpu_offload", True)
    if len(places) > 1:
        journal.skipped("engine", "spreading the model over devices")
    return places != {"cpu"} and (may_offload or not places & {"cpu", "disk"})


def _place_of(model: Any, device_map: Any, is_limited: bool) -> Place:
    """Unknown where the real model may be spread out, since accelerate's hooks then move its inputs."""
    if device_map is None and "DeepSpeed" in sharding.running:
        return None
    if device_map is None and getattr(model, "hf_quantizer", None):
        return gpus.current()
    if device_map is None:
        return placement.default_place()
    if isinstance(device_map, str) and _IS_BY_SIZE(device_map):
        is_spread = gpus.gpu_count() > 1 or is_limited or not _surely_fits(model)
        return None if is_spread else 0
    devices = device_map.values() if isinstance(device_map, dict) else [device_map]
    places = {None if each == "disk" else placement.place_named(each) for each in devices}
    return places.pop() if len(places) == 1 else None


def _surely_fits(model: Any) -> bool:
    if getattr(model, "hf_quantizer", None):
        return True  # or it is refused
    with suppress(Exception):  # a class may take more than a config
        weights = configs.full_size(type(model), model.config).num_parameters()
        return bool(weights * model.dtype.itemsize < probe_config.get().gpu_memory * _USABLE)
    return False


def _method(quantization: Any) -> str:
    values = quantization if isinstance(quantization, dict) else vars(quantization)
    method = values.get("quant_method", "bitsandbytes")
    return str(getattr(method, "value", method))


def _on_the_fly(model_configs: list[Any], asked: Any) -> Any:
    """The random checkpoint is never stored quantized, and only bitsandbytes can quantize it on a CPU."""
    from transformers import BitsAndBytesConfig

    parts = [part for config in model_configs for part in configs.parts(config)]
    stored = next((part.quantization_config for part in parts if vars(part).get("quantization_config")), None)
    if stored and asked and _method(stored) != _method(asked):
        return asked  # for the library to refuse
    for part in parts:
        vars(part).pop("quantization_config", None)
    chosen = stored or asked
    if chosen and _method(chosen) != "bitsandbytes":
        journal.skipped("engine", f"quantization by {_method(chosen)}")
        return None
    return BitsAndBytesConfig.from_dict(stored) if isinstance(stored, dict) else chosen


def _stored_config(model_class: Any, name: str, given: Any, options: dict[str, Any]) -> Any:
    """The checkpoint's config, without what the script changes in it: a head of another size must still not fit."""
    from transformers import CONFIG_MAPPING, PretrainedConfig

    values = {} if os.path.isfile(name) else PretrainedConfig.get_config_dict(name, **hub_options(options))[0]
    if not values:
        return copy.deepcopy(given) or model_class.config_class.from_pretrained(options.get("config") or name)
    kind = type(given) if given else model_class.config_class
    is_another = values.get("model_type", kind.model_type) != kind.model_type and values["model_type"] in CONFIG_MAPPING
    return (CONFIG_MAPPING[values["model_type"]] if is_another else kind).from_dict(values)


def _saved_class(asked: Any, config: Any) -> Any:
    """The class that the real checkpoint was saved from, so that a new head is still new."""
    import transformers

    name = (config.architectures or [""])[0] or ""
    for home in (transformers, sys.modules[asked.__module__]):
        found = getattr(home, name, None)
        if getattr(found, "config_class", None) is type(config):
            return found
    is_library = asked.__module__.startswith("transformers.")
    if type(config) in transformers.MODEL_MAPPING and not (is_library and asked.can_generate()):
        base = transformers.MODEL_MAPPING[type(config)]
        return base[0] if isinstance(base, tuple) else base
    return asked


@adapter.patch("transformers.utils.import_utils", PRETEND, before="4.45")
def _find_bitsandbytes(module: Any) -> None:
    replace(module, is_bitsandbytes_available=answer(module._bitsandbytes_available))


@adapter.patch("transformers.integrations.bitsandbytes", Mode.MINIATURE, since="4.45", before="5.0")
def _take_any_backend(module: Any) -> None:
    replace(module, validate_bnb_backend_availability=answer(True))


@adapter.patch("transformers.quantizers.auto", Mode.MINIATURE, since="4.38", before="5.0")
def _quantize_on_cpu(module: Any) -> None:
    def validate(original: Any, quantizer: Any, *args: Any, device_map: Any = None, **kwargs: Any) -> Any:
        with mock.patch(f"{original.__module__}.torch"):  # which then says that it has a GPU
            return original(quantizer, *args, device_map={"": 0} if device_map == _ON_CPU else device_map, **kwargs)

    for quantizer in (module.Bnb4BitHfQuantizer, module.Bnb8BitHfQuantizer):
        wrap(quantizer, "validate_environment")(validate)
        replace(quantizer, update_device_map=lambda _, device_map: device_map or dict(_ON_CPU))


@adapter.patch("transformers.pipelines.base", Mode.MINIATURE)
def _pipe_on_cpu(module: Any) -> None:
    @wrap(module.Pipeline, "__init__")
    def _(original: Any, pipeline: Any, *args: Any, device: Any = None, **kwargs: Any) -> None:
        is_named = device is not None and str(device) not in ("-1", "cpu")
        original(pipeline, *args, device=on_cpu(device) if is_named else device, **kwargs)
        if str(device) not in ("-1", "cpu"):  # whether it takes a GPU by itself depends on the release
            placement.put_weights(pipeline.model, None)
