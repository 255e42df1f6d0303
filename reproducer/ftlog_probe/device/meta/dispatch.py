"""Sees every operation on a meta tensor, and books its results."""

from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from ftlog_probe.device.meta.ledger import Ledger
from ftlog_probe.device.meta.values import KnownValues, is_worth_keeping

# Takes the ledger, then the operation's own arguments.
Kernel = Callable[..., Any]
_empty_strided = torch._C._VariableFunctions.empty_strided  # past the probe's own wrapper
_SHAPED_BY_VALUES = ("nonzero", "masked_select", "_unique2", "unique_consecutive", "bincount", "repeat_interleave")


class Dispatch(TorchDispatchMode):  # type: ignore[misc]
    def __init__(self, ledger: Ledger) -> None:
        super().__init__()
        self.ledger = ledger
        # By operation name: CUDA's own version of it, and what it allocates unseen while it runs.
        self.kernels: dict[str, Kernel] = {}
        self.temporaries: dict[str, Kernel] = {}
        self.values = KnownValues()
        self._layouts: dict[Any, list[tuple[Any, ...]]] = {}

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # nothing is compiled here, and the guard would double each call's cost

    def __torch_dispatch__(self, operation: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if operation.is_view:
            return operation(*args, **kwargs)
        inputs = [*tensors_in(args), *tensors_in(kwargs.values())]
        if not any(tensor.is_meta for tensor in inputs) and str(kwargs.get("device")) != "meta":
            return operation(*args, **kwargs)
        if operation is torch.ops.aten.index.Tensor and any(each.dtype == torch.bool for each in tensors_in(args[1])):
            return self.__torch_dispatch__(operation, types, (args[0], self._as_positions(args[1])))
        name, known = operation.overloadpacket.__name__, all(map(self.values.knows, inputs))
        if name in ("_local_scalar_dense", "equal") or (name == "_to_copy" and str(kwargs.get("device")) == "cpu"):
            return self.values.compute(operation, args, kwargs) if known else _guess(name, args[0], kwargs)
        if name in self.kernels:
            result = self.kernels[name](self.ledger, *args, **kwargs)
        elif known and name in _SHAPED_BY_VALUES:
            value = self.values.compute(operation, args, kwargs)
            result = tuple(each.to("meta") for each in value) if isinstance(value, tuple) else value.to("meta")
        else:
            result = self._shaped(operation, args, kwargs, inputs)
        outputs = [tensor for tensor in tensors_in([result]) if tensor.is_meta]
        for tensor in outputs:
            self.ledger.add(tensor, name)
        if name in self.temporaries:
            self.temporaries[name](self.ledger, *args)
        self._follow_values(operation, args, kwargs, outputs, known and name not in self.kernels)
        return result

    def _as_positions(self, indices: Any) -> list[Any]:
        """The shape of `values[mask]` depends on the mask. One whose values are not known selects everything."""
        positions = []
        for index in indices:
            if index is None or index.dtype != torch.bool:
                positions.append(index)
                continue
            mask = self.values.real(index) if self.values.knows(index) else torch.ones(index.shape, dtype=torch.bool)
            positions += mask.nonzero(as_tuple=True)
        return positions

    def _shaped(self, operation: Any, args: Any, kwargs: dict[str, Any], inputs: list[Any]) -> Any:
        """Most meta kernels are slow Python, and every layer repeats the one before."""
        key = (operation, _signature(args), _signature(list(kwargs.items())))
        if (layouts := self._layouts.get(key)) is not None:
            made = [_empty_strided(shape, stride, dtype=dtype, device="meta") for shape, stride, dtype in layouts]
            return args[0] if not made else made[0] if len(made) == 1 else tuple(made)
        if operation is torch.ops.aten.masked_fill.Tensor:  # CUDA takes the number from the host, and meta does not
            args = (*args[:2], args[2].to("meta"))
        result = operation(*args, **kwargs)
        outputs = result if isinstance(result, tuple) and len(result) > 1 else (result,)
        taken = {tensor.untyped_storage()._cdata for tensor in inputs}
        if args and result is args[0] and torch.Tag.inplace_view not in operation.tags:
            self._layouts[key] = []
        elif all(
            torch.is_tensor(each) and each.is_meta and each.untyped_storage()._cdata not in taken for each in outputs
        ):
            self._layouts[key] = [(each.shape, each.stride(), each.dtype) for each in outputs]
        return result

    def _follow_values(
        self, operation: Any, args: Any, kwargs: dict[str, Any], outputs: list[Any], known: bool
    ) -> None:
        name = operation.overloadpacket.__name__
        if operation._schema.is_mutable and known:
            self.values.compute(operation, args, kwargs)
        elif operation._schema.is_mutable:
            for tensor in tensors_in(args[:1]):
                self.values.forget(tensor)
        elif (
            known and outputs and name != "_unsafe_view" and "empty" not in name and all(map(is_worth_keeping, outputs))
        ):
            values = tensors_in([self.values.compute(operation, args, kwargs)])
            for tensor, value in zip(outputs, values, strict=True):
                self.values.remember(tensor, value)


def tensors_in(values: Any) -> Iterator[Any]:
    for value in values:
        if isinstance(value, torch.Tensor):
            yield value
        elif isinstance(value, list | tuple):
            yield from tensors_in(value)


def _signature(value: Any) -> Any:
    if isinstance(value, torch.Tensor):
        return value.shape, value.stride(), value.dtype, value.is_meta
    return tuple(map(_signature, value)) if isinstance(value, list | tuple) else (type(value), value)


def _guess(name: str, tensor: Any, kwargs: dict[str, Any]) -> Any:
    """An answer that keeps training going: no overflow, no NaN, a loss of 1."""
    if name == "_to_copy":
        return torch.zeros((), dtype=kwargs.get("dtype") or tensor.dtype).expand(tensor.shape)
    return False if name == "equal" or tensor.dtype == torch.bool else 1.0 if tensor.is_floating_point() else 0
