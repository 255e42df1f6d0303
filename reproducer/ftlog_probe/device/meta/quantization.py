"""The buffers that the CUDA kernels for quantized weights take."""

from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import torch

from ftlog_probe.device.meta.dispatch import Dispatch
from ftlog_probe.device.meta.ledger import Ledger


def install(dispatch: Dispatch) -> None:
    dispatch.kernels |= {
        "int8_vectorwise_quant": _quantize_rows,
        "int8_mixed_scaled_mm": _multiply_8bit,
        "gemm_4bit": _multiply_4bit,
    }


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
