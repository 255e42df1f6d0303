"""CUDA's autocast: which operations run in half precision, and which in float32.

The meta device has no autocast, and the CPU's has other lists. So CUDA's lists take over the CPU's dispatch key.
"""

import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch.utils._pytree import tree_map_only

from ftlog_probe.device import autocast

_HALF = "conv1d conv2d conv3d convolution addmm addmv addr matmul einsum mm mv linear addbmm baddbmm bmm prelu"
_FLOAT32 = (
    "exp expm1 log log10 log2 log1p reciprocal rsqrt pow.Tensor_Scalar pow.Tensor_Tensor pow.Scalar softplus layer_norm "
    "native_layer_norm rms_norm group_norm cosine_similarity nll_loss nll_loss2d kl_div l1_loss mse_loss "
    "binary_cross_entropy_with_logits logsumexp"
)
# These compute in float32 unless a dtype is passed. The number is that of their arguments before it.
_FLOAT32_RESULT = {
    "softmax.int": 2,
    "log_softmax.int": 2,
    "cumsum": 2,
    "sum": 1,
    "sum.dim_IntList": 3,
    "linalg_vector_norm": 4,
}
_KEY = torch._C.DispatchKey.AutocastCPU
_libraries: list[Any] = []  # a registration lasts as long as its library
_cast_weights: dict[int, tuple[Any, Any]] = {}


def install() -> None:
    kernels = {name: _casting(name, None) for name in _HALF.split()}
    kernels |= {
        name: _casting(name, torch.float32) for name in _FLOAT32.split() if hasattr(torch.ops.aten, name.split(".")[0])
    }
    kernels |= {name: _widening(name) for name in _FLOAT32_RESULT}
    for name in torch._C._dispatch_get_registrations_for_dispatch_key("AutocastCPU"):
        if name.startswith("aten::"):
            kernels.setdefault(name.removeprefix("aten::"), torch.library.fallthrough_kernel)
    _libraries.append(library := torch.library.Library("aten", "IMPL"))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for name, kernel in kernels.items():
            library.impl(name, kernel, "AutocastCPU")
    torch._C._dispatch_tls_set_dispatch_key_included(_KEY, True)  # meta tensors do not carry it
    _answer_for_meta()


def suspended() -> Any:
    return torch._C._ExcludeDispatchKeyGuard(torch._C.DispatchKeySet(_KEY))


def to_half(values: Any) -> Any:
    """The tensors as an operation on the half-precision list gets them."""
    if not autocast.is_on():
        return values
    return tree_map_only(torch.Tensor, lambda tensor: _cast(tensor, autocast.dtype()), values)


def _cast(tensor: Any, dtype: Any) -> Any:
    if not (tensor.is_meta and tensor.is_floating_point()) or tensor.dtype in (dtype, torch.float64):
        return tensor
    is_weight = tensor.dtype == torch.float32 and tensor.requires_grad and tensor.is_leaf and not tensor._is_view()
    if not (is_weight and torch.is_autocast_cache_enabled()):
        return tensor.to(dtype)
    if id(tensor) not in _cast_weights:  # a trainable weight's copy lives until autocast ends
        _cast_weights[id(tensor)] = tensor, tensor.to(dtype)
    return _cast_weights[id(tensor)][1]


def _operation(name: str) -> Any:
    packet, _, overload = name.partition(".")
    return getattr(getattr(torch.ops.aten, packet), overload or "default")


def _casting(name: str, dtype: Any) -> Callable[..., Any]:
    operation = _operation(name)

    def kernel(*args: Any, **kwargs: Any) -> Any:
        with suspended():
            wanted = dtype or autocast.dtype()
            args, kwargs = tree_map_only(torch.Tensor, lambda tensor: _cast(tensor, wanted), (args, kwargs))
            return operation(*args, **kwargs)

    return kernel


def _widening(name: str) -> Callable[..., Any]:
    operation = _operation(name)

    def kernel(*args: Any, **kwargs: Any) -> Any:
        if args[0].is_meta and args[0].is_floating_point() and len(args) <= _FLOAT32_RESULT[name]:
            kwargs["dtype"] = kwargs.get("dtype") or torch.float32
        with suspended():
            return operation(*args, **kwargs)

    return kernel


def _answer_for_meta() -> None:
    def as_cpu(device_type: str) -> str:
        return "cpu" if device_type in ("meta", "cuda") else device_type

    start, clear = torch.autocast.__init__, torch.clear_autocast_cache

    def clear_cache() -> None:
        _cast_weights.clear()
        clear()

    torch.autocast.__init__ = lambda self, device_type, *args, **kwargs: start(
        self, as_cpu(device_type), *args, **kwargs
    )
    torch.clear_autocast_cache = clear_cache
    if not hasattr(torch, "get_autocast_dtype"):
        return
    is_on, dtype_of, exists = torch.is_autocast_enabled, torch.get_autocast_dtype, torch.amp.is_autocast_available
    torch.is_autocast_enabled = lambda device_type="cuda": is_on(as_cpu(device_type))
    torch.get_autocast_dtype = lambda device_type: dtype_of(as_cpu(device_type))
    torch.amp.is_autocast_available = lambda device_type: exists(as_cpu(device_type))
