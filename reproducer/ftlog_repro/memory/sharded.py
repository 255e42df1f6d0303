"""The sharding of a run at full size."""

from typing import Any

from ftlog.base.versions import is_older
from ftlog.run.settings import Settings
from ftlog_probe.device.meta.sharding.layout import Layout, NotModelledError, Zero, of_deepspeed, of_fsdp
from ftlog_repro.standin.script.source import accumulation

_WIDTHS = ("hidden_size", "n_embd", "d_model", "dim")
_FLOATS = ("float16", "bfloat16", "float32")


def layout_of(settings: Settings) -> Layout | None:
    """Raises NotModelledError."""
    layout = _stated(settings)
    if not layout:
        return None
    optimizer = str(settings.get("optimizer.class") or settings.get("training.optim")).lower()
    if "adafactor" in optimizer or "adagrad" in optimizer:
        raise NotModelledError(f"{optimizer} under {layout} is not modelled")
    if layout.offloads_optimizer and ("adam" not in optimizer or "bit" in optimizer):
        raise NotModelledError(f"offloading the state of {optimizer} is not modelled")
    shards_weights = not isinstance(layout, Zero) or layout.stage == 3
    is_packed = settings.get("quantization.load_in_4bit") and not str(
        settings.get("quantization.bnb_4bit_quant_storage")
    ).endswith(_FLOATS)
    if shards_weights and (is_packed or settings.get("quantization.load_in_8bit")):
        raise NotModelledError(f"{layout} over quantized weights is modelled only with a float bnb_4bit_quant_storage")
    return layout


def _stated(settings: Settings) -> Layout | None:
    gpus, is_trainer = settings.get("gpu.count") or 1, settings.get("loop") != "manual"
    is_bf16 = settings.get("training.bf16", settings.get("trainer.class") == "SFTTrainer")  # trl's default
    half = "float16" if settings.get("training.fp16") else "bfloat16" if is_bf16 else None
    if settings.get("training.deepspeed"):
        width = next(filter(None, (settings.get(f"model.config.{name}") for name in _WIDTHS)), None)
        config = _contents(settings, "training.deepspeed", "DeepSpeed")
        return of_deepspeed(config, gpus, half, accumulation(settings), width, settings.get("environment.deepspeed"))
    if not settings.get("training.fsdp"):
        return None
    return of_fsdp(
        settings.get("training.fsdp"), _contents(settings, "training.fsdp_config", "FSDP"), gpus, half,
        batches=accumulation(settings) if is_trainer else 1,
        default_version=1 if is_older(settings.get("environment.transformers"), "5.10") else 2,
        accelerate=settings.get("environment.accelerate") if is_trainer else None, is_trainer=is_trainer,
    )  # fmt: skip


def _contents(settings: Settings, key: str, library: str) -> dict[str, Any]:
    value = settings.get(key) or {}
    if not isinstance(value, dict):
        raise NotModelledError(f"{library}'s config, {value}, was not read; `ftlog check` takes it as --sharding")
    return value
