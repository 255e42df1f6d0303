"""Sees every operation on a meta tensor, and books its results."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

from ftlog_probe.device.meta.ledger import Ledger
from ftlog_probe.device.meta.values import KnownValues, is_worth_keeping
from ftlog_probe.observe.sites import Calls

# Takes the ledger, then the operation's own arguments.
Kernel = Callable[..., Any]
_empty_strided = torch._C._VariableFunctions.empty_strided  # past the probe's own wrapper
# Each with the value that is taken for one that is not known.
_SHAPED_BY_VALUES = {"nonzero": 1, "repeat_interleave": 1, "_unique2": 0, "unique_consecutive": 0, "bincount": 0}
_MOST_WRITABLE = 1 << 20  # elements of a copy on the host, which beyond that all share one
_AN_ORDINARY_TOKEN = 1000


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

    def in_force(self) -> AbstractContextManager[Any]:
        """Also before the counting begins, and in a thread other than the one that began it."""
        return nullcontext() if torch._C._len_torch_dispatch_stack() else self

    def __torch_dispatch__(self, operation: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if operation.is_view:
            return operation(*args, **kwargs)
        inputs = [*tensors_in(args), *tensors_in(kwargs.values())]
        if not any(tensor.is_meta for tensor in inputs) and str(kwargs.get("device")) != "meta":
            return operation(*args, **kwargs)
        if operation is torch.ops.aten.masked_select.default:
            rows, mask = torch.broadcast_tensors(*args)
            return self.__torch_dispatch__(torch.ops.aten.index.Tensor, types, (rows, [mask]))
        if operation is torch.ops.aten.index.Tensor and any(each.dtype == torch.bool for each in tensors_in(args[1])):
            return self.__torch_dispatch__(operation, types, (args[0], self._as_positions(*args)))
        name, known = operation.overloadpacket.__name__, all(map(self.values.knows, inputs))
        if name in ("_local_scalar_dense", "equal") or (name == "_to_copy" and str(kwargs.get("device")) == "cpu"):
            return self.values.compute(operation, args, kwargs) if known else _guess(name, args[0], kwargs)
        if name.endswith("_") and name != "set_" and torch.is_tensor(args[0]) and not args[0].is_meta:
            return self.values.compute(operation, args, kwargs) if known else args[0]
        if name in self.kernels:
            result = self.kernels[name](self.ledger, *args, **kwargs)
        elif name in _SHAPED_BY_VALUES and (known or _may_guess_shapes()):
            value = self.values.compute(operation, self._filled(args, _SHAPED_BY_VALUES[name]), kwargs)
            result = tuple(each.to("meta") for each in value) if isinstance(value, tuple) else value.to("meta")
        else:
            result = self._shaped(operation, args, kwargs, inputs)
        outputs = [tensor for tensor in tensors_in([result]) if tensor.is_meta]
        for tensor in outputs:
            self.ledger.add(tensor, name)
        if name in self.temporaries:
            self.temporaries[name](self.ledger, *args)
        self._follow_values(operation, args, kwargs, outputs, known and name not in self.kernels)
        if not known and (name == "argmax" or operation is torch.ops.aten.max.dim):
            self._predict(args[0], outputs[-1])
        return result

    def _filled(self, args: Any, value: int) -> Any:
        def fill(tensor: Any) -> Any:
            return tensor if self.values.knows(tensor) else torch.full(tensor.shape, value, dtype=tensor.dtype)

        return tree_map_only(torch.Tensor, fill, args)

    def _predict(self, scores: Any, choices: Any) -> None:
        """The classes take turns, so that a script's metrics have something of each to count."""
        if choices.numel() and is_worth_keeping(choices):
            classes = scores.numel() // choices.numel()
            turns = torch.arange(choices.numel()) + _AN_ORDINARY_TOKEN
            self.values.remember(choices, turns.view(choices.shape) % classes)

    def _as_positions(self, source: Any, indices: Any) -> list[Any]:
        """The shape of `values[mask]` depends on the mask. One whose values are not known selects everything."""
        positions = []
        for index in indices:
            if index is None or index.dtype != torch.bool:
                positions.append(index)
                continue
            mask = self.values.real(index) if self.values.knows(index) else torch.tensor(True).expand(index.shape)
            if self.values.knows(source):
                positions += mask.nonzero(as_tuple=True)
            else:  # only their number matters, and a mask over hidden states would have very many
                positions += [torch.zeros((), dtype=torch.int64).expand(int(mask.count_nonzero()))] * mask.dim()
        return positions

    def _shaped(self, operation: Any, args: Any, kwargs: dict[str, Any], inputs: list[Any]) -> Any:
        """Most meta kernels are slow Python, and every layer repeats the one before."""
        key = (operation, _signature(args), _signature(list(kwargs.items())))
        if (layouts := self._layouts.get(key)) is not None:
            made = [_empty_strided(shape, stride, dtype=dtype, device="meta") for shape, stride, dtype in layouts]
            return args[0] if not made else made[0] if len(made) == 1 else tuple(made)
        if operation is torch.ops.aten.masked_fill.Tensor:  # CUDA takes the number from the host, and meta does not
            args = (*args[:2], args[2].to("meta"))
        try:
            result = operation(*args, **kwargs)
        except RuntimeError:  # a model on the host gets its inputs there, and the miniature has checked the places
            if all(tensor.is_meta for tensor in inputs):
                raise
            args, kwargs = tree_map_only(torch.Tensor, lambda tensor: tensor.to("meta"), (args, kwargs))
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


def _may_guess_shapes() -> bool:
    """For a metric. Within a model that trains, as where tokens are routed to experts, the memory would rest on it."""
    return not (Calls.is_within and Calls.has_gradients)


def _guess(name: str, tensor: Any, kwargs: dict[str, Any]) -> Any:
    """An answer that keeps training going: no overflow, no NaN, a loss of 1."""
    if name == "_to_copy":
        value = torch.full((), int(tensor.is_floating_point()), dtype=kwargs.get("dtype") or tensor.dtype)
        return (
            value.expand(tensor.shape).contiguous() if tensor.numel() <= _MOST_WRITABLE else value.expand(tensor.shape)
        )
    return False if name == "equal" or tensor.dtype == torch.bool else 1.0 if tensor.is_floating_point() else 0
