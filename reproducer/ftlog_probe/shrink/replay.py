"""Makes further steps cheap: a library's model gives the output that it gave before, and the optimizer moves nothing.

The user's own code runs as ever, and every weight gets a gradient. A call of another shape, or with an id or a label
beyond those that the model has taken, is a real one.
"""

from dataclasses import dataclass, field
from functools import cache
from typing import Any
from weakref import WeakKeyDictionary

from ftlog_probe.core import config, events, journal
from ftlog_probe.core.calls import wrap
from ftlog_probe.core.frames import is_library
from ftlog_probe.device import sharding
from ftlog_probe.observe.state import STEPS, run

_KEPT_CALLS = 3
_GRADIENT = 1e-4
_SETTINGS = (bool, int, float, str, type(None))
_PASSES_ON = ("DistributedDataParallel", "DataParallel", "OptimizedModule")


@dataclass
class _Call:
    step: int
    bounds: list[tuple[int, int]]
    leaves: list[Any]
    structure: Any
    learning: list[int]
    gradients: list[Any]


@dataclass
class _State:
    is_on: bool = False
    is_within: bool = False
    step: int = 0
    calls: "WeakKeyDictionary[Any, dict[Any, _Call]]" = field(default_factory=WeakKeyDictionary)
    weights: "WeakKeyDictionary[Any, dict[Any, list[Any]]]" = field(default_factory=WeakKeyDictionary)
    real_steps: "WeakKeyDictionary[Any, int]" = field(default_factory=WeakKeyDictionary)
    held_back: list[tuple[dict[str, Any], Any]] = field(default_factory=list)


_state = _State()


def start() -> None:
    if not _state.is_on and not run.keeps_order:
        _state.is_on = True
        _install()
        journal.emit(events.Changed("steps"))


def stop() -> None:
    _state.is_on = False
    forget()


def is_on() -> bool:
    real_from = config.get().real_steps_from
    return _state.is_on and not sharding.running and (real_from is None or run.backwards < real_from)


def has_begun() -> bool:
    return _state.is_on


def forget() -> None:
    """The next calls are real ones."""
    _state.calls.clear()
    _state.weights.clear()


def end_step() -> None:
    _state.step += 1


def hold_back(optimizer: Any, *_: Any) -> None:
    """Before an optimizer's step. The step still runs, with its closure and its hooks, on no weights."""
    taken = _state.real_steps.get(optimizer, 0)
    if taken >= STEPS and is_on() and _state.calls:
        _state.held_back = [(group, group["params"]) for group in optimizer.param_groups]
        for group in optimizer.param_groups:
            group["params"] = []
    else:
        _state.real_steps[optimizer] = taken + 1


def give_back() -> bool:
    """After it. Whether it was held back."""
    held, _state.held_back = _state.held_back, []
    for group, weights in held:
        group["params"] = weights
    return bool(held)


@cache
def _install() -> None:
    import torch

    # What is left of a step is mostly walks over thousands of layers.
    torch.nn.modules.module.register_module_module_registration_hook(lambda *_: _state.weights.clear())
    torch.nn.modules.module.register_module_parameter_registration_hook(lambda *_: _state.weights.clear())

    @wrap(torch.nn.Module, "named_parameters")
    def _(original: Any, module: Any, /, *args: Any, **kwargs: Any) -> Any:
        if not is_on():
            return original(module, *args, **kwargs)
        known, key = _state.weights.setdefault(module, {}), (*args, *kwargs.items())
        return iter(known.get(key) or known.setdefault(key, list(original(module, *args, **kwargs))))

    @wrap(torch.nn.Module, "train")
    def _(original: Any, module: Any, mode: Any = True) -> Any:
        return module if is_on() and mode is module.training is True else original(module, mode)

    @wrap(torch.nn.Module, "__call__")
    def _(original: Any, module: Any, /, *args: Any, **kwargs: Any) -> Any:
        kind = type(module)
        is_users = not is_library(kind.__module__) or hasattr(kind, "training_step")
        if _state.is_within or is_users or kind.__name__ in _PASSES_ON or not is_on():
            return original(module, *args, **kwargs)
        _state.is_within = True
        try:
            return _call(original, module, args, kwargs)
        finally:
            _state.is_within = False


def _call(original: Any, module: Any, args: Any, kwargs: Any) -> Any:
    import torch
    from torch.utils._pytree import tree_flatten

    leaves, weights = tree_flatten((args, kwargs))[0], list(module.parameters())
    if not weights or not all(isinstance(each, (torch.Tensor, *_SETTINGS)) for each in leaves):
        return original(module, *args, **kwargs)
    tensors = [each for each in leaves if isinstance(each, torch.Tensor)]
    inputs = [
        (each.shape, each.dtype, each.requires_grad)
        if torch.is_tensor(each)
        else type(each)
        if type(each) in (int, float)
        else each
        for each in leaves
    ]
    trained = [each for each in weights if each.requires_grad]
    key = (*inputs, *kwargs, module.training, torch.is_grad_enabled(), len(weights), len(trained), weights[0].dtype)
    bounds = [(int(each.min()), int(each.max())) for each in tensors if each.dtype == torch.long and each.numel()]
    calls = _state.calls.setdefault(module, {})
    if known := calls.get(key):
        wider = [(min(old[0], new[0]), max(old[1], new[1])) for old, new in zip(known.bounds, bounds, strict=True)]
        if wider == known.bounds and known.step < _state.step:
            return _replayed(known, trained, [each for each in tensors if each.requires_grad])
        bounds = wider
    output = original(module, *args, **kwargs)
    if torch._C._current_graph_task_id() < 0:  # and not a checkpointed layer's second run
        leaves, structure = tree_flatten(output)
        learning = [index for index, each in enumerate(leaves) if getattr(each, "requires_grad", False)]
        leaves = [each.detach() if torch.is_tensor(each) else each for each in leaves]
        gradients = [torch.full_like(each, _GRADIENT) for each in trained] if learning else []
        calls[key] = _Call(_state.step, bounds, leaves, structure, learning, gradients)
        for old in [*calls][:-_KEPT_CALLS]:
            del calls[old]
    return output


def _replayed(call: _Call, weights: list[Any], inputs: list[Any]) -> Any:
    from torch.utils._pytree import tree_unflatten

    leaves = list(call.leaves)
    for index, tensor in zip(
        call.learning, _function().apply(call, *weights, *inputs) if call.learning else (), strict=True
    ):
        leaves[index] = tensor
    return tree_unflatten(leaves, call.structure)


@cache
def _function() -> Any:
    import torch

    class Replayed(torch.autograd.Function):  # type: ignore[misc]
        @staticmethod
        def forward(context: Any, call: _Call, *tensors: Any) -> Any:
            context.set_materialize_grads(False)
            context.gradients = [*call.gradients, *map(torch.zeros_like, tensors[len(call.gradients) :])]
            outputs = (call.leaves[index] for index in call.learning)
            return tuple(each.detach() if each.ndim else each.clone() for each in outputs)  # as for `loss /= 8`

        @staticmethod
        def backward(context: Any, *_: Any) -> Any:
            return None, *context.gradients

    return Replayed
