"""CUDA's errors, in its own words, for what the CPU would let pass."""

import sys
import traceback
from collections.abc import Sequence
from typing import Any, NoReturn

import torch

from ftlog_probe.core import config
from ftlog_probe.core.calls import fail_as_on_a_gpu
from ftlog_probe.core.releases import imitated, is_older
from ftlog_probe.device.placement import HOST, Place, default_place, is_gpu, place_of
from ftlog_probe.device.view import misled, package_of, sees_gpu, viewer

_SHARED_KERNELS = {"mm": "addmm", "bmm": "baddbmm"}
_ASKS_WHERE = {"device", "is_cuda", "is_cpu"}
Argument = tuple[str, Any, int]  # its name, the tensor and its place


def is_sure() -> bool:
    """Whether no library on the stack has been misled into leaving a tensor where it is."""
    frames = [frame for frame, _ in traceback.walk_stack(sys._getframe()) if package_of(frame) != "ftlog_probe"]
    if frames and str(frames[0].f_globals.get("__name__")).startswith("torch.distributed."):
        return False  # it takes the CPU for its GPU
    return not any(package_of(frame) in misled and not sees_gpu(frame) for frame in frames)


def _name(place: Place) -> str:
    return "cpu" if place == HOST else f"cuda:{place}"


def scalar_type(dtype: Any) -> str:
    return type_name(torch.empty(0, dtype=dtype, device="cpu"), HOST).removeprefix("torch.").removesuffix("Tensor")


def mixed_devices(operator: Any, first: Argument, other: Argument) -> NoReturn:
    name = operator.overloadpacket.__name__
    if "convolution" in name and HOST in (first[2], other[2]):
        kinds = [type_name(tensor, place) for _, tensor, place in (first, other)]
        fail_as_on_a_gpu(f"Input type ({kinds[0]}) and {other[0]} type ({kinds[1]}) should be the same")
    if name in ("index", "index_put", "index_put_", "_index_put_impl_") and other[0] == "indices":
        fail_as_on_a_gpu(
            f"indices should be either on cpu or on the same device as the indexed tensor ({_name(first[2])})"
        )
    opening = "Expected all tensors to be on the same device, but"
    if torch.Tag.pointwise in operator.tags:
        places = sorted((first[2], other[2]), key=lambda place: place == HOST)
        fail_as_on_a_gpu(f"{opening} found at least two devices, {_name(places[0])} and {_name(places[1])}!")
    name, argument = ("index_select", "index") if name == "embedding" else (name, other[0])
    is_structured = name != "index_select" and operator.has_kernel_for_dispatch_key(
        torch._C.DispatchKey.CompositeExplicitAutogradNonFunctional
    )
    method = f"in method wrapper_CUDA_{'' if is_structured else '_'}{name})"
    if is_older(imitated("torch"), "2.8"):
        found = f"found at least two devices, {_name(first[2])} and {_name(other[2])}!"
        fail_as_on_a_gpu(f"{opening} {found} (when checking argument for argument {argument} {method}")
    found = f"got {argument} is on {_name(other[2])}, different from other tensors on {_name(first[2])}"
    fail_as_on_a_gpu(f"{opening} {found} (when checking argument {method}")


def type_name(tensor: Any, place: Place) -> str:
    return str(torch._C.TensorBase.type(tensor)).replace(".", ".cuda.", is_gpu(place))


def no_kernel(name: str, dtype: Any) -> NoReturn:
    kind = RuntimeError if is_older(imitated("torch"), "2.8") else NotImplementedError
    kernel = _SHARED_KERNELS.get(name, name).rstrip("_")
    fail_as_on_a_gpu(f"\"{kernel}_cuda\" not implemented for '{scalar_type(dtype)}'", kind)


def check_norm(tensors: Sequence[Any]) -> None:
    """The CPU takes float32 weights for a half-precision input."""
    for tensor in (each for each in tensors if each.dtype != tensors[0].dtype):
        fail_as_on_a_gpu(f"expected scalar type {scalar_type(tensors[0].dtype)} but found {scalar_type(tensor.dtype)}")


def check_attention_kernels(dtype: Any, has_mask: bool) -> None:
    """Where the job has switched off the math kernel, which takes anything."""
    kernels, is_ampere = torch.backends.cuda, config.get().gpu_capability >= 8
    is_half = is_ampere and dtype in (torch.float16, torch.bfloat16)
    has_flash = is_half and ((kernels.flash_sdp_enabled() and not has_mask) or kernels.cudnn_sdp_enabled())
    if not has_flash and not (kernels.mem_efficient_sdp_enabled() and (is_ampere or dtype != torch.bfloat16)):
        fail_as_on_a_gpu("No available kernel. Aborting execution.")


def check_recurrent(given: Any, weight: Any, hidden: Any) -> None:
    own = place_of(given)
    for name, tensor in ("parameter", weight), *(("hidden", each) for each in hidden):
        if None not in (own, other := place_of(tensor)) and own != other and is_sure():
            fail_as_on_a_gpu(
                f"Input and {name} tensors are not at the same device, "
                f"found input tensor at {_name(own)} and {name} tensor at {_name(other)}"
            )


def check_attention_mask(query: Any, mask: Any) -> None:
    own, other = place_of(query), place_of(mask)
    if own is not None and other is not None and own != other and is_sure():
        kernel = torch.ops.aten._scaled_dot_product_efficient_attention.default
        mixed_devices(kernel, ("query", query, own), ("attn_bias", mask, other))


def check_lengths(lengths: Any) -> None:
    if is_gpu(place := place_of(lengths)):
        found = f"{lengths.ndim}D {_name(place)} {scalar_type(lengths.dtype)}"
        fail_as_on_a_gpu(f"'lengths' argument should be a 1D CPU int64 tensor, but got {found} tensor")


def check_numpy(tensor: Any) -> None:
    if not is_gpu(place := place_of(tensor)):
        return
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
    caller = next(each for each in frames if viewer(each) != "torch" and package_of(each) != "ftlog_probe")
    # A library that looks where the tensor is has been told "on a CPU", and would else have copied it.
    if sees_gpu(caller) or (_ASKS_WHERE.isdisjoint(caller.f_code.co_names) and is_sure()):
        fail_as_on_a_gpu(
            f"can't convert {_name(place)} device type tensor to numpy. "
            "Use Tensor.cpu() to copy the tensor to host memory first.",
            TypeError,
        )


def check_pinning(tensor: Any) -> None:
    if is_gpu(place := place_of(tensor)):
        fail_as_on_a_gpu(f"cannot pin '{type_name(tensor, place)}' only dense CPU tensors can be pinned")


def check_generator(generator: Place, tensor: Place) -> None:
    if generator is not None and tensor is not None and is_gpu(generator) != is_gpu(tensor):
        wanted, found = (_name(each).partition(":")[0] for each in (tensor, generator))
        fail_as_on_a_gpu(f"Expected a '{wanted}' device type for generator but found '{found}'")


def check_shuffling() -> None:
    """For a sampler that makes a generator on the CPU."""
    check_generator(HOST, default_place())
