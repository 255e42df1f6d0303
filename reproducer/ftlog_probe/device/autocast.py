"""CUDA's autocast. The CPU's has other lists and the meta device has none, so CUDA's take over the CPU's dispatch key."""

import warnings
from collections.abc import Callable
from functools import cache, reduce
from typing import Any

import torch

from ftlog_probe.core.calls import fail_as_on_a_gpu, pass_on, replace, wrap
from ftlog_probe.device import tables
from ftlog_probe.device.placement import HOST, Tracking, is_gpu, place_of

KEY = torch._C.DispatchKey.AutocastCPU
_IS_RENAMED = hasattr(torch, "get_autocast_dtype")  # in torch 2.4
_BANNED = """\
torch.nn.functional.binary_cross_entropy and torch.nn.BCELoss are unsafe to autocast.
Many models use a sigmoid layer right before the binary cross entropy layer.
In this case, combine the two layers using torch.nn.functional.binary_cross_entropy_with_logits
or torch.nn.BCEWithLogitsLoss.  binary_cross_entropy_with_logits and BCEWithLogits are
safe to autocast."""
_libraries: list[Any] = []  # a registration lasts as long as its library
_cast_weights: dict[int, tuple[Any, Any]] = {}


class _Host:
    is_cast = False  # in a job that mixes precision on the CPU


def is_on() -> Any:
    return torch.is_autocast_enabled("cpu") if _IS_RENAMED else torch.is_autocast_cpu_enabled()


def dtype() -> Any:
    return torch.get_autocast_dtype("cpu") if _IS_RENAMED else torch.get_autocast_cpu_dtype()


def suspended() -> Any:
    return torch._C._ExcludeDispatchKeyGuard(torch._C.DispatchKeySet(KEY))


def to_half(values: Any) -> Any:
    """The tensors as an operator on the half-precision list gets them."""
    return _cast(values, dtype()) if is_on() else values


def install() -> None:
    """The installed torch says which operators CUDA casts, and the table says how."""
    listed, on_cpu = (_registered(key) for key in ("AutocastCUDA", "AutocastCPU"))
    known = {
        name: policy for name, policy in tables.AUTOCAST.items() if name in listed or name.endswith((".input", ".data"))
    }
    kernels = dict.fromkeys(on_cpu, torch.library.fallthrough_kernel)
    kernels |= {name: _kernel(name, policy) for name, policy in known.items()}
    _libraries.append(library := torch.library.Library("aten", "IMPL"))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # that a kernel is overridden
        for name, kernel in kernels.items():
            library.impl(name, kernel, "AutocastCPU")
    answer_for_the_gpu()


def _registered(key: str) -> set[str]:
    names = torch._C._dispatch_get_registrations_for_dispatch_key(key)
    return {name.removeprefix("aten::") for name in names if name.startswith("aten::")}


def is_eligible(value: Any) -> bool:
    if not (isinstance(value, torch.Tensor) and value.is_floating_point()) or value.dtype == torch.float64:
        return False
    return bool(_Host.is_cast or place_of(value) != HOST if Tracking.mode else value.is_meta)


def _cast(value: Any, wanted: Any) -> Any:
    if type(value) in (list, tuple):
        return type(value)([_cast(each, wanted) for each in value])
    if type(value) is dict:
        return {key: _cast(each, wanted) for key, each in value.items()}
    if getattr(value, "dtype", wanted) == wanted or not is_eligible(value):
        return value
    is_weight = value.dtype == torch.float32 and value.requires_grad and value.is_leaf and not value._is_view()
    if not (is_weight and value.is_meta and torch.is_autocast_cache_enabled()):
        return value.to(wanted)
    if id(value) not in _cast_weights:  # a trainable weight's copy takes memory until autocast ends
        _cast_weights[id(value)] = value, value.to(wanted)
    return _cast_weights[id(value)][1]


def _kernel(name: str, policy: str) -> Callable[..., Any]:
    packet, _, overload = name.partition(".")
    operator = getattr(getattr(torch.ops.aten, packet), overload or "default")
    names = [argument.name for argument in operator._schema.arguments]

    def kernel(*args: Any, **kwargs: Any) -> Any:
        with suspended():
            if policy in ("half", "float32"):
                args, kwargs = _cast((args, kwargs), dtype() if policy == "half" else torch.float32)
            elif policy == "widest":
                widest = reduce(torch.promote_types, [each.dtype for each in args if is_eligible(each)], dtype())
                args, kwargs = _cast((args, kwargs), widest)
            elif policy == "banned" and (is_gpu(place_of(args[0])) or (is_eligible(args[0]) and not _Host.is_cast)):
                fail_as_on_a_gpu(_BANNED)
            elif policy == "float32 result" and is_eligible(args[0]) and len(args) <= names.index("dtype"):
                kwargs["dtype"] = kwargs.get("dtype") or torch.float32
            return pass_on(operator._op, *args, **kwargs)

    return kernel


@cache
def answer_for_the_gpu() -> None:
    """Whoever names the GPU to autocast, or asks about it, gets the CPU's state."""

    def as_cpu(device_type: str) -> str:
        return "cpu" if device_type == "meta" or str(device_type).startswith("cuda") else device_type

    @wrap(torch.autocast, "__init__")
    def _(original: Any, self: Any, device_type: Any, dtype: Any = None, *args: Any, **kwargs: Any) -> None:
        if str(device_type).startswith("cuda"):
            dtype = dtype or torch.float16
            if dtype == torch.float32:  # CUDA takes it, and the CPU warns
                dtype, args, kwargs = None, (), {"enabled": False}
        original(self, as_cpu(device_type) if isinstance(device_type, str) else device_type, dtype, *args, **kwargs)
        _Host.is_cast |= device_type == "cpu" and self._enabled and not Tracking.has_started_cuda

    @wrap(torch, "clear_autocast_cache")
    def _(original: Any) -> None:
        _cast_weights.clear()
        original()

    if _IS_RENAMED:
        for owner, name in (
            (torch, "is_autocast_enabled"),
            (torch, "get_autocast_dtype"),
            (torch.amp, "is_autocast_available"),
        ):
            wrap(owner, name)(lambda original, device_type="cuda": original(as_cpu(device_type)))
        # For custom_fwd, which casts only what is on the GPU.
        wrap(torch.amp.autocast_mode, "_cast")(lambda _, values, device_type, wanted: _cast(values, wanted))
    else:
        replace(torch, is_autocast_enabled=is_on)
        replace(torch.cuda.amp.autocast_mode, _cast=_cast)
    replace(torch, get_autocast_gpu_dtype=lambda: dtype() if is_on() else torch.float16)
    torch.jit._builtins._register_builtin(torch.is_autocast_enabled, "aten::is_autocast_enabled")
