"""Stand-ins for Liger's kernels, which allocate and keep what those do. Its own need Triton and a GPU."""

import sys
from collections.abc import Mapping
from functools import partial
from typing import Any

import torch

from ftlog_probe.core.calls import replace


def install(model: Any, options: Mapping[str, Any]) -> None:
    """For a causal model built like Llama. `options` is the Trainer's `liger_kernel_config`."""
    for part in model.modules():
        name = type(part).__name__
        if name.endswith("RMSNorm") and options.get("rms_norm", True):
            part.forward = partial(lambda norm, rows: _Norm.apply(rows, norm.weight), part)
        elif name.endswith("MLP") and options.get("swiglu", True):
            part.forward = partial(_feed_forward, part)
    if options.get("rope", True):
        replace(sys.modules[type(model).__module__], apply_rotary_pos_emb=_rotate)
    if options.get("fused_linear_cross_entropy", True):
        _fuse_loss(model)


def _fuse_loss(model: Any) -> None:
    """In training the head hands on the loss, in place of the logits."""
    head, loss_of = model.get_output_embeddings(), model.loss_function
    project = head.forward
    head.forward = lambda rows: _FusedLoss.apply(rows, head.weight) if head.training else project(rows)
    model.loss_function = lambda logits, *args, **kwargs: loss_of(logits, *args, **kwargs) if logits.dim() else logits


def _feed_forward(part: Any, rows: Any) -> Any:
    return part.down_proj(_Gate.apply(part.gate_proj(rows), part.up_proj(rows)))


def _rotate(query: Any, key: Any, *_: Any, **__: Any) -> Any:
    """In place, and so is its backward pass."""
    return query, key


class _Norm(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(context: Any, rows: Any, weight: Any) -> Any:
        context.save_for_backward(rows, weight, rows.new_empty(rows.shape[:-1], dtype=torch.float32))
        return torch.empty_like(rows)

    @staticmethod
    def backward(context: Any, gradient: Any) -> Any:
        return gradient, torch.empty_like(context.saved_tensors[1])


class _Gate(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(context: Any, gate: Any, values: Any) -> Any:
        context.save_for_backward(gate, values)
        return torch.empty_like(gate)

    @staticmethod
    def backward(context: Any, _: Any) -> Any:
        return tuple(each.detach() for each in context.saved_tensors)  # the gradients overwrite the inputs


class _FusedLoss(torch.autograd.Function):  # type: ignore[misc]
    """Makes the logits in chunks of about the rows' size, and both gradients on the way."""

    @staticmethod
    def forward(context: Any, rows: Any, weight: Any) -> Any:
        flat, (vocabulary, width) = rows.flatten(0, -2), weight.shape
        chunk = 1 << (-(-len(flat) // -(-vocabulary // width)) - 1).bit_length()
        gradients = torch.empty_like(rows), torch.empty_like(weight) if weight.requires_grad else None
        for _ in range(2):  # each chunk is made while the one before is alive
            logits = flat[:chunk] @ weight.t()
            if weight.requires_grad:
                torch.mm(logits.t(), flat[:chunk]).float()
        context.save_for_backward(*gradients)
        return rows.new_empty((), dtype=torch.float32)

    @staticmethod
    def backward(context: Any, _: Any) -> Any:
        return tuple(each if each is None else each.detach() for each in context.saved_tensors)
