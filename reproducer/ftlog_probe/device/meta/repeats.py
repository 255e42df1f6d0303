"""The job's calls of its models. From the third on, a like call only takes the memory that the second did.

So a loop can go through all its batches, collect what it collects, and reach what comes every so many steps.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch.utils._pytree import tree_flatten, tree_leaves, tree_unflatten

from ftlog_probe.core import config
from ftlog_probe.core.columns import columns_of
from ftlog_probe.device.meta import host, measurement
from ftlog_probe.device.meta.ledger import COLLECTED
from ftlog_probe.device.meta.measurement import progress
from ftlog_probe.observe import sites
from ftlog_probe.observe.state import STEPS, run

_PLAIN = (type(None), bool, int, str)


@dataclass(frozen=True)
class _Layout:
    shape: tuple[int, ...]
    dtype: Any
    has_gradient: bool
    value: Any  # as generated ids have


@dataclass(frozen=True)
class _Cache:
    size: int


@dataclass
class _Call:
    """`graph` is what its outputs keep alive for a backward pass."""

    steps: int
    backwards: int = 0
    leaves: list[Any] | None = None
    structure: Any = None
    transient: int = 0
    graph: int = 0


class _Known:
    calls: dict[Any, _Call] = {}  # noqa: RUF012
    passes_caches = False  # a hand-written decoding needs the real ones


@sites.outermost
def call(original: Any, module: Any, /, *args: Any, **kwargs: Any) -> Any:
    lines = sites.lines()
    site = sites.site_of(lines, bool(progress.steps))
    if any(weight.is_meta for weight in module.parameters()):
        _enter(module, (args, kwargs))
        gpu, progress.is_in_call = measurement.simulator(), True
        with gpu.counting.in_force(), gpu.ledger.on_host(host.holds(gpu.ledger, module)):
            outputs = _outputs(lines, module, (args, kwargs), lambda: original(module, *args, **kwargs))
        progress.is_in_call = False
        has_gradients = any(torch.is_tensor(each) and each.requires_grad for each in tree_leaves(outputs))
        progress.unstepped = site if has_gradients else ""
    else:
        outputs = original(module, *args, **kwargs)
    progress.visits[site] += 1
    return outputs


def _enter(module: Any, inputs: Any) -> None:
    has_trainer = run.has_trainer or config.get().has_trainer
    trains = torch.is_grad_enabled() and not (has_trainer or progress.has_trained_model)
    if trains or not measurement.is_counting():
        measurement.begin(module, trains)
    progress.calls, progress.is_training = progress.calls + 1, False  # until a backward pass follows
    if not (progress.is_in_trainer or progress.is_in_trainers_evaluation):
        phases = measurement.phases()
        phases.phase = "training" if torch.is_grad_enabled() else "evaluation"
        if phases.phase == "evaluation":
            phases.samples += next((len(each) for _, each in columns_of(inputs) if each.dim()), 0)


def _outputs(lines: str, module: Any, inputs: Any, compute: Callable[[], Any]) -> Any:
    given = tree_leaves(inputs)
    _Known.passes_caches |= any(map(_is_cache, given))
    is_chained = any(torch.is_tensor(each) and each.requires_grad for each in given)
    if is_chained or _Known.passes_caches or config.get().layout:
        return compute()
    ledger = measurement.simulator().ledger
    is_on_host = host.holds(ledger, module)
    key = lines, id(module), is_on_host, module.training, torch.is_grad_enabled(), *map(_signature, given)
    is_new = key not in _Known.calls
    known = _Known.calls.setdefault(key, _Call(progress.steps))
    trains, known.backwards = progress.backwards > known.backwards, progress.backwards
    if known.leaves is not None and (not trains or (progress.is_settled and progress.steps >= known.steps + STEPS)):
        return _repeated(known, module, is_collected=not trains)
    ledger.crest = before = ledger.live
    outputs = compute()
    if not is_new:  # the first call fills caches
        _record(known, outputs, ledger.crest - before, ledger.live - before)
    return outputs


def _record(known: _Call, outputs: Any, transient: int, kept: int) -> None:
    leaves, structure = tree_flatten(outputs)
    if all(getattr(each, "is_meta", False) or _is_cache(each) or isinstance(each, _PLAIN) for each in leaves):
        known.leaves, known.structure, known.transient = [*map(_described, leaves)], structure, transient
        known.graph = max(kept - _size_of(leaves), 0)


def _described(leaf: Any) -> Any:
    if not torch.is_tensor(leaf):
        return _Cache(_size_of(leaf)) if _is_cache(leaf) else leaf
    values = measurement.simulator().counting.values
    return _Layout(tuple(leaf.shape), leaf.dtype, leaf.requires_grad, values.real(leaf) if values.knows(leaf) else None)


def _repeated(known: _Call, module: Any, is_collected: bool) -> Any:
    ledger, leaves = measurement.simulator().ledger, known.leaves or []
    ledger.touch(known.transient)
    if is_collected and not progress.is_in_trainer:
        measurement.phases().phase = "collecting"
    learning = [each for each in leaves if isinstance(each, _Layout) and each.has_gradient]
    trained = [weight for weight in module.parameters() if weight.requires_grad] if learning else []
    attached = iter(_Graph.apply(trained[0], trained, learning, known.graph) if trained else ())

    def made(leaf: Any) -> Any:
        if isinstance(leaf, _Cache):
            return _standing_for(leaf.size, COLLECTED if is_collected else "activations")
        if not isinstance(leaf, _Layout):
            return leaf
        return next(attached) if leaf.has_gradient and trained else _made(leaf)

    return tree_unflatten([*map(made, leaves)], known.structure)


class _Graph(torch.autograd.Function):  # type: ignore[misc]
    """Holds the activations until the backward pass, which gives one weight a gradient that stands for all."""

    @staticmethod
    def forward(context: Any, _: Any, trained: list[Any], layouts: list[_Layout], size: int) -> Any:
        context.trained = trained
        context.set_materialize_grads(False)
        context.save_for_backward(_standing_for(size, "activations"))
        return tuple(map(_made, layouts))

    @staticmethod
    def backward(context: Any, *_: Any) -> Any:
        first, *others = context.trained
        if first.grad is not None or not progress.is_settled:
            return None, None, None, None
        size, ledger = sum(each.nbytes for each in others if each.grad is None), measurement.simulator().ledger
        first.grad = gradient = torch.empty_like(first)
        # By the end of the pass the activations are gone.
        torch.autograd.Variable._execution_engine.queue_callback(lambda: ledger.attach(gradient, size, "gradients"))
        return None, None, None, None


def _made(layout: _Layout) -> Any:
    if layout.value is not None:
        return layout.value.to("meta")
    return torch.empty(layout.shape, dtype=layout.dtype, device="meta")


def _standing_for(size: int, use: str) -> Any:
    return measurement.simulator().ledger.attach(torch.empty(1, device="meta"), size, use)


def _is_cache(value: Any) -> bool:
    return hasattr(type(value), "get_seq_length")


def _size_of(value: Any, depth: int = 6) -> int:
    if torch.is_tensor(value):
        return int(value.nbytes)
    parts = value if isinstance(value, list | tuple) else getattr(value, "__dict__", {}).values()
    return sum(_size_of(part, depth - 1) for part in parts) if depth else 0


def _signature(value: Any) -> Any:
    if torch.is_tensor(value) or isinstance(value, Mapping):
        return tuple((each.shape, each.dtype) for _, each in columns_of(value))
    return value if isinstance(value, _PLAIN) else type(value)
