"""Whatever is sent to the GPU goes to its stand-in.

The functions that take a device are wrapped one by one. A TorchFunctionMode would tax every operation, and hold neither
in other threads nor in the recomputation during `backward`.
"""

import functools
import os
import sys
from typing import Any

from ftlog_probe.adapters.torch import adapter
from ftlog_probe.core.calls import answer, pass_on, replace, wrap
from ftlog_probe.core.config import PRETEND, Mode
from ftlog_probe.device import placement
from ftlog_probe.device.view import Current, is_guessed, on_cpu, on_gpu, placed, sees_gpu, stand_in

_LIKE = ("empty", "zeros", "ones", "full", "rand", "randn", "randint")
_FACTORIES = (
    *_LIKE,
    *(f"{name}_like" for name in _LIKE),
    *("tensor", "as_tensor", "asarray", "scalar_tensor", "arange", "range", "linspace", "logspace", "eye", "randperm"),
    *("normal", "empty_strided", "tril_indices", "triu_indices", "sparse_coo_tensor", "hann_window", "hamming_window"),
)
_METHODS = ("new", "new_tensor", "new_empty", "new_zeros", "new_ones", "new_full")


def sent(device: Any, tensor: Any = None) -> Any:
    """The stand-in in the GPU's place. The user's code may hold a library's device, which is the stand-in already."""
    if device is None or type(device).__name__ == "dtype":
        return device
    mapped = placed(device)
    placement.note_move(tensor, mapped is not device or sees_gpu(sys._getframe(2)))
    return mapped


def _factory(original: Any, follows_default: bool = False) -> Any:
    @functools.wraps(original, assigned=("__module__", "__name__", "__doc__"))
    def make(*args: Any, **kwargs: Any) -> Any:
        device = kwargs.get("device")
        if device is not None:
            kwargs["device"] = sent(device)
        kwargs.pop("pin_memory", None)
        made = pass_on(original, *args, **kwargs)
        is_on_gpu = follows_default and Current.is_default if device is None else kwargs["device"] is not device
        if is_on_gpu and not is_guessed(device) and not (args and made is args[0]):
            placement.note_made_on_gpu(made)
        return made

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
        replace(torch, **{name: (made := _factory(original, original in constructors))})
        _register_builtin(made, f"aten::{name}")
        if original in constructors:
            constructors.add(made)
    for name in _METHODS:
        replace(torch.Tensor, **{name: _factory(getattr(torch.Tensor, name))})

    @wrap(DeviceContext, "__init__")
    def _(original: Any, self: Any, device: Any) -> None:
        if str(device) != "meta":
            placement.lose_track()
        original(self, placed(device))

    @wrap(torch.serialization, "default_restore_location")
    def _(original: Any, storage: Any, location: Any) -> Any:
        return original(storage, sent(location))

    @wrap(torch, "set_default_device")
    def _(original: Any, device: Any) -> None:
        original(device)
        Current.is_default = on_cpu(device) is not device

    @wrap(torch, "set_default_tensor_type")
    def _(original: Any, t: Any) -> None:
        placement.lose_track()
        original(_cpu_type(t))


def _cpu_type(name: Any) -> Any:
    return name.replace(".cuda.", ".") if isinstance(name, str) else name


@adapter.patch("torch", PRETEND)
def _stay_on_cpu(torch: Any) -> None:
    tensor = torch.Tensor
    replace(tensor, cuda=lambda self, *args, **kwargs: self.to("cuda"), record_stream=answer(None))
    for owner, name in ((tensor, "pin_memory"), (torch.UntypedStorage, "cuda"), (torch.TypedStorage, "cuda")):
        replace(owner, **{name: lambda self, *args, **kwargs: self})

    @wrap(torch._C._nn, "_parse_to")
    def _(original: Any, *args: Any, **kwargs: Any) -> Any:
        return original(*map(placed, args), **{key: placed(value) for key, value in kwargs.items()})

    original, device = tensor.to, tensor.device

    @functools.wraps(original)
    def to(self: Any, *args: Any, **kwargs: Any) -> Any:
        if args:
            args = (sent(args[0], self), *args[1:])
        elif "device" in kwargs:
            kwargs["device"] = sent(kwargs["device"], self)
        return pass_on(original, self, *args, **kwargs)

    @wrap(tensor, "type_as")
    @wrap(tensor, "type")
    def _(original: Any, self: Any, *args: Any, **kwargs: Any) -> Any:
        placement.note_move(self, sees_gpu(sys._getframe(2)))
        return original(self, *map(_cpu_type, args), **kwargs)

    def shown_device(self: Any) -> Any:
        real = device.__get__(self)
        return on_gpu(real) if sees_gpu(sys._getframe(1)) and not placement.is_on_host(self) else real

    def is_cuda(self: Any) -> bool:
        return sees_gpu(sys._getframe(1)) and getattr(self, f"is_{stand_in()}") and not placement.is_on_host(self)

    replace(tensor, to=to, device=property(shown_device), is_cuda=property(is_cuda))


@adapter.patch("torch", PRETEND)
def _show_classes(torch: Any) -> None:
    """`torch.device(0)` and `torch.Generator("cuda")` fail with no GPU, and neither class can be patched."""
    real = {"device": torch.device, "Generator": torch.Generator}

    class Shown(type):
        def __instancecheck__(cls, instance: Any) -> bool:
            return isinstance(instance, real[cls.__name__])

        def __call__(cls, *args: Any, **kwargs: Any) -> Any:
            original = functools.partial(pass_on, real[cls.__name__])
            if cls.__name__ == "Generator":
                return original(*map(on_cpu, args), **{key: on_cpu(value) for key, value in kwargs.items()})
            return original("cuda", *args) if args and type(args[0]) is int else original(*args, **kwargs)

    shown = {name: Shown(name, (), {"__module__": "torch"}) for name in real}
    original = torch.__getattr__

    # Not `show`: with another class, `torch` could no longer be pickled along with a function that uses it.
    def attribute(name: str) -> Any:
        if name in real:
            return (shown if sees_gpu(sys._getframe(1)) else real)[name]
        return original(name)

    replace(torch, __getattr__=attribute)
    del torch.device, torch.Generator


@adapter.patch("torch", Mode.MINIATURE)
def _refuse_misplaced_tensors(torch: Any) -> None:
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=placement.note_fork)

    @wrap(torch.nn.Module, "to")
    def _(original: Any, self: Any, *args: Any, **kwargs: Any) -> Any:
        target = args[0] if args else kwargs.get("device")
        if target is not None and not isinstance(target, torch.dtype):
            placement.note_model(self, on_cpu(target) is not target)
        return original(self, *args, **kwargs)

    @wrap(torch.nn.Module, "cuda")
    def _(original: Any, self: Any, device: Any = None) -> Any:
        placement.note_model(self, is_on_gpu=True)
        had_sent, result = Current.has_sent, original(self, device)
        Current.has_sent = had_sent
        return result

    @wrap(torch.nn.Module, "cpu")
    def _(original: Any, self: Any) -> Any:
        placement.note_model(self, is_on_gpu=False)
        return original(self)

    @wrap(torch.Tensor, "cpu")
    def _(original: Any, self: Any, *args: Any, **kwargs: Any) -> Any:
        placement.note_move(self, is_to_gpu=False)
        return original(self, *args, **kwargs)

    @wrap(torch.utils.data.dataloader._BaseDataLoaderIter, "__init__")
    def _(original: Any, self: Any, loader: Any) -> None:
        self.ftlog_pins = loader.pin_memory  # torch drops that where it has no GPU
        original(self, loader)

    @wrap(torch.utils.data.dataloader._BaseDataLoaderIter, "__next__")
    def _(original: Any, self: Any) -> Any:
        batch = original(self)
        if self.ftlog_pins:
            placement.check_pinning(batch)
        if not Current.has_sent:
            placement.note_on_host(batch)
        return batch

    @wrap(torch.utils.data.RandomSampler, "__iter__")
    def _(original: Any, self: Any) -> Any:
        if self.generator is None:
            placement.check_shuffling()
        return original(self)

    @wrap(torch.nn.Embedding, "forward")
    def _(original: Any, self: Any, input: Any) -> Any:
        placement.check_lookup(self, input)
        return original(self, input)
