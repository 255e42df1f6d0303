"""xformers' memory-efficient attention, with its common masks."""

from itertools import accumulate
from types import SimpleNamespace
from typing import Any

import torch

from ftlog_probe.adapters.gpu_packages import kernels
from ftlog_probe.adapters.gpu_packages.members import Partial, known, lacks
from ftlog_probe.core import config, journal
from ftlog_probe.core.calls import fail_as_on_a_gpu


class AttentionBias(Partial):
    window, from_the_end = (-1, -1), False

    def to(self, *args: Any, **kwargs: Any) -> Any:
        return self


class LowerTriangularMask(AttentionBias):
    window = (-1, 0)

    def __init__(self, device: Any = None) -> None:
        self._bias = None

    def add_bias(self, bias: Any) -> Any:
        return LowerTriangularMaskWithTensorBias(bias)


class LowerTriangularMaskWithTensorBias(LowerTriangularMask):
    def __init__(self, bias: Any) -> None:
        self._bias = bias


class LowerTriangularFromBottomRightMask(AttentionBias):
    window, from_the_end = (-1, 0), True


class BlockDiagonalMask(AttentionBias):
    def __init__(self, q_seqinfo: Any, k_seqinfo: Any) -> None:
        self.q_seqinfo, self.k_seqinfo = q_seqinfo, k_seqinfo

    @classmethod
    @known
    def from_seqlens(cls, q_seqlen: Any, kv_seqlen: Any = None, *, device: Any = None) -> Any:
        both = (q_seqlen, q_seqlen if kv_seqlen is None else kv_seqlen)
        return cls(*(SimpleNamespace(seqstart_py=[0, *accumulate(map(int, each))]) for each in both))

    def make_causal(self) -> Any:
        return BlockDiagonalCausalMask(self.q_seqinfo, self.k_seqinfo)

    def make_causal_from_bottomright(self) -> Any:
        made = self.make_causal()
        made.from_the_end = True
        return made

    def make_local_attention(self, window_size: int) -> Any:
        made = self.make_causal()
        made.window = (window_size - 1, 0)
        return made


class BlockDiagonalCausalMask(BlockDiagonalMask):
    window = (-1, 0)


def _check(*tensors: Any) -> None:
    journal.skipped("kernel", "the kernels of xformers")
    if len({each.dtype for each in tensors}) > 1:
        fail_as_on_a_gpu("Query/Key/Value should either all have the same dtype", ValueError)
    refusal = "No operator found for `memory_efficient_attention_forward` with inputs: "
    if any(map(kernels.is_on_host, tensors)):
        fail_as_on_a_gpu(refusal + "device=cpu (supported: {'cuda'})", NotImplementedError)
    if tensors[0].dtype == torch.bfloat16 and config.get().gpu_capability < 8:
        fail_as_on_a_gpu(refusal + "bf16 is only supported on A100+ GPUs", NotImplementedError)


@known
def memory_efficient_attention(
    query: Any, key: Any, value: Any, attn_bias: Any = None, p: float = 0.0, scale: float | None = None,
    *, op: Any = None, output_dtype: Any = None,
) -> Any:  # fmt: skip
    """Tensors have one dimension for heads, or none, or one more for their groups."""
    _check(query, key, value)
    shape = (*query.shape[:-1], value.shape[-1])
    query, key, value = (_with_heads(each) for each in (query, key, value))
    options: dict[str, Any] = {"scale": scale, "dropout": p}
    if isinstance(attn_bias, AttentionBias):
        options |= {"window": attn_bias.window, "from_the_end": attn_bias.from_the_end}
    elif attn_bias is not None and not torch.is_tensor(attn_bias):
        lacks(f"xformers' attention with a {type(attn_bias).__name__}")
    bias = attn_bias if torch.is_tensor(attn_bias) else getattr(attn_bias, "_bias", None)
    if bias is not None:
        options["bias"] = bias[:, None] if len(shape) == 3 else bias.flatten(1, 2) if len(shape) == 5 else bias
    if isinstance(attn_bias, BlockDiagonalMask):
        starts = attn_bias.q_seqinfo.seqstart_py, attn_bias.k_seqinfo.seqstart_py
        output = kernels.attend_within(query, key, value, *starts, **options)
    else:
        output = kernels.attend(query, key, value, **options)
    return output.view(shape).to(output_dtype or output.dtype)


def _with_heads(tensor: Any) -> Any:
    if tensor.dim() != 5:
        return tensor if tensor.dim() == 4 else tensor.unsqueeze(2)
    return tensor.flatten(2, 3) if tensor.stride(3) else tensor[:, :, :, 0]  # expanded keys are not copied


_MASKS = (
    *(AttentionBias, LowerTriangularMask, LowerTriangularMaskWithTensorBias, LowerTriangularFromBottomRightMask),
    *(BlockDiagonalMask, BlockDiagonalCausalMask),
)
MEMBERS: dict[str, Any] = {each.__name__: each for each in _MASKS}
MEMBERS |= {"memory_efficient_attention": memory_efficient_attention, "unbind": torch.unbind}
