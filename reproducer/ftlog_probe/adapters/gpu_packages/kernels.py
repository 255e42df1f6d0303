"""Fused kernels in torch's operators. On the meta device they allocate and keep only what the real ones do."""

from collections.abc import Callable
from typing import Any

import torch
from torch.nn import functional

from ftlog_probe.core.calls import fail_as_on_a_gpu, pass_on
from ftlog_probe.device import autocast, refusals
from ftlog_probe.device.placement import HOST, place_of

HALVES = (torch.float16, torch.bfloat16)
OFF_THE_GPU = "Pointer argument (at 0) cannot be accessed from Triton (cpu tensor?)"


def is_on_host(tensor: Any) -> bool:
    return torch.is_tensor(tensor) and place_of(tensor) == HOST and refusals.is_sure()


def check_pointers(*values: Any) -> None:
    if any(map(is_on_host, values)):
        fail_as_on_a_gpu(OFF_THE_GPU, ValueError)


def fused(compute: Callable[..., Any], *tensors: Any) -> Any:
    """A Triton kernel whose result is like its first tensor, and which keeps its inputs and nothing else."""
    check_pointers(*tensors)
    if tensors[0].is_meta:
        return _Fused.apply(*tensors)
    with autocast.suspended():
        return compute(*(each if each is None else each.float() for each in tensors)).to(tensors[0].dtype)


class _Fused(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(context: Any, *tensors: Any) -> Any:
        context.save_for_backward(*tensors)
        return torch.empty_like(tensors[0])

    @staticmethod
    def backward(context: Any, _: Any) -> Any:
        pairs = zip(context.saved_tensors, context.needs_input_grad, strict=True)
        return tuple(torch.empty_like(each) if is_needed else None for each, is_needed in pairs)


def rms_norm(rows: Any, weight: Any, eps: float, offset: float = 0.0) -> Any:
    def compute(rows: Any, weight: Any) -> Any:
        normed = rows * (rows.square().mean(-1, keepdim=True) + eps).rsqrt()
        return normed if weight is None else normed * (weight + offset)

    return fused(compute, rows, weight)


def swiglu(gate: Any, values: Any) -> Any:
    return fused(lambda gate, values: functional.silu(gate) * values, gate, values)


def geglu(gate: Any, values: Any) -> Any:
    return fused(lambda gate, values: functional.gelu(gate, approximate="tanh") * values, gate, values)


def cross_entropy(
    logits: Any, target: Any, weight: Any = None, ignore_index: int = -100, smoothing: float = 0.0,
    reduction: str = "mean", z_scale: float = 0.0, softcap: float | None = None,
) -> Any:  # fmt: skip
    """With no label left, the mean is 0 and not NaN."""
    check_pointers(logits, target)
    if logits.is_meta:
        losses = _LossInPlace.apply(logits)
        return losses if reduction == "none" else losses.sum()
    logits, counts = logits.float(), target != ignore_index
    logits = (logits / softcap).tanh() * softcap if softcap else logits
    options = {"ignore_index": ignore_index, "label_smoothing": smoothing, "reduction": "none"}
    losses = pass_on(functional.cross_entropy, logits, target, weight, **options)
    if z_scale:
        losses = losses + z_scale * logits.logsumexp(-1).square() * counts
    if reduction != "mean":
        return losses if reduction == "none" else losses.sum()
    return losses.sum() / (counts.sum().clamp(min=1) if weight is None else weight[target[counts]].sum())


class _LossInPlace(torch.autograd.Function):  # type: ignore[misc]
    """The gradient overwrites the logits."""

    @staticmethod
    def forward(context: Any, logits: Any) -> Any:
        context.save_for_backward(logits)
        return logits.new_empty(len(logits), dtype=torch.float32)

    @staticmethod
    def backward(context: Any, _: Any) -> Any:
        return context.saved_tensors[0].detach()


def attend(
    query: Any, key: Any, value: Any, scale: float | None = None, dropout: float = 0.0,
    window: tuple[int, int] = (-1, -1), from_the_end: bool = True, bias: Any = None, slopes: Any = None,
    softcap: float = 0.0,
) -> Any:  # fmt: skip
    """Tensors are (rows, length, heads, width). A query sees `window` keys to its left and right, where -1 is all."""
    if query.is_meta:
        return _Attention.apply(query, key, value)
    with autocast.suspended():
        dtype, queries, keys = query.dtype, query.shape[1], key.shape[1]
        query, key, value = (each.transpose(1, 2).float() for each in (query, key, value))
        key, value = (each.repeat_interleave(query.shape[1] // each.shape[1], 1) for each in (key, value))
        own = torch.arange(queries, device=query.device)[:, None] + (keys - queries) * from_the_end
        ahead = torch.arange(keys, device=query.device) - own
        left, right = (queries + keys if each < 0 else each for each in window)
        seen = (ahead >= -left) & (ahead <= right)
        sees_any = seen.any(-1, keepdim=True)
        mask = query.new_zeros(queries, keys).masked_fill(~seen & sees_any, -torch.inf)
        mask = mask if bias is None else mask + bias.float()
        mask = mask if slopes is None else mask - slopes[..., None, None] * ahead.abs()
        scale = query.shape[-1] ** -0.5 if scale is None else scale
        if softcap:
            scores = (query @ key.mT * scale / softcap).tanh() * softcap + mask
            output = functional.dropout(scores.softmax(-1), dropout) @ value
        else:
            output = torch.ops.aten.scaled_dot_product_attention(query, key, value, mask, dropout, scale=scale)
        return (output * sees_any).transpose(1, 2).to(dtype).contiguous()


def attend_within(
    query: Any, key: Any, value: Any, query_starts: list[int], key_starts: list[int], **options: Any
) -> Any:
    """The sequences lie end to end in one row. What lies after the last gets zeros."""
    if query.is_meta:
        return attend(query, key, value)
    spans = zip(query_starts, query_starts[1:], key_starts, key_starts[1:], strict=False)
    parts = [attend(query[:, a:b], key[:, c:d], value[:, c:d], **options) for a, b, c, d in spans if b > a]
    return functional.pad(torch.cat(parts, 1), (0, 0, 0, 0, 0, query.shape[1] - query_starts[-1]))


class _Attention(torch.autograd.Function):  # type: ignore[misc]
    """No score is kept: only the inputs, the output, and a sum for each query."""

    @staticmethod
    def forward(context: Any, query: Any, key: Any, value: Any) -> Any:
        output = query.new_empty(*query.shape[:-1], value.shape[-1])
        context.save_for_backward(query, key, value, output, query.new_empty(query.shape[:-1], dtype=torch.float32))
        return output

    @staticmethod
    def backward(context: Any, _: Any) -> Any:
        query, key, value, _, sums = context.saved_tensors
        gradients = tuple(each.new_empty(each.shape) for each in (query, key, value))
        # The queries' gradient is summed in float32, and shared keys first get one for each head.
        passing = [query.new_empty(query.shape, dtype=torch.float32), torch.empty_like(sums)]
        if key.shape[2] != query.shape[2]:
            passing += [each.new_empty(*each.shape[:2], query.shape[2], each.shape[3]) for each in (key, value)]
        return gradients
