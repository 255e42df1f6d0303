"""What unsloth's kernels compute, in torch, for the miniature."""

from functools import partial
from typing import Any

import torch
from torch.nn import functional

from ftlog_probe.core.calls import pass_on
from ftlog_probe.shrink.losses import few_tokens

_IGNORED = -100


def _rms_norm(layernorm: Any, X: Any, gemma: bool = False, *_: Any, **__: Any) -> Any:
    epsilon = layernorm.variance_epsilon if hasattr(layernorm, "variance_epsilon") else layernorm.eps
    rows = X.float()
    rows = rows * torch.rsqrt(rows.square().mean(-1, keepdim=True) + epsilon)
    return (rows * (layernorm.weight.float() + gemma)).to(X.dtype)


def _layer_norm(layer: Any, rows: Any) -> Any:
    weights = (None if each is None else each.float() for each in (layer.weight, layer.bias))
    return functional.layer_norm(rows.float(), rows.shape[-1:], *weights, getattr(layer, "eps", 1e-5)).to(rows.dtype)


def _rotate(query: Any, key: Any, cos: Any, sin: Any, rope_embedding_indices: Any = None) -> Any:
    """Both are laid out as rows, heads, positions and width."""
    (length, width), positions = query.shape[2:], rope_embedding_indices
    # Copies, since generation may have made the tables in inference mode, and autograd would keep them.
    tables = [each.reshape(-1, each.shape[-1])[:, : width // 2] for each in (cos, sin)]
    cos, sin = (
        each[:length].clone() if positions is None else each[positions.reshape(-1, 1, length).long()] for each in tables
    )

    def turned(heads: Any) -> Any:
        first, second = heads.chunk(2, -1)
        return torch.cat([first * cos - second * sin, second * cos + first * sin], -1).to(heads.dtype)

    return turned(query), turned(key)


def _gate(activation: Any, gate: Any, values: Any) -> Any:
    return activation(gate.float()).to(values.dtype) * values


def _gate_backward(activation: Any, gradient: Any, gate: Any, values: Any) -> Any:
    """The product, and the gradients of the values and of the gate."""
    with torch.enable_grad():
        inputs = values.detach().requires_grad_(), gate.detach().requires_grad_()
        product = _gate(activation, inputs[1], inputs[0])
        return product.detach(), *torch.autograd.grad(product, inputs, gradient)


def _dequantize(weight: Any, quant_state: Any = None, *_: Any, **__: Any) -> Any:
    """A packed weight is one column, so one row stands for its transpose."""
    if quant_state is None:
        return weight
    from bitsandbytes.functional import dequantize_4bit

    unpacked = dequantize_4bit(weight.data.reshape(-1, 1), quant_state)
    return unpacked.t() if len(weight) == 1 else unpacked


def multiply(dequantize: Any, rows: Any, weight: Any, quant_state: Any, out: Any = None) -> Any:
    return torch.matmul(rows, weight if quant_state is None else dequantize(weight, quant_state).t(), out=out)


def _mean_loss(logits: Any, labels: Any, count: Any) -> Any:
    flat = logits.flatten(0, -2).float(), labels.flatten().to(logits.device)
    total = pass_on(functional.cross_entropy, *flat, reduction="sum")  # a label past the table is the job's fault
    return total / torch.as_tensor((labels != _IGNORED).sum() if count is None else count).to(total.device).clamp(min=1)


def _loss(logits: Any, labels: Any, logit_softcapping: Any = 0, logit_scaling: Any = 0, n_items: Any = None) -> Any:
    """Capping and scaling are left out, since a random model's loss means nothing."""
    if few := few_tokens(labels, logits.shape[-1]):
        logits, labels = logits.index_select(-1, few[0].to(logits.device)), few[1]
    return _mean_loss(logits, labels, n_items)


def _fused_loss(
    trainer: Any, hidden_states: Any, lm_head_weight: Any, lm_head_bias: Any, labels: Any, mask: Any = None,
    n_items: Any = None, *_: Any, shift_labels: Any = True, **__: Any,
) -> Any:  # fmt: skip
    if shift_labels is True:
        labels = labels if mask is None else labels.masked_fill(mask.to(labels.device) == 0, _IGNORED)
        labels = functional.pad(labels[..., 1:], (0, 1), value=_IGNORED)
    weight, bias = lm_head_weight, lm_head_bias
    if few := few_tokens(labels, len(weight)):
        weight, bias, labels = weight[few[0]], None if bias is None else bias[few[0]], few[1]
    return _mean_loss(functional.linear(hidden_states.to(weight.dtype), weight, bias), labels, n_items)


def _cut_loss(hidden_states: Any, lm_weight: Any, labels: Any, num_items_in_batch: Any = None, **_: Any) -> Any:
    return _fused_loss(None, hidden_states, lm_weight, None, labels, n_items=num_items_in_batch)


_ACTIVATIONS = {
    ("swiglu_fg_kernel", "swiglu_DWf_DW_dfg_kernel"): functional.silu,
    ("geglu_exact_forward_kernel", "geglu_exact_backward_kernel"): functional.gelu,
    ("geglu_approx_forward_kernel", "geglu_approx_backward_kernel"): partial(functional.gelu, approximate="tanh"),
}
STAND_INS: dict[str, Any] = {
    **{names[0]: partial(_gate, activation) for names, activation in _ACTIVATIONS.items()},
    **{names[1]: partial(_gate_backward, activation) for names, activation in _ACTIVATIONS.items()},
    "fast_rms_layernorm": _rms_norm,
    "fast_layernorm": _layer_norm,
    "fast_rope_embedding": _rotate,
    "fast_dequantize": _dequantize,
    "fast_gemv": partial(multiply, _dequantize),
    "fast_cross_entropy_loss": _loss,
    "unsloth_fused_ce_loss": _fused_loss,
    "fused_linear_cross_entropy": _cut_loss,
}
