"""The files that say how a run is spread over GPUs: accelerate's config, DeepSpeed's JSON and the Trainer's FSDP one."""

import re
from pathlib import Path
from typing import Any

from ftlog.base.documents import load_yaml
from ftlog.base.errors import InputError
from ftlog.base.files import read_document
from ftlog.run.settings import Origin, Settings

_DEEPSPEED, _FSDP, _FSDP_CONFIG = "training.deepspeed", "training.fsdp", "training.fsdp_config"
_KINDS = ("NO", "MULTI_GPU", "FSDP", "DEEPSPEED")


def use_sharding(settings: Settings, path: Path) -> None:
    """Takes an accelerate or a DeepSpeed config in place of what the run itself names."""
    document, origin = _read(path), Origin("script", str(path))
    if "distributed_type" in document:
        _use_accelerate(settings, document, path, origin)
    elif "zero_optimization" in document:
        settings.forget(_FSDP)
        settings.put(_DEEPSPEED, document, origin)
    else:
        raise InputError(
            f"{path} has neither accelerate's distributed_type nor DeepSpeed's zero_optimization; check the path"
        )


def read_named_files(settings: Settings, folder: Path) -> None:
    """Puts a config in place of its path. One that is not found stays a path, and gives no figure for memory."""
    for key in (_DEEPSPEED, _FSDP_CONFIG):
        if path := _found(settings.get(key), folder):
            settings.put(key, _read(path), Origin("script", str(path)))


def _use_accelerate(settings: Settings, document: dict[str, Any], path: Path, origin: Origin) -> None:
    kind = str(document["distributed_type"]).upper()
    if kind not in _KINDS or document.get("parallelism_config") or document.get("mixed_precision") == "fp8":
        options = ["parallelism_config" if document.get("parallelism_config") else "fp8" if kind in _KINDS else kind]
        settings.put("trainer.not_modelled", [*settings.get("trainer.not_modelled", ()), *options], origin)
    if re.fullmatch(r"[1-9][0-9]{0,17}", count := str(document.get("num_processes"))):
        settings.put("gpu.count", int(count), origin)
    is_stated = settings.get("training.bf16") or settings.get("training.fp16")
    if document.get("mixed_precision") in ("bf16", "fp16") and not is_stated:
        settings.put(f"training.{document['mixed_precision']}", True, origin)
    if kind == "FSDP":
        defaults = {"fsdp_version": 1, "fsdp_auto_wrap_policy": "NO_WRAP"}
        settings.forget(_DEEPSPEED)
        settings.put(_FSDP, True, origin)
        settings.put(_FSDP_CONFIG, defaults | _section(document, "fsdp_config", path), origin)
    elif kind == "DEEPSPEED":
        settings.forget(_FSDP)
        settings.put(_DEEPSPEED, _deepspeed(_section(document, "deepspeed_config", path), path), origin)


def _deepspeed(options: dict[str, Any], path: Path) -> Any:
    """The JSON that accelerate makes of its options, unless they name one."""
    if name := options.get("deepspeed_config_file"):
        return _read(_found(name, path.parent) or Path(str(name)))
    offloads = {name: {"device": options.get(f"{name}_device")} for name in ("offload_optimizer", "offload_param")}
    return {"zero_optimization": {"stage": options.get("zero_stage", 2), **offloads}}


def _found(name: object, folder: Path) -> Path | None:
    places = (Path(name), folder / name) if isinstance(name, str) and name.endswith(".json") else ()
    return next((place for place in places if place.is_file()), None)


def _section(document: dict[str, Any], name: str, path: Path) -> dict[str, Any]:
    section = document.get(name) or {}
    if not isinstance(section, dict):
        raise InputError(f"{path}: {name} is no mapping; fix it")
    return section


def _read(path: Path) -> dict[str, Any]:
    text = read_document(path, "sharding config")
    document = load_yaml(text.expandtabs(), str(path))  # JSON may be indented with tabs, and YAML may not
    if not isinstance(document, dict):
        raise InputError(f"{path} holds no options; check the path")
    return document
