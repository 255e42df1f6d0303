"""Whatever is sent to the GPU goes to its stand-in, and keeps the place that was asked for.

The functions that take a device are wrapped one by one. A TorchFunctionMode would tax every attribute of a tensor, and
hold neither in other threads nor in the recomputation during `backward`.
"""

import functools
import sys
from typing import Any

from ftlog_probe.adapters.torch import adapter
from ftlog_probe.core.calls import answer, pass_on, replace, wrap
from ftlog_probe.core.config import PRETEND
from ftlog_probe.device import gpus, placement, sharding
from ftlog_probe.device.placement import HOST, Place, Tracking, is_gpu, place_of, put
from ftlog_probe.device.view import note_misled, sees_gpu, show, stand_in, viewer

_LIKE = ("empty", "zeros", "ones", "full", "rand", "randn", "randint")
# With no device, these stay where their first argument is.
_FOLLOWERS = (*(f"{name}_like" for name in _LIKE), "tensor", "as_tensor", "asarray", "normal")
_FACTORIES = (
    *(*_LIKE, *_FOLLOWERS, "scalar_tensor", "arange", "range", "linspace", "logspace", "eye", "randperm"),
    *("empty_strided", "tril_indices", "triu_indices", "sparse_coo_tensor", "hann_window", "hamming_window"),
)
_METHODS = ("new", "new_tensor", "new_empty", "new_zeros", "new_ones", "new_full")
_TENSOR_TYPES = ("Float", "Double", "Half", "BFloat16", "Long", "Int", "Short", "Char", "Byte", "Bool")
_generators: dict[int, tuple[Any, Place]] = {}  # the job's own, which can have neither attributes nor weak references


def sent(spelling: Any) -> tuple[Any, Place]:
    """The device that torch is given in place of this one, and the place that was meant."""
    device = placement.parsed(spelling)
    if device.type not in ("cpu", "cuda"):
        return device, None
    if not Tracking.mode:
        return placement.parsed(stand_in() if device.type == "cuda" else "cpu"), None
    place = placement.used(placement.place_named(spelling))
    return placement.device_for("torch", place), place


def _is_a_device(value: Any) -> bool:
    return isinstance(value, str) or type(value) in (int, sys.modules["torch"]._C.device)


def _arrived(moved: Any, tensor: Any, place: Place) -> Any:
    """A move to another place makes a copy, as it really does."""
    if not Tracking.mode or moved.is_meta:
        return moved
    if moved is not tensor and not placement.shares_storage(moved, tensor):
        return put(moved, place)
    if (was := place_of(tensor)) == place:
        return moved
    torch = sys.modules["torch"]
    is_weight = tensor.requires_grad and tensor.is_leaf and torch.is_grad_enabled()
    # If it was there already, a copy would miss its gradient, or what a collective has yet to write.
    if None in (was, place) and (is_weight or sharding.running or tensor.layout != torch.strided):
        return put(moved, None)
    return put(torch._C.TensorBase.to(moved, copy=True), place)


def _factory(original: Any, follows_input: bool, follows_default: bool) -> Any:
    import torch

    @functools.wraps(original, assigned=("__module__", "__name__", "__doc__"))
    def make(*args: Any, **kwargs: Any) -> Any:
        inputs = (*args, *kwargs.values()) if follows_input else ()
        source = next((each for each in inputs if isinstance(each, torch.Tensor)), None)
        if kwargs.get("device") is not None:
            kwargs["device"], place = sent(kwargs["device"])
        elif source is None or (follows_default and is_gpu(placement.default_place())):
            place = placement.default_place()
        else:
            place = place_of(source)
        kwargs.pop("pin_memory", None)
        # A library may hold the generator's device against the tensor's, and to it both are the CPU.
        if Tracking.mode and id(kwargs.get("generator")) in _generators and viewer(sys._getframe(1)) != "library":
            from ftlog_probe.device.refusals import check_generator

            check_generator(_generators[id(kwargs["generator"])][1], place)
        is_literal = original.__name__ == "tensor" and source is None and not kwargs.get("requires_grad")
        if (
            is_literal and str(kwargs.get("device")) == "meta"
        ):  # by way of the host, so that the simulator sees its values
            return pass_on(original, *args, **kwargs | {"device": "cpu"}).to("meta")
        made = pass_on(original, *args, **kwargs)
        if not Tracking.mode or "out" in kwargs:
            return made
        return put(made, place) if source is None else _arrived(made, source, place)

    make.__qualname__ = original.__name__  # so that pickle finds it
    return make


@adapter.patch("torch", PRETEND)
def _make_on_cpu(torch: Any) -> None:
    from torch.jit._builtins import _register_builtin
    from torch.utils._device import DeviceContext, _device_constructors

    constructors = _device_constructors()  # both of these know a function by its identity
    for name in _FACTORIES:
        original = getattr(torch, name)
        _register_builtin(original, f"aten::{name}")
        replace(torch, **{name: (made := _factory(original, name in _FOLLOWERS, original in constructors))})
        _register_builtin(made, f"aten::{name}")
        if original in constructors:
            constructors.add(made)
    for name in _METHODS:
        replace(torch.Tensor, **{name: _factory(getattr(torch.Tensor, name), True, False)})

    @wrap(DeviceContext, "__init__")
    def _(original: Any, self: Any, device: Any) -> None:
        original(self, "cpu")
        self.device = sent(device)[0]

    @wrap(torch.serialization, "default_restore_location")
    def _(original: Any, storage: Any, location: Any) -> Any:
        device, place = sent(location)
        restored = original(storage, device.type)
        getattr(restored, "_untyped_storage", restored).ftlog_place = place
        return restored

    @wrap(torch.jit, "load")
    def _(original: Any, f: Any, map_location: Any = None, *args: Any, **kwargs: Any) -> Any:
        device, place = (None, None) if map_location is None else sent(map_location)
        module = original(f, device, *args, **kwargs)
        placement.put_weights(module, place)
        return module

    @wrap(torch, "set_default_tensor_type")
    def _(original: Any, t: Any) -> None:
        Tracking.knows_the_host = Tracking.knows_the_host and _host_type(t) == t
        original(_host_type(t))


class _CudaType(type):
    """As torch.cuda.FloatTensor is."""

    on_host: Any

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        if args and isinstance(args[0], sys.modules["torch"].Tensor):
            return pass_on(cls.on_host, *args).cuda()
        return pass_on(cls.on_host, *args).to(kwargs.get("device", "cuda"))

    def __instancecheck__(cls, instance: Any) -> bool:
        return getattr(instance, "dtype", None) == cls.on_host.dtype and place_of(instance) != HOST


def _host_type(name: Any) -> Any:
    return name.replace(".cuda.", ".") if isinstance(name, str) else getattr(name, "on_host", name)


@adapter.patch("torch", PRETEND)
def _stay_on_cpu(torch: Any) -> None:
    tensor, original = torch.Tensor, torch.Tensor.to

    @functools.wraps(original)
    def to(self: Any, *args: Any, **kwargs: Any) -> Any:
        target = args[0] if args else kwargs.get("device")
        if isinstance(target, tensor):
            place = place_of(target)
        elif not _is_a_device(target):
            return placement.keep_place(pass_on(original, self, *args, **kwargs), self)
        else:
            device, place = sent(target)
            args, kwargs = ((device, *args[1:]), kwargs) if args else (args, kwargs | {"device": device})
        return _arrived(pass_on(original, self, *args, **kwargs), self, place)

    def cuda(self: Any, device: Any = None, non_blocking: bool = False, **kwargs: Any) -> Any:
        return self.to("cuda" if device is None else device, **kwargs)

    replace(tensor, to=to, cuda=cuda, record_stream=answer(None))
    for owner, name in ((tensor, "pin_memory"), (torch.UntypedStorage, "cuda"), (torch.TypedStorage, "cuda")):
        replace(owner, **{name: lambda self, *args, **kwargs: self})
    kinds = {f"{kind}Tensor": getattr(torch, f"{kind}Tensor") for kind in _TENSOR_TYPES}
    show(
        torch.cuda, {name: _CudaType(name, (), {"on_host": kind, "dtype": kind.dtype}) for name, kind in kinds.items()}
    )

    @wrap(torch._C._nn, "_parse_to")
    def _(original: Any, *args: Any, **kwargs: Any) -> Any:
        target = args[0] if args else kwargs.get("device")
        if isinstance(target, tensor):
            return target.device, *original(*args, **kwargs)[1:]
        if not _is_a_device(target):
            return original(*args, **kwargs)
        kwargs.pop("device", None)
        return sent(target)[0], *original("cpu", *args[1:], **kwargs)[1:]

    @wrap(tensor, "cpu")
    def _(original: Any, self: Any, *args: Any, **kwargs: Any) -> Any:
        return _arrived(original(self, *args, **kwargs), self, HOST)

    @wrap(tensor, "type_as")
    def _(original: Any, self: Any, other: Any) -> Any:
        return _arrived(original(self, other), self, place_of(other))

    @wrap(tensor, "type")
    def _(original: Any, self: Any, dtype: Any = None, *args: Any, **kwargs: Any) -> Any:
        result, is_job = original(self, _host_type(dtype), *args, **kwargs), sees_gpu(sys._getframe(2))
        if dtype is None:
            return result.replace(".", ".cuda.", is_job and is_gpu(_seen_place(self)))
        if type(dtype) is torch.dtype:
            return result
        return result.cuda() if _host_type(dtype) != dtype else _arrived(result, self, HOST if is_job else None)

    # A lazy layer's weights know by their identity the methods that they may be given to.
    torch.nn.parameter.UninitializedTensorMixin._allowed_methods.extend([to, cuda, tensor.cpu, tensor.untyped_storage])


def _seen_place(tensor: Any) -> int:
    if not Tracking.mode:
        return gpus.current() if tensor.is_meta else HOST
    place = HOST if tensor.is_meta else place_of(tensor)
    return Tracking.guess if place is None else place


@adapter.patch("torch", PRETEND)
def _show_where_tensors_are(torch: Any) -> None:
    tensor = torch.Tensor
    real_device, is_cpu = tensor.device.__get__, tensor.is_cpu.__get__

    def device(self: Any) -> Any:
        to = viewer(sys._getframe(1))
        if Tracking.mode and is_cpu(self):
            return placement.device_for(to, place_of(self))
        return placement.for_the_job(real_device(self)) if to == "job" and not is_cpu(self) else real_device(self)

    def asked(real: Any, of_a_gpu: Any) -> Any:
        def get(self: Any) -> Any:
            if is_gpu(place := _seen_place(self)):
                if sees_gpu(caller := sys._getframe(1)):
                    return of_a_gpu(place)
                note_misled(caller)
            return real(self)

        return get

    replace(
        tensor,
        device=property(device),
        is_cuda=property(asked(tensor.is_cuda.__get__, answer(True))),
        is_cpu=property(asked(is_cpu, answer(False))),
        get_device=asked(tensor.get_device, int),
    )


@adapter.patch("torch", PRETEND)
def _show_classes(torch: Any) -> None:
    """`torch.device(0)` and `torch.Generator("cuda")` fail with no GPU, and neither class can be patched."""
    real = {"device": torch.device, "Generator": torch.Generator}

    def generator(device: Any = "cpu") -> Any:
        made = real["Generator"]()
        _generators[id(made)] = made, sent(device)[1]
        return made

    def device(*args: Any, **kwargs: Any) -> Any:
        made = placement.parsed(*args) if len(args) == 1 and not kwargs else pass_on(real["device"], *args, **kwargs)
        return placement.device_for("job", HOST) if made.type == "cpu" and "cpu" in (*args, *kwargs.values()) else made

    class Shown(type):
        def __instancecheck__(cls, instance: Any) -> bool:
            return isinstance(instance, real[cls.__name__])

        def __call__(cls, *args: Any, **kwargs: Any) -> Any:
            return (generator if cls.__name__ == "Generator" else device)(*args, **kwargs)

    shown = {name: Shown(name, (), {"__module__": "torch"}) for name in real}
    original = torch.__getattr__

    # Not `show`: with another class, `torch` could no longer be pickled along with a function that uses it.
    def attribute(name: str) -> Any:
        if name in real:
            return (shown if sees_gpu(sys._getframe(1)) else real)[name]
        return original(name)

    replace(torch, __getattr__=attribute)
    del torch.device, torch.Generator
