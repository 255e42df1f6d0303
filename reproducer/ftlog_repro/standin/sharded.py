"""The sharding of a run at full size."""

from typing import Any

from ftlog.base.versions import is_older
from ftlog_probe.device.meta.sharding.layout import Layout, NotModelledError, Zero, of_deepspeed, of_fsdp
from ftlog_repro.standin.runner.spec import Spec, accumulation

_WIDTHS = ("hidden_size", "n_embd", "d_model", "dim")
_FLOATS = ("float16", "bfloat16", "float32")


def layout_of(spec: Spec) -> Layout | None:
    """Raises NotModelledError."""
    layout = _stated(spec)
    if not layout:
        return None
    optimizer = str(spec.get("optimizer.class") or spec.get("training.optim")).lower()
    if "adafactor" in optimizer or "adagrad" in optimizer:
        raise NotModelledError(f"{optimizer} under {layout} is not modelled")
    if layout.offloads_optimizer and ("adam" not in optimizer or "bit" in optimizer):
        raise NotModelledError(f"offloading the state of {optimizer} is not modelled")
    shards_weights = not isinstance(layout, Zero) or layout.stage == 3
    is_packed = spec.get("quantization.load_in_4bit") and not str(
        spec.get("quantization.bnb_4bit_quant_storage")
    ).endswith(_FLOATS)
    if shards_weights and (is_packed or spec.get("quantization.load_in_8bit")):
        raise NotModelledError(f"{layout} over quantized weights is modelled only with a float bnb_4bit_quant_storage")
    return layout


def _stated(spec: Spec) -> Layout | None:
    cards, is_trainer = spec.get("gpu.count") or 1, spec.get("loop") != "manual"
    is_bf16 = spec.get("training.bf16", spec.get("trainer.class") == "SFTTrainer")  # trl's default
    half = "float16" if spec.get("training.fp16") else "bfloat16" if is_bf16 else None
    if spec.get("training.deepspeed"):
        width = next(filter(None, (spec.get(f"model.config.{name}") for name in _WIDTHS)), None)
        config = _contents(spec, "training.deepspeed", "DeepSpeed")
        return of_deepspeed(config, cards, half, accumulation(spec), width, spec.get("environment.deepspeed"))
    if not spec.get("training.fsdp"):
        return None
    return of_fsdp(
        spec["training.fsdp"], _contents(spec, "training.fsdp_config", "FSDP"), cards, half,
        batches=accumulation(spec) if is_trainer else 1,
        default_version=1 if is_older(spec.get("environment.transformers"), "5.0") else 2,
        accelerate=spec.get("environment.accelerate") if is_trainer else None,
    )  # fmt: skip


def _contents(spec: Spec, key: str, library: str) -> dict[str, Any]:
    value = spec.get(key) or {}
    if not isinstance(value, dict):
        raise NotModelledError(f"{library}'s config, {value}, was not read; `ftlog check` takes it as --sharding")
    return value
