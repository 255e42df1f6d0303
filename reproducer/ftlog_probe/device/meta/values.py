"""Real values for the few meta tensors that code branches on: ids, masks and single numbers.

Without them transformers could not tell a padded batch from a full one, and would pick another attention kernel.
"""

import weakref
from typing import Any

import torch
from torch.utils._pytree import tree_map_only

_MOST_FLOATS = 64
_MOST_INTEGERS = 1 << 24
_MOST_PIXELS = 1 << 27


def is_worth_keeping(tensor: Any) -> bool:
    # Rows with several images are padded with black ones, which the model finds and leaves out.
    if tensor.dim() >= (4 if tensor.dtype == torch.bool else 5) and tensor.shape[-3] == 3 and tensor.shape[-1] > 3:
        return bool(tensor.numel() <= _MOST_PIXELS)
    return bool(tensor.numel() <= (_MOST_FLOATS if tensor.is_floating_point() else _MOST_INTEGERS))


class KnownValues:
    def __init__(self) -> None:
        self._storages: dict[int, Any] = {}

    def knows(self, tensor: Any) -> bool:
        return not tensor.is_meta or tensor.untyped_storage()._cdata in self._storages

    def remember(self, tensor: Any, value: Any) -> None:
        storage = tensor.untyped_storage()
        self._storages[storage._cdata] = torch.UntypedStorage(storage.nbytes())
        weakref.finalize(storage, self._storages.pop, storage._cdata, None)
        self.real(tensor).copy_(value)

    def forget(self, tensor: Any) -> None:
        self._storages.pop(tensor.untyped_storage()._cdata, None)

    def compute(self, operation: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        args, kwargs = tree_map_only(torch.Tensor, self.real, (args, kwargs))
        return operation(*args, **(kwargs | {"device": "cpu"} if kwargs.get("device") else kwargs))

    def real(self, tensor: Any) -> Any:
        if not tensor.is_meta:
            return tensor
        storage = self._storages[tensor.untyped_storage()._cdata]
        return torch.empty(0, dtype=tensor.dtype).set_(storage, tensor.storage_offset(), tensor.shape, tensor.stride())


def keep_literal_values() -> None:
    """`torch.tensor(x, device="meta")` drops x before any dispatch mode sees it."""
    original = torch.tensor

    def tensor(data: Any, *args: Any, device: Any = None, **kwargs: Any) -> Any:
        data = _as_numbers(data)
        if device is not None and torch.device(device).type == "meta":
            return original(data, *args, device="cpu", **kwargs).to("meta")
        return original(data, *args, device=device, **kwargs)

    torch.tensor = tensor
    torch.jit._builtins._register_builtin(tensor, "aten::tensor")  # or TorchScript would try to compile it


def _as_numbers(data: Any) -> Any:
    """torch would read the single numbers in a list past any dispatch mode."""
    if not (isinstance(data, list | tuple) and data):
        return data
    if any(isinstance(each, torch.Tensor | list | tuple) for each in (data[0], data[-1])):
        return [each.item() if getattr(each, "is_meta", False) else _as_numbers(each) for each in data]
    return data
