"""Half precision on the CPU: the real autocast and gradient scaler, and products that are fast enough."""

import functools
import sys
import warnings
from typing import Any

from ftlog_probe.adapters.torch import adapter
from ftlog_probe.core.calls import pass_on, wrap
from ftlog_probe.core.config import PRETEND, Mode
from ftlog_probe.core.frames import is_users
from ftlog_probe.device.placement import HOST, place_of
from ftlog_probe.device.view import on_cpu
from ftlog_probe.shrink.attention import with_few_keys

_ELEMENTS = 1 << 22  # of a float32 product at a time
_libraries: list[Any] = []  # a library takes its kernels with it when it is collected


@adapter.patch("torch", PRETEND)
def _mix_on_cpu(torch: Any) -> None:
    from ftlog_probe.device import autocast

    autocast.answer_for_the_gpu()

    @wrap(torch.amp.GradScaler, "__init__")
    def _(original: Any, self: Any, device: Any = "cuda", *args: Any, **kwargs: Any) -> None:
        original(self, str(on_cpu(device)), *args, **kwargs)
        self._init_scale = 1.0  # the usual one overflows at first, and a rehearsal has no steps to spare


@adapter.patch("torch", Mode.MINIATURE)
def _cast_as_cuda_does(torch: Any) -> None:
    from ftlog_probe.device import autocast

    autocast.install()


@adapter.patch("torch", Mode.MINIATURE)
def _multiply_in_float32(torch: Any) -> None:
    """Most CPUs multiply half-precision matrices very slowly, so it is done in float32 and rounded, as a GPU does it."""
    halves = (torch.float16, torch.bfloat16)

    def kernel(name: str) -> Any:
        original = functools.partial(pass_on, getattr(torch.ops.aten, name).out._op)  # still torch's own kernel
        empty = torch._C.TensorBase.new_empty

        def multiply(*tensors: Any, **scales: Any) -> Any:
            first, dtype = tensors[0], tensors[0].dtype
            with torch._C.DisableTorchFunction():
                if dtype not in halves or any(tensor.dtype != dtype for tensor in tensors):
                    like = first if name == "mm" else tensors[-1]  # as torch has it, so that its errors are the same
                    return original(*tensors, **scales, out=empty(like, 0))
                is_valid = name == "mm" and first.ndim == tensors[1].ndim == 2 and first.shape[1] == len(tensors[1])
                if is_valid and len(first) * tensors[1].shape[1] > _ELEMENTS:
                    return in_slices(*tensors)
                floats = [tensor.float() for tensor in tensors]
                return original(*floats, **scales, out=empty(floats[0], 0)).to(dtype)

        return multiply

    def in_slices(left: Any, right: Any) -> Any:
        """Logits are too large to hold twice."""
        product, right = left.new_empty(len(left), right.shape[1]), right.float()
        rows = max(1, _ELEMENTS // max(1, *right.shape))
        buffer = right.new_empty(min(rows, len(left)), right.shape[1])
        for start in range(0, len(left), rows):
            part = left[start : start + rows].float()
            product[start : start + rows] = torch.mm(part, right, out=buffer[: len(part)])
        return product

    # Below autocast and autograd, so that dtypes, their errors and the backward pass stay as they are.
    _libraries.append(torch.library.Library("aten", "IMPL"))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # that a kernel is overridden
        for name in ("mm", "addmm", "bmm", "baddbmm"):
            _libraries[-1].impl(name, kernel(name), "CPU")


@adapter.patch("torch", Mode.MINIATURE)
def _attend_in_float32(torch: Any) -> None:
    from torch.nn.attention import SDPBackend, sdpa_kernel

    from ftlog_probe.device import autocast, refusals

    halves, kernels = (torch.float16, torch.bfloat16), torch.backends.cuda

    @wrap(torch.nn.functional, "scaled_dot_product_attention")
    def attend(
        original: Any, query: Any, key: Any, value: Any, attn_mask: Any = None, *args: Any, **kwargs: Any
    ) -> Any:
        if attn_mask is not None:
            refusals.check_attention_mask(query, attn_mask)
        is_cast = autocast.is_on() and autocast.is_eligible(query)
        dtype = autocast.dtype() if is_cast else query.dtype
        if not kernels.math_sdp_enabled() and not query.is_meta and place_of(query) != HOST:
            refusals.check_attention_kernels(dtype, has_mask=attn_mask is not None)
            with sdpa_kernel(SDPBackend.MATH):  # the CPU has none of the others
                return attend(original, query, key, value, attn_mask, *args, **kwargs)
        if not (query.is_meta or args or is_users(sys._getframe(2).f_code.co_filename)):
            key, value, attn_mask, kwargs = with_few_keys(query, key, value, attn_mask, kwargs)
        if query.is_meta or dtype not in halves or not (is_cast or dtype == key.dtype == value.dtype):
            return original(query, key, value, attn_mask, *args, **kwargs)
        if attn_mask is not None and attn_mask.is_floating_point():
            attn_mask = attn_mask.float()
        with torch.autocast("cpu", enabled=False):
            return original(query.float(), key.float(), value.float(), attn_mask, *args, **kwargs).to(dtype)

    torch.jit._builtins._register_builtin(
        torch.nn.functional.scaled_dot_product_attention, "aten::scaled_dot_product_attention"
    )
