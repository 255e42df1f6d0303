"""CUDA's choice of attention kernel. On meta, torch always takes the math one, which keeps every score."""

from typing import Any

import torch
from torch.nn import functional

from ftlog_probe.device import autocast

_WIDEST_FLASH_HEAD = 256


def install(has_flash: bool, has_bf16: bool = True, groups_queries: bool = False) -> None:
    """torch's flash kernel needs an Ampere GPU or later, and is not built for Windows.

    With `groups_queries` the memory-efficient kernel shares keys between heads, as it does from torch 2.14 on.
    """
    math_kernel = functional.scaled_dot_product_attention

    def attend(
        query: Any, key: Any, value: Any, attn_mask: Any = None, dropout_p: float = 0.0, is_causal: bool = False,
        scale: float | None = None, **grouping: bool,
    ) -> Any:  # fmt: skip
        if not query.is_meta:
            return math_kernel(query, key, value, attn_mask, dropout_p, is_causal, scale=scale, **grouping)
        with autocast.suspended():
            mask = attn_mask
            is_half = query.dtype != torch.float32
            if has_flash and is_half and mask is None and query.shape[-1] <= _WIDEST_FLASH_HEAD:
                return torch.ops.aten._scaled_dot_product_flash_attention(
                    query, key, value, dropout_p, is_causal, scale=scale
                )[0]
            is_grouped = query.shape[1] != key.shape[1]
            if (groups_queries or not is_grouped) and (has_bf16 or query.dtype != torch.bfloat16):
                if is_grouped:  # views, which keep the keys alive and copy nothing, for a meta kernel that may be older
                    key, value = (each[:, :1].expand(-1, query.shape[1], -1, -1) for each in (key, value))
                keeps_sums = torch.is_grad_enabled() and any(each.requires_grad for each in (query, key, value))
                return torch.ops.aten._scaled_dot_product_efficient_attention(
                    query, key, value, _as_bias(mask, query, key), keeps_sums, dropout_p, is_causal, scale=scale
                )[0]
            return math_kernel(query, key, value, mask, dropout_p, is_causal, scale=scale, **grouping)

    def attend_under_autocast(*args: Any, **kwargs: Any) -> Any:
        args, kwargs = autocast.to_half((args, kwargs))
        return attend(*args, **kwargs)

    functional.scaled_dot_product_attention = attend_under_autocast


def _as_bias(mask: Any, query: Any, key: Any) -> Any:
    if mask is None:
        return None
    if mask.dtype == torch.bool:
        mask = torch.zeros_like(mask, dtype=query.dtype).masked_fill_(~mask, float("-inf"))
    return mask.expand(*query.shape[:3], key.shape[2])
