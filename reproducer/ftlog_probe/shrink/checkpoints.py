"""Tells the files that this rehearsal wrote from the user's, and makes random checkpoints in place of the user's."""

import atexit
import copy
import inspect
import os
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NoReturn

from ftlog_probe.core import config as probe_config
from ftlog_probe.core import journal
from ftlog_probe.core.calls import pass_on
from ftlog_probe.shrink import configs

NOT_LOADED = "loading the weights of an earlier run"
_made: dict[tuple[type, str], str] = {}
_untried: list[tuple[Any, Any]] = []


def _is_new(path: Path) -> bool:
    return path.stat().st_mtime >= os.stat(journal.path_of(probe_config.FILE)).st_mtime


def _weights(folder: str) -> list[Path]:
    patterns = ("*.safetensors", "*model*.bin", "*.distcp")
    return [path for pattern in patterns for path in Path(folder).glob(pattern) if path.is_file()]


def holds_real_weights(folder: str) -> bool:
    weights = _weights(folder)
    return bool(weights) and not any(map(_is_new, weights))


def is_own(folder: str) -> bool:
    """Whether this rehearsal saved a model there. If it left the weights out, loading must fail as it really would."""
    config = Path(folder, "config.json")
    if not config.is_file():
        return any(map(_is_new, _weights(folder)))
    return configs.REAL.encode() in config.read_bytes() and _is_new(config) and not holds_real_weights(folder)


def dtype_of(config: Any) -> Any:
    return vars(config).get("dtype") or vars(config).get("torch_dtype")


def random_checkpoint(model_class: Any, config: Any) -> str:
    """A folder from which any release's `from_pretrained` loads the miniature."""
    import safetensors.torch
    import torch

    key = (model_class, config.to_json_string(use_diff=False))
    if key not in _made:
        with torch.random.fork_rng([]), configs.aside():
            torch.default_generator.manual_seed(0)  # the same on every rank
            model = _miniature(model_class, config)
        dtype = dtype_of(config) if isinstance(dtype_of(config), torch.dtype) else torch.float32
        # A tied weight is stored once, under its first name.
        first = {id(weight): name for name, weight in reversed(model.state_dict(keep_vars=True).items())}
        state = model.to(dtype).state_dict()
        _made[key] = folder = tempfile.mkdtemp(prefix="miniature")
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
        tensors = {name: state[name].contiguous().clone() for name in first.values()}
        # Not by save_pretrained, which writes on rank 0 only.
        safetensors.torch.save_file(tensors, os.path.join(folder, "model.safetensors"), {"format": "pt"})
        config.to_json_file(os.path.join(folder, "config.json"))
    return _made[key]


def _miniature(model_class: Any, config: Any) -> Any:
    if not configs.is_shrunk(config):
        return pass_on(model_class, copy.deepcopy(config))
    _untried.append((model_class, copy.deepcopy(config)))
    try:
        return model_class(copy.deepcopy(config))
    except Exception as error:
        configs.full_size(model_class, config)  # what this raises, the real run raises too
        _give_up(model_class, error)


def trust_the_miniatures() -> None:
    """For a library that changes the models' classes, so that they run only as it has loaded them."""
    _untried.clear()


def try_the_miniatures() -> None:
    """For a forward pass that has failed. An architecture can tie its sizes in ways unknown here, which is no fault of
    the job's. Nothing is tried sooner, since a job may complete its model after loading it.
    """
    import torch

    while _untried:
        model_class, config = _untried.pop()
        with torch.random.fork_rng([]), configs.aside():
            error = _failure_of(model_class(copy.deepcopy(config)), "cpu")
            if error and repr(error) != repr(_failure_of(configs.full_size(model_class, config), "meta")):
                _give_up(model_class, error)


def _failure_of(model: Any, device: str) -> Exception | None:
    import torch

    if not model.can_generate() or model.main_input_name != "input_ids":
        return None
    ids = torch.arange(4, 12, device=device).unsqueeze(0)
    inputs = {"decoder_input_ids": ids} if model.config.is_encoder_decoder else {}
    if "use_cache" in inspect.signature(model.forward).parameters:
        inputs["use_cache"] = device == "meta"  # with no cache, transformers reads the positions' values
    try:
        with torch.no_grad(), torch.autocast("cpu", enabled=False):  # the failed pass may have been under one
            model.eval().float()(input_ids=ids, **inputs)
    except Exception as error:
        return error
    return None


def _give_up(model_class: Any, error: Exception) -> NoReturn:
    journal.give_up(f"ftlog cannot make a working miniature of {model_class.__name__} ({error!r:.200}).")


def narrow_for(given: Mapping[str, Any], model: Any) -> dict[str, Any]:
    """The model's tensors for those given ones that would fit the real model. Others must still be refused."""
    import torch

    own = dict(model.named_parameters(remove_duplicate=False)) | dict(model.named_buffers(remove_duplicate=False))
    shapes = {name: getattr(given[name], "shape", None) for name in own.keys() & given.keys()}
    unfit = {name: shape for name, shape in shapes.items() if shape is not None and shape != own[name].shape}
    pairs = configs.dimensions() if unfit else set()
    return {
        name: torch.zeros_like(own[name], device="cpu") if own[name].is_meta else own[name].detach()
        for name, shape in unfit.items()
        if len(shape) == own[name].ndim
        and all(pair[0] == pair[1] or pair in pairs for pair in zip(shape, own[name].shape, strict=True))
    }
