"""Where a run happens. An engine is a subclass that overrides what differs from the CPU."""

from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

import torch
import transformers

from ftlog_repro.standin.runner.spec import Spec, section, unknown_keywords

DTYPES = {"float32": torch.float32, "float16": torch.float16, "bfloat16": torch.bfloat16}
_QUANTIZATION_KEYS = (
    "load_in_4bit", "load_in_8bit", "bnb_4bit_quant_type", "bnb_4bit_use_double_quant", "bnb_4bit_compute_dtype",
)  # fmt: skip


def quantization_of(spec: Spec) -> Any:
    values = section(spec, "quantization", _QUANTIZATION_KEYS)
    if values.get("load_in_4bit") or values.get("load_in_8bit"):
        return transformers.BitsAndBytesConfig(**values)
    return None


class Machine:
    device = "cpu"

    def __init__(self, spec: Spec) -> None:
        self.spec = spec

    def running(self) -> AbstractContextManager[Any]:
        """Surrounds the whole run."""
        return nullcontext()

    def building(self) -> AbstractContextManager[Any]:
        """Surrounds what is done to the model before training."""
        return nullcontext()

    def load(self, auto: Any, config: Any, scratch: Path) -> Any:
        spec = self.spec
        with torch.device("meta") if spec.faults.get("model.empty_weights") else nullcontext():
            model = self.build(auto, config)
        bits = quantization_of(spec)
        if not bits:
            return model
        # bitsandbytes quantizes while loading, so the model takes a trip through the disk.
        model.save_pretrained(scratch / "model")
        options = {"quantization_config": bits, "device_map": {"": self.device}}
        if spec.faults.get("model.offloaded"):
            options["device_map"] = {"": "cpu", next(model.named_children())[0]: 0}
        if old := [name for name in unknown_keywords(spec, "model.call", ()) if name.startswith("load_in_")]:
            options = {old[0]: True, "device_map": options["device_map"]}
        return auto.from_pretrained(scratch / "model", torch_dtype=model.dtype, **options)

    def build(self, auto: Any, config: Any) -> Any:
        attention = "eager" if self.spec.get("model.attention") == "eager" else None
        dtype = DTYPES.get(self.spec.get("model.dtype", ""), torch.float32)
        return auto.from_config(config, trust_remote_code=False, torch_dtype=dtype, attn_implementation=attention)

    def arguments(self, values: dict[str, Any]) -> dict[str, Any]:
        """The training arguments as this machine can take them."""
        kept = {name: value for name, value in values.items() if name not in ("optim", "dataloader_num_workers")}
        return kept | {"use_cpu": True, "fp16": False, "fp16_full_eval": False}

    def adapt(self, trainer: Any) -> None:
        """Called once the Trainer is built."""

    def enter(self, phase: str, model: Any) -> None:
        """Called before "training" and before "evaluation"."""

    def leave(self) -> dict[str, Any]:
        """The memory that the phase took, on an engine that can tell."""
        return {}

    def measurements(self) -> dict[str, Any]:
        return {}
