"""At full size: the dtype or the quantization that `from_pretrained` would give each weight."""

from typing import Any

from ftlog_probe.core.releases import installed, is_older
from ftlog_probe.shrink.checkpoints import dtype_of


def quantization(config: Any, options: dict[str, Any]) -> Any:
    from transformers import BitsAndBytesConfig

    given = vars(config).pop("quantization_config", None) or options.get("quantization_config")
    if not given and (options.get("load_in_4bit") or options.get("load_in_8bit")):
        given = {key: value for key, value in options.items() if key.startswith(("load_in_", "bnb_"))}
    return BitsAndBytesConfig.from_dict(given) if isinstance(given, dict) else given


def dtype(config: Any, options: dict[str, Any], bits: Any) -> Any:
    """Unless it is told, transformers 5 keeps the checkpoint's, and 4 takes float32, or float16 when it quantizes."""
    import torch

    unsaid = "auto" if not is_older(installed("transformers"), "5.0") else "float16" if bits else "float32"
    chosen = options.get("dtype") or options.get("torch_dtype") or unsaid
    chosen = (dtype_of(config) or "float32") if chosen == "auto" else chosen
    return getattr(torch, chosen) if isinstance(chosen, str) else chosen


def keep_in_float32(model: Any, loaded_as: Any, bits: Any) -> None:
    """A model names the layers that would overflow. In T5 they are about a fifth of the weights."""
    import torch

    kept = _named_by(model, "_keep_in_fp32_modules_strict")
    if loaded_as == torch.float16 or (bits and is_older(installed("transformers"), "5.0")):
        kept += _named_by(model, "_keep_in_fp32_modules")
    for name, weight in model.named_parameters():
        if any(each in _path(name) for each in kept):
            weight.data = weight.data.float()


def quantize(model: Any, bits: Any) -> None:
    import torch
    from transformers.pytorch_utils import Conv1D
    from transformers.quantizers import AutoHfQuantizer

    from ftlog_probe.adapters.bitsandbytes.packed import packed_layer

    kept = model.get_output_embeddings() or [*model.children()][-1]  # the output layer stays as it is
    skipped = [_path(each) for each in getattr(bits, "llm_int8_skip_modules", None) or ()]
    skipped += _named_by(model, "_keep_in_fp32_modules")
    for name, layer in [*model.named_modules()]:
        is_kept = layer is kept or any(each in _path(name) for each in skipped)
        if type(layer) in (torch.nn.Linear, Conv1D) and not is_kept:
            outputs, inputs = layer.weight.shape if type(layer) is torch.nn.Linear else layer.weight.shape[::-1]
            parent, _, own = name.rpartition(".")
            setattr(model.get_submodule(parent), own, packed_layer(layer, outputs, inputs, bits))
    setattr(model, "is_loaded_in_8bit" if bits.load_in_8bit else "is_loaded_in_4bit", True)
    model.hf_quantizer = AutoHfQuantizer.from_config(bits, pre_quantized=False)


def _path(name: str) -> str:
    """Releases nest a language model in different ways, and a checkpoint names layers as the one that saved it did."""
    return ".".join(["", *(part for part in name.split(".") if part not in ("model", "language_model")), ""])


def _named_by(model: Any, attribute: str) -> list[str]:
    return [_path(name) for part in model.modules() for name in getattr(part, attribute, None) or ()]
