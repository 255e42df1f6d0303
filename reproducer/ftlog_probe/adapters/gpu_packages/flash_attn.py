"""flash-attn's attention, padding, rotary embedding, norm and loss. Refusals are in its own words."""

import dis
import sys
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import torch
from torch.nn import functional

from ftlog_probe.adapters.gpu_packages import kernels
from ftlog_probe.adapters.gpu_packages.members import Partial, known, lacks, without
from ftlog_probe.core import config, journal
from ftlog_probe.core.calls import fail_as_on_a_gpu, pass_on

_WIDEST_HEAD = 256


def _check(q: Any, k: Any, v: Any, **lengths: Any) -> None:
    journal.skipped("kernel", "the kernels of flash-attn")
    tensors = {"q": q, "k": k, "v": v, **lengths}
    refused = {
        "FlashAttention only supports Ampere GPUs or newer.": config.get().gpu_capability < 8,
        "FlashAttention only support fp16 and bf16 data type": q.dtype not in kernels.HALVES,
        "query and key must have the same dtype": k.dtype != q.dtype,
        "query and value must have the same dtype": v.dtype != q.dtype,
        **{f"{name} must have dtype int32": each.dtype != torch.int32 for name, each in lengths.items()},
        **{f"{name} must be on CUDA": kernels.is_on_host(each) for name, each in tensors.items()},
        f"FlashAttention forward only supports head dimension at most {_WIDEST_HEAD}": q.shape[-1] > _WIDEST_HEAD,
        "Number of heads in key/value must divide number of heads in query": q.shape[-2] % k.shape[-2],
    }
    for message in (message for message, holds in refused.items() if holds):
        fail_as_on_a_gpu(message)


@known
def flash_attention_options(
    dropout_p: float = 0.0, softmax_scale: float | None = None, causal: bool = False, window_size: Any = (-1, -1),
    softcap: float = 0.0, alibi_slopes: Any = None, deterministic: bool = False, return_attn_probs: bool = False,
    block_table: Any = None,
) -> dict[str, Any]:  # fmt: skip
    without("flash attention", return_attn_probs=return_attn_probs, block_table=block_table)
    window = (window_size[0], 0 if causal else window_size[1])
    return {"scale": softmax_scale, "dropout": dropout_p, "window": window, "softcap": softcap, "slopes": alibi_slopes}


def flash_attn_func(q: Any, k: Any, v: Any, *args: Any, **kwargs: Any) -> Any:
    _check(q, k, v)
    return kernels.attend(q, k, v, **flash_attention_options(*args, **kwargs))


def flash_attn_qkvpacked_func(qkv: Any, *args: Any, **kwargs: Any) -> Any:
    q, k, v = qkv.unbind(2)
    return flash_attn_func(q, k, v, *args, **kwargs)


def flash_attn_kvpacked_func(q: Any, kv: Any, *args: Any, **kwargs: Any) -> Any:
    k, v = kv.unbind(2)
    return flash_attn_func(q, k, v, *args, **kwargs)


def flash_attn_varlen_func(
    q: Any, k: Any, v: Any, cu_seqlens_q: Any, cu_seqlens_k: Any, max_seqlen_q: int, max_seqlen_k: int,
    *args: Any, **kwargs: Any,
) -> Any:  # fmt: skip
    _check(q, k, v, cu_seqlens_q=cu_seqlens_q, cu_seqlens_k=cu_seqlens_k)
    of_queries, of_keys = (list[int]() if q.is_meta else each.tolist() for each in (cu_seqlens_q, cu_seqlens_k))
    rows = kernels.attend_within(
        q[None], k[None], v[None], of_queries, of_keys, **flash_attention_options(*args, **kwargs)
    )
    return rows.squeeze(0)


def flash_attn_varlen_qkvpacked_func(qkv: Any, cu_seqlens: Any, max_seqlen: int, *args: Any, **kwargs: Any) -> Any:
    q, k, v = qkv.unbind(1)
    return flash_attn_varlen_func(q, k, v, cu_seqlens, cu_seqlens, max_seqlen, max_seqlen, *args, **kwargs)


def flash_attn_varlen_kvpacked_func(q: Any, kv: Any, *args: Any, **kwargs: Any) -> Any:
    k, v = kv.unbind(1)
    return flash_attn_varlen_func(q, k, v, *args, **kwargs)


def index_first_axis(rows: Any, indices: Any) -> Any:
    return rows.index_select(0, indices)


def index_put_first_axis(values: Any, indices: Any, first_axis_dim: int) -> Any:
    return values.new_zeros(first_axis_dim, *values.shape[1:]).index_copy(0, indices, values)


def pad_input(hidden_states: Any, indices: Any, batch: int, seqlen: int) -> Any:
    return index_put_first_axis(hidden_states, indices, batch * seqlen).unflatten(0, (batch, seqlen))


class _Unpadded(tuple[Any, ...]):
    """Release 2.7 added a fifth value. Which release the job will meet is not known, so it may unpack four."""

    def __iter__(self) -> Any:
        frame = sys._getframe(1)
        opcode, count = frame.f_code.co_code[frame.f_lasti : frame.f_lasti + 2]
        return iter(self[:4] if (dis.opname[opcode], count) == ("UNPACK_SEQUENCE", 4) else self[:])


def unpad_input(hidden_states: Any, attention_mask: Any, unused_mask: Any = None) -> Any:
    kept = attention_mask if unused_mask is None else attention_mask + unused_mask
    lengths, indices = kept.sum(-1, dtype=torch.int32), kept.flatten().nonzero().flatten()
    starts = functional.pad(lengths.cumsum(0, dtype=torch.int32), (1, 0))
    rows = index_first_axis(hidden_states.flatten(0, 1), indices)
    return _Unpadded((rows, indices, starts, int(lengths.max()), attention_mask.sum(-1, dtype=torch.int32)))


def rearrange(*args: Any, **kwargs: Any) -> Any:
    """Jobs import it from `bert_padding`, which has it from einops."""
    if not find_spec("einops"):
        journal.give_up("The job uses einops, which comes with flash-attn. Install einops here, and rehearse again.")
    return pass_on(import_module("einops").rearrange, *args, **kwargs)


def apply_rotary_emb(
    x: Any, cos: Any, sin: Any, interleaved: bool = False, inplace: bool = False, seqlen_offsets: Any = 0,
    cu_seqlens: Any = None, max_seqlen: int | None = None,
) -> Any:  # fmt: skip
    without("apply_rotary_emb", cu_seqlens=cu_seqlens, seqlen_offsets=torch.is_tensor(seqlen_offsets))
    if x.is_meta:
        return x if inplace else x.clone()
    width = 2 * cos.shape[-1]
    cos, sin = (each[seqlen_offsets : seqlen_offsets + x.shape[1], None].float() for each in (cos, sin))
    first, second = (x[..., 0:width:2], x[..., 1:width:2]) if interleaved else x[..., :width].chunk(2, -1)
    halves = (first * cos - second * sin, first * sin + second * cos)
    turned = torch.stack(halves, -1).flatten(-2) if interleaved else torch.cat(halves, -1)
    whole = torch.cat((turned.to(x.dtype), x[..., width:]), -1)
    return x.copy_(whole) if inplace else whole


def rms_norm(x: Any, weight: Any, epsilon: float) -> Any:
    return kernels.rms_norm(x, weight, epsilon)


class RMSNorm(Partial, torch.nn.Module):  # type: ignore[misc]
    @known
    def __init__(self, hidden_size: int, eps: float = 1e-5, device: Any = None, dtype: Any = None) -> None:
        super().__init__()
        self.eps, self.weight = eps, torch.nn.Parameter(torch.ones(hidden_size, device=device, dtype=dtype))

    @known
    def forward(self, x: Any) -> Any:
        return kernels.rms_norm(x, self.weight, self.eps)


def cross_entropy_loss(
    logits: Any, labels: Any, *, label_smoothing: float = 0.0, logit_scale: float = 1.0, lse_square_scale: float = 0.0,
    ignore_index: int = -100, inplace_backward: bool = False,
) -> Any:  # fmt: skip
    """Each token's loss, and the part of it that `lse_square_scale` adds."""
    journal.skipped("kernel", "the kernels of flash-attn")
    if logits.is_meta:
        losses = kernels.cross_entropy(logits if inplace_backward else _Copy.apply(logits), labels, reduction="none")
        return losses, losses.detach()
    logits = logits.float() * logit_scale
    extra = lse_square_scale * logits.logsumexp(-1).square() * (labels != ignore_index)
    return kernels.cross_entropy(logits, labels, None, ignore_index, label_smoothing, "none") + extra, extra.detach()


class _Copy(torch.autograd.Function):  # type: ignore[misc]
    """Makes the gradient a tensor of its own."""

    @staticmethod
    def forward(context: Any, logits: Any) -> Any:
        return logits.view_as(logits)

    @staticmethod
    def backward(context: Any, gradient: Any) -> Any:
        return torch.empty_like(gradient)


class CrossEntropyLoss(Partial, torch.nn.Module):  # type: ignore[misc]
    def __init__(self, ignore_index: int = -100, reduction: str = "mean", *args: Any, **options: Any) -> None:
        super().__init__()
        if args:
            lacks("flash-attn's CrossEntropyLoss with options that have no names")
        self.ignore_index, self.reduction, self._options = ignore_index, reduction, options

    @known
    def forward(self, input: Any, target: Any) -> Any:
        losses, _ = known(cross_entropy_loss)(input, target, ignore_index=self.ignore_index, **self._options)
        if self.reduction == "none":
            return losses
        return losses.sum() / ((target != self.ignore_index).sum() if self.reduction == "mean" else 1)


def _of_version_3(function: Any, tensors: int) -> Any:
    def call(*args: Any, **kwargs: Any) -> Any:
        if int(config.get().gpu_capability) != 9:  # its builds differ in which other GPUs they take
            lacks("FlashAttention 3 on a GPU other than Hopper")
        return function(*args[:tensors], *[0.0][: len(args) > tensors], *args[tensors:], **kwargs)  # it has no dropout

    return call


_FUNCTIONS: tuple[Any, ...] = (
    *(flash_attn_func, flash_attn_qkvpacked_func, flash_attn_kvpacked_func, flash_attn_varlen_func),
    *(flash_attn_varlen_qkvpacked_func, flash_attn_varlen_kvpacked_func, index_first_axis, index_put_first_axis),
    *(pad_input, unpad_input, rearrange, apply_rotary_emb, rms_norm, cross_entropy_loss),
)
MEMBERS = {each.__name__: known(each) for each in _FUNCTIONS}
MEMBERS |= {"apply_rotary_emb_func": MEMBERS["apply_rotary_emb"], "RMSNorm": RMSNorm}
MEMBERS |= {"CrossEntropyLoss": CrossEntropyLoss}
OF_VERSION_3 = {
    "flash_attn_func": _of_version_3(MEMBERS["flash_attn_func"], 3),
    "flash_attn_varlen_func": _of_version_3(MEMBERS["flash_attn_varlen_func"], 7),
}
