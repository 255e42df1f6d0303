"""Follows each of torch's operators in a miniature: its results get their place, and it fails where CUDA's would."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

from ftlog_probe.core import events, journal
from ftlog_probe.core.calls import fail_as_on_a_gpu, pass_on
from ftlog_probe.device import refusals, tables
from ftlog_probe.device.placement import HOST, Place, Tracking, is_gpu, place_of, put

_Key = torch._C.DispatchKey
_HALVES = {"'Half'": torch.float16, "'BFloat16'": torch.bfloat16}
# They take tensors from anywhere, or give one whose place does not follow from those.
_UNCHECKED = (
    *("copy_", "copy", "_foreach_copy_", "set_", "resize_as_", "is_same_size", "_has_compatible_shallow_copy_type"),
    *("is_set_to", "_ctc_loss", "mkldnn_rnn_layer", "bernoulli_", "_assert_tensor_metadata"),
    *("_fused_adam_", "_fused_adamw_", "_fused_sgd_", "_fused_adagrad_", "_amp_foreach_non_finite_check_and_unscale_"),
)
_INDEXING = ("index", "index_put", "index_put_", "_index_put_impl_", "_unsafe_index")  # take indices from the host
_FILLING = ("fill", "index_fill", "index_put", "_index_put_impl")  # take one number from anywhere
_NORMS = ("native_layer_norm", "native_group_norm")


class _Facts(NamedTuple):
    name: str
    is_composite: bool
    is_followed: bool
    is_checked: bool
    makes_results: bool
    refused_dtypes: tuple[Any, ...]


@cache
def _facts(operator: Any) -> _Facts:
    name, has = operator.overloadpacket.__name__, operator.has_kernel_for_dispatch_key
    is_aten = operator.namespace == "aten"
    is_composite = is_aten and has(_Key.CompositeImplicitAutograd) and not has(_Key.CPU)
    return _Facts(
        name,
        is_composite and not has(_Key.CompositeExplicitAutograd),
        is_followed=not operator.is_view and name not in _UNCHECKED and operator.namespace != "c10d",
        is_checked=is_aten,
        makes_results=any(each.alias_info is None for each in operator._schema.returns),
        refused_dtypes=tuple(getattr(torch, each) for each in tables.CPU_ONLY.get(name, ())),
    )


class Operators(TorchDispatchMode):  # type: ignore[misc]
    supports_higher_order_operators = True

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # nothing is compiled here, and the guard would double each call's cost

    def __torch_dispatch__(self, operator: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        is_subclass = types and any(each.__torch_dispatch__ is not torch.Tensor.__torch_dispatch__ for each in types)
        if is_subclass or type(operator) is not torch._ops.OpOverload:  # as on a DTensor, which is not followed
            return pass_on(operator, *args, **kwargs)
        facts = _facts(operator)
        if facts.is_composite:  # it arrives whole under inference_mode
            with self:
                return pass_on(operator._op_dk, _Key.CompositeImplicitAutograd, *args, **kwargs)
        if facts.refused_dtypes:
            _check_dtypes(facts, args)
        if facts.name == "_pack_padded_sequence":
            refusals.check_lengths(args[1])
            rows, sizes = pass_on(operator._op, *args)
            return put(rows, place_of(args[0])), put(sizes, HOST)
        if not facts.is_followed:
            result = pass_on(operator._op, *args, **kwargs)
            return put(result, HOST) if facts.name == "lift_fresh" and Tracking.knows_the_host else result
        if facts.name.startswith("_foreach"):
            return _for_each(operator, facts, args, kwargs)
        place = _common_place(operator, facts, args, kwargs)
        result = _run(operator, facts, args, kwargs, place)
        # In a move, C++ has the real device for both places, so Python's wrapper says which was meant.
        if facts.makes_results and place is not None and not (facts.name == "_to_copy" and "device" in kwargs):
            for tensor in _tensors(result if isinstance(result, list | tuple) else (result,)):
                put(tensor, place)
        return result


def _tensors(values: Any) -> Iterator[Any]:
    for value in values:
        if isinstance(value, torch.Tensor):
            yield value
        elif type(value) is list:
            yield from _tensors(value)


def _common_place(operator: Any, facts: _Facts, args: Any, kwargs: dict[str, Any]) -> Place:
    places = set(map(place_of, _tensors((*args, *kwargs.values()) if kwargs else args)))
    known = places - {None}
    if len(known) > 1 and facts.is_checked and (pair := _clash(operator, facts, args, kwargs)):
        if refusals.is_sure():
            refusals.mixed_devices(operator, *pair)
        return None
    place = max(known, default=None)  # type: ignore[type-var]
    if len(known) > 1 and facts.name.rstrip("_") in _FILLING:
        return place_of(args[0])
    if Tracking.is_forked and is_gpu(place):
        fail_as_on_a_gpu("CUDA error: initialization error")
    return None if place == HOST and None in places else place


def _clash(operator: Any, facts: _Facts, args: Any, kwargs: dict[str, Any]) -> Sequence[refusals.Argument]:
    """Two arguments that CUDA would not take together."""
    declared = operator._schema.arguments
    given = dict(zip((each.name for each in declared), args, strict=False)) | kwargs
    bound: list[refusals.Argument] = []
    for argument in declared:
        is_written = argument.alias_info is not None and argument.alias_info.is_write
        for tensor in _tensors([given.get(argument.name)]):
            place = place_of(tensor)
            is_number = tensor.ndim == 0 and not is_written and facts.name != "stack"
            is_free = (is_number and (place == HOST or facts.name.rstrip("_") in _FILLING)) or (
                place == HOST and argument.name == "indices" and facts.name in _INDEXING
            )
            if place is not None and not is_free:
                bound.append((argument.name, tensor, place))
    return next(((bound[0], each) for each in bound if each[2] != bound[0][2]), ())


def _for_each(operator: Any, facts: _Facts, args: Any, kwargs: dict[str, Any]) -> Any:
    """Each result is where the tensor at its position is."""
    results = pass_on(operator._op, *args, **kwargs)
    tensors = next((each for each in args if type(each) is list), ())
    if facts.makes_results:
        for result, tensor in zip(results, tensors, strict=False):
            put(result, place_of(tensor))
    return results


def _check_dtypes(facts: _Facts, args: Any) -> None:
    # The scaler's gradients are made in `backward`, where no place is kept, but its scale has one.
    tensors = list(_tensors(args))
    refused = list(_tensors(args[:1])) if type(args[0]) is list else tensors
    is_refused = refused and all(each.dtype in facts.refused_dtypes for each in refused)
    if is_refused and any(is_gpu(place_of(each)) for each in tensors):
        refusals.no_kernel(facts.name, refused[0].dtype)


def _run(operator: Any, facts: _Facts, args: Any, kwargs: dict[str, Any], place: Place) -> Any:
    if facts.name in _NORMS and is_gpu(place):
        refusals.check_norm(list(_tensors(args)))
    try:
        return pass_on(operator._op, *args, **kwargs)
    except RuntimeError as error:
        dtype = _HALVES.get(str(error).rpartition(" not implemented for ")[2])
        lacking = tables.LACKS.get(facts.name)
        if dtype is None or lacking is None or operator._schema.is_mutable:
            raise
        if place == HOST or str(dtype).removeprefix("torch.") in lacking:
            journal.emit(events.Refused(str(error)))
            raise
    # CUDA has a kernel for half precision, and the CPU has none.
    args, kwargs = tree_map_only(
        torch.Tensor, lambda each: each.float() if each.dtype == dtype else each, (args, kwargs)
    )
    result = pass_on(operator._op, *args, **kwargs)
    return tree_map_only(torch.Tensor, lambda each: each.to(dtype) if each.is_floating_point() else each, result)
