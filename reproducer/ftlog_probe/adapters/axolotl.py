"""axolotl: its LoRA kernels keep their own passes, with torch's operators in place of Triton's and CUDA's."""

import os
from functools import partial
from typing import Any

from ftlog_probe.core import journal
from ftlog_probe.core.adapter import Adapter
from ftlog_probe.core.calls import pass_on, replace, wrap
from ftlog_probe.core.config import PRETEND

adapter = Adapter("axolotl", oldest="0.19", newest="0.19")
os.environ["AXOLOTL_DO_NOT_TRACK"] = "1"  # a rehearsal is no run to report
_KERNELS = "axolotl's LoRA kernels"


def _gate_with_torch(name: str, activation: str, module: Any) -> None:
    """Triton's interpreter would take minutes over packed rows."""
    import torch

    activate = getattr(torch.nn.functional, activation)
    differentiate = getattr(torch.ops.aten, f"{activation}_backward")

    def forward(gate: Any, up: Any) -> Any:
        journal.skipped("kernel", _KERNELS)
        return torch.empty_like(gate) if gate.is_meta else activate(gate) * up

    def backward(gradient: Any, gate: Any, up: Any) -> Any:
        """The output and both gradients, which the kernel writes over its inputs."""
        if gate.is_meta:
            return gradient, gate, up
        active = activate(gate)
        return active * up, differentiate(gradient * up, gate), gradient * active

    replace(module, **{f"{name}_forward": forward, f"{name}_backward": backward})


for _name, _activation in (("swiglu", "silu"), ("geglu", "gelu")):
    adapter.patch(f"axolotl.kernels.{_name}", PRETEND, optional=_KERNELS)(partial(_gate_with_torch, _name, _activation))


@adapter.patch("axolotl.kernels.quantize", PRETEND, optional=_KERNELS)
def _unpack_with_bitsandbytes(module: Any) -> None:
    @wrap(module, "dequantize")
    def _(original: Any, W: Any, quant_state: Any = None, *args: Any, **kwargs: Any) -> Any:
        """Its own way calls CUDA's library with raw pointers."""
        if not isinstance(quant_state, module.QuantState):
            return original(W, quant_state, *args, **kwargs)
        return pass_on(module.bnb.functional.dequantize_4bit, W, quant_state)
