"""axolotl. Its LoRA kernels keep their own passes, with torch's operators in place of Triton's and CUDA's."""

import os
from functools import partial
from typing import Any

from ftlog_probe.core import journal
from ftlog_probe.core.adapter import Adapter
from ftlog_probe.core.calls import answer, pass_on, replace, wrap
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


@adapter.patch("axolotl.monkeypatch.transformers.trainer_loss_calc", PRETEND, optional="a shorter evaluation")
def _keep_the_trainers_methods(module: Any) -> None:
    """It would build them anew from their source, only to leave NaN out of a mean, and so lose the probe's patches."""
    replace(module, patch_evaluation_loop=answer(None), patch_maybe_log_save_evaluate=answer(None))


@adapter.patch("axolotl.utils.callbacks", PRETEND, optional="steps after its loss watchdog")
def _ignore_the_loss(module: Any) -> None:
    """A random model's loss is above any threshold, and the job would stop before its telling batches."""

    @wrap(module.LossWatchDogCallback, "on_step_end")
    def _(*args: Any, **kwargs: Any) -> None:
        journal.skipped("weights", "axolotl's loss watchdog")
