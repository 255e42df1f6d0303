"""Kernels that allocate otherwise under CUDA than on the meta device."""

import sys
from collections.abc import Iterator
from functools import partial
from types import SimpleNamespace
from typing import Any

import torch
from torch.nn import functional

from ftlog_probe.core.calls import answer, replace, wrap
from ftlog_probe.core.releases import is_older
from ftlog_probe.device.meta.dispatch import Dispatch
from ftlog_probe.device.meta.ledger import Ledger
from ftlog_probe.device.meta.values import KnownValues

_IN_PLACE = (
    "_foreach_addcdiv_",
    "_fused_adamw_",
    "_fused_adam_",
    "_fused_sgd_",
    "_amp_foreach_non_finite_check_and_unscale_",
)
# torch's defaults for CUBLAS_WORKSPACE_CONFIG: ":4096:2:16:8", and ":4096:8" on Hopper and, from 2.12 on, Blackwell.
_CUBLAS_BYTES, _CUBLAS_BYTES_ON_HOPPER = (4096 * 2 + 16 * 8) << 10, (4096 * 8) << 10
_THREADS = 2  # forward and backward each have their own handle


def install(dispatch: Dispatch, capability: float, release: object) -> None:
    is_large = int(capability) == 9 or (capability >= 10 and not is_older(release, "2.12"))
    for _ in range(_THREADS):
        dispatch.ledger.keep(_CUBLAS_BYTES_ON_HOPPER if is_large else _CUBLAS_BYTES, "activations")
    # On a GPU torch updates all weights at once, which takes a temporary of their whole size unless it is fused.
    names = ("_get_fused_kernels_supported_devices", "_get_foreach_kernels_supported_devices")
    for module in (sys.modules[f"torch.{name}"] for name in ("utils._foreach_utils", "optim.optimizer", "optim.adamw")):
        replace(module, **dict.fromkeys(vars(module).keys() & names, answer(["meta", "cuda"])))
    if is_older(torch.__version__, "2.7"):
        torch.meta = torch.cpu  # checkpointing looks for the device's module
    if is_older(torch.__version__, "2.5"):  # which has meta kernels only for their backward pass
        dispatch.kernels["_scaled_dot_product_efficient_attention"] = _attend
        dispatch.kernels["_scaled_dot_product_flash_attention"] = partial(_attend, is_flash=True)
    wrap(functional, "dropout")(_dropout)
    dispatch.temporaries["_softmax_backward_data"] = _softmax_backward
    dispatch.kernels |= dict.fromkeys(_IN_PLACE, answer(None)) | {
        "_amp_update_scale_": lambda _, scale, *__: scale,
        "_ctc_loss": partial(_align, dispatch.values),
        "_ctc_loss_backward": _align_backward,
        "_grouped_mm": _grouped_product,
        "int8_vectorwise_quant": _quantize_rows,
        "int8_mixed_scaled_mm": _multiply_8bit,
        "gemm_4bit": _multiply_4bit,
    }


def _dropout(original: Any, input: Any, p: float = 0.5, training: bool = True, inplace: bool = False) -> Any:
    """CUDA keeps a mask of one byte for each element. Elsewhere the mask has the input's dtype."""
    if input.is_meta and training and 0 < p < 1 and not inplace:
        return torch.native_dropout(input, p, True)[0]
    return original(input, p, training, inplace)


def _attend(ledger: Ledger, query: Any, key: Any, value: Any, *_: Any, is_flash: bool = False, **__: Any) -> Any:
    (rows, heads, length), seed = query.shape[:3], torch.empty((), dtype=torch.int64)
    output = query.new_empty(rows, length, heads, value.shape[-1]).transpose(1, 2)
    sums = query.new_empty(rows, heads, length, dtype=torch.float32)
    return (output, sums, None, None, 0, 0, seed, seed, None) if is_flash else (output, sums, seed, seed)


def _softmax_backward(ledger: Ledger, gradient: Any, *_: Any) -> None:
    """The kernel first multiplies the gradient by the output."""
    ledger.scratch(gradient.shape, gradient.dtype, "softmax backward")


def _align(values: KnownValues, ledger: Ledger, scores: Any, targets: Any, _: Any, lengths: Any, *__: Any) -> Any:
    """CTC keeps a score for each frame and each label or gap."""
    frames, rows = scores.shape[:2]
    if torch.is_tensor(lengths):
        lengths = values.real(lengths).tolist() if values.knows(lengths) else [min(targets.shape[-1], frames)]
    return scores.new_empty(rows), scores.new_empty(rows, frames, 2 * max(lengths) + 1)


def _align_backward(ledger: Ledger, _: Any, scores: Any, *rest: Any) -> Any:
    backward_scores = ledger.scratch(rest[4].shape, scores.dtype, "CTC backward")
    return ledger.scratch(scores.shape, backward_scores.dtype, "CTC backward")


def _grouped_product(ledger: Ledger, left: Any, right: Any, offs: Any = None, *_: Any, **__: Any) -> Any:
    """For a mixture of experts. CUDA can do this in any precision, and the meta kernel only in bf16."""
    if left.dim() == right.dim():  # one product for each group, as in the weights' gradient
        shape = (len(offs) if left.dim() == 2 else len(left), left.shape[-2], right.shape[-1])
        return ledger.scratch(shape, left.dtype, "grouped_mm")
    return ledger.scratch((left.shape[-2], right.shape[-1]), left.dtype, "grouped_mm")


def scales_of(weight: Any) -> Iterator[Any]:
    state = getattr(weight, "quant_state", None) or SimpleNamespace(absmax=None, state2=None)
    found = (getattr(weight, "SCB", None), state.absmax, state.state2 and state.state2.absmax)
    return (tensor for tensor in found if tensor is not None)


def _quantize_rows(ledger: Ledger, rows: Any, *_: Any, **__: Any) -> Any:
    """Assumes that the search for outliers finds none."""
    name = "int8 quantization"
    result = [(rows.shape, torch.int8), (rows.shape[:-1], torch.float32), ((0,), torch.int64)]
    tensors = [
        ledger.scratch(shape, dtype, name)
        for shape, dtype in [*result, (rows.shape, rows.dtype), (rows.shape, torch.bool)]
    ]
    return tuple(tensors[:3])


def _multiply_8bit(ledger: Ledger, rows: Any, packed_rows: Any, weight: Any, *_: Any, **__: Any) -> Any:
    shape = (*packed_rows.shape[:-1], weight.shape[0])
    stages = [
        ledger.scratch(shape, dtype, "int8 matmul") for dtype in dict.fromkeys((torch.int32, torch.float16, rows.dtype))
    ]
    return stages[-1], rows.new_empty(0)


def _multiply_4bit(ledger: Ledger, rows: Any, packed: Any, shape: Any, *_: Any, **__: Any) -> Any:
    unpacked = ledger.scratch(shape, rows.dtype, "4-bit matmul")
    return ledger.scratch((*rows.shape[:-1], len(unpacked)), rows.dtype, "4-bit matmul")
