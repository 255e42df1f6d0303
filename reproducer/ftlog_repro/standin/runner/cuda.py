"""The real GPU: what a run there does not share with a run on the CPU. This code has never run on a GPU."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch

from ftlog_repro.standin.runner.machine import Machine


class CudaMachine(Machine):
    device = "cuda"

    def running(self) -> AbstractContextManager[Any]:
        if cap := self.spec.controls.memory_cap:
            torch.cuda.set_per_process_memory_fraction(min(cap / torch.cuda.mem_get_info()[1], 1.0))
        if self.spec.get("environment.default_device") == "cuda":
            torch.set_default_device("cuda")
        return nullcontext()

    def build(self, auto: Any, config: Any) -> Any:
        # Filling billions of weights takes minutes on the CPU.
        with torch.device("cuda") if self.spec.controls.full_size and not self._is_quantized else nullcontext():
            return super().build(auto, config)

    @property
    def _is_quantized(self) -> bool:
        return bool(self.spec.get("quantization.load_in_4bit") or self.spec.get("quantization.load_in_8bit"))

    def arguments(self, values: dict[str, Any]) -> dict[str, Any]:
        return values

    def enter(self, phase: str, model: Any) -> None:
        torch.cuda.reset_peak_memory_stats()

    def leave(self) -> dict[str, Any]:
        return {"peak": torch.cuda.max_memory_allocated(), "reserved": torch.cuda.max_memory_reserved()}
