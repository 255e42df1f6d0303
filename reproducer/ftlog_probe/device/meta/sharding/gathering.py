"""When ZeRO-3 gathers a weight and lets it go. The first pass records the modules' order, and later ones fetch ahead."""

from bisect import bisect_left
from collections import defaultdict, deque
from functools import partial
from itertools import accumulate
from typing import Any

import torch

from ftlog_probe.device.meta.ledger import IN_TRANSIT, Ledger
from ftlog_probe.device.meta.sharding.engine import GATHERING, Engine, before_backward
from ftlog_probe.device.meta.sharding.layout import Zero

# Round figures: a GPU's half-precision rate, and the time of DeepSpeed's hooks around a module.
_FLOPS, _HOOK_SECONDS = 2e14, 5e-4
# CUDA queues about 1,024 launches, and a module with its gather and its events takes about ten.
_MODULES_QUEUED = 100


class _Lag:
    """Where its products take longer than the hooks, the GPU falls behind the CPU, and weights that were let go wait."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger, self._cpu, self._gpu = ledger, 0.0, 0.0
        self._queued: deque[tuple[float, list[int]]] = deque()

    def launch(self, operations: float) -> None:
        self._cpu += _HOOK_SECONDS
        if len(self._queued) >= _MODULES_QUEUED:
            self._cpu = max(self._cpu, self._queued[0][0])
        self._gpu = max(self._gpu, self._cpu) + operations / _FLOPS
        self._run_until(self._cpu)
        self._queued.append((self._gpu, []))

    def hold(self, size: int) -> None:
        if self._queued and self._gpu > self._cpu + _HOOK_SECONDS:
            self._queued[-1][1].append(size)
            self._ledger.reserve(size, IN_TRANSIT)

    def synchronize(self) -> None:
        self._cpu = self._gpu
        self._run_until(self._cpu)

    def _run_until(self, time: float) -> None:
        while self._queued and self._queued[0][0] <= time:
            self._ledger.reserve(-sum(self._queued.popleft()[1]), IN_TRANSIT)


class Gatherer:
    def __init__(self, engine: Engine, model: Any, layout: Zero) -> None:
        self._engine, self._layout = engine, layout
        self._own = {module: [*module.parameters(recurse=False)] for module in model.modules()}
        self._placeholders = {weight: weight.data for weight in engine.weights}
        self._live: dict[Any, Any] = {}
        self._fetched_with: dict[Any, list[Any]] = {}
        self._order: list[Any] = []
        # Once the order is known: the elements before each of its steps, and the steps at which each weight is used.
        self._before: list[int] = []
        self._steps: defaultdict[Any, list[int]] = defaultdict(list)
        self._step = self._ahead = self._live_count = 0
        self._in_backward: Any = None
        self._lag, self._operations = _Lag(engine.ledger), dict[Any, int]()
        if layout.gpus > 1 or layout.offloads_weights:  # a single GPU's share is the whole
            for module in self._own:
                module.register_forward_pre_hook(self._before_forward)
                module.register_forward_hook(self._after_forward, always_call=True)

    def end_pass(self) -> None:
        self._lag.synchronize()
        for weight in [*self._live]:
            self._drop(weight)
        if not self._before:
            self._before = [0, *accumulate(sum(each.numel() for each in self._own[module]) for module in self._order)]
            for step, module in enumerate(self._order):
                for weight in self._own[module]:
                    self._steps[weight].append(step)
        self._step = self._ahead = 0
        self._in_backward = None

    def _before_forward(self, module: Any, inputs: Any) -> None:
        is_linear = inputs and hasattr(module, "out_features") and self._own[module]
        self._operations[module] = 2 * inputs[0].numel() * module.out_features if is_linear else 0
        self._fetch(module)

    def _after_forward(self, module: Any, _: Any, outputs: Any) -> None:
        self._release(module)
        before_backward(outputs, partial(self._before_backward, module))

    def _before_backward(self, module: Any) -> None:
        if self._in_backward is not None:
            self._release(self._in_backward)
        self._in_backward = module
        self._fetch(module)

    def _fetch(self, module: Any) -> None:
        self._lag.launch(self._operations[module])
        self._gather(self._own[module])
        for weight in self._own[module]:
            self._arrive(weight)
        if not self._before:
            self._order += [module] if module.training else []
        elif self._step < len(self._order) and self._order[self._step] is module:
            self._step += 1
            self._prefetch()
        else:  # another order, as in evaluation, so nothing is known of what comes
            self._step = len(self._order)

    def _prefetch(self) -> None:
        room = min(self._layout.most_live - self._live_count, self._layout.prefetch)
        wanted: dict[Any, None] = {}
        self._ahead = max(self._ahead, self._step)
        while self._ahead < len(self._order) and sum(weight.numel() for weight in wanted) < room:
            wanted |= {weight: None for weight in self._own[self._order[self._ahead]] if weight not in self._live}
            self._ahead += 1
        self._gather([*wanted])

    def _gather(self, weights: list[Any]) -> None:
        if missing := [weight for weight in weights if weight not in self._live]:
            self._live |= dict.fromkeys(missing, self._buffer(missing))
            self._live_count += sum(weight.numel() for weight in missing)
            self._fetched_with |= dict.fromkeys(missing, missing) if len(missing) > 1 else {}

    def _arrive(self, weight: Any) -> None:
        """Weights that were fetched together are copied apart when the first is needed."""
        together = self._fetched_with.get(weight, [])
        self._live |= {each: self._buffer([each]) for each in together if self._fetched_with.pop(each, None)}
        if self._layout.keeps_views:
            weight.data = self._live[weight].view(weight.dtype).view(weight.shape)

    def _buffer(self, weights: list[Any]) -> Any:
        size = sum(weight.nbytes for weight in weights)
        return self._engine.ledger.buffer(size, torch.uint8, "gathered weights", GATHERING)

    def _release(self, module: Any) -> None:
        for weight in self._own[module]:
            if weight in self._live and weight.numel() > self._layout.persistent and not self._is_needed_soon(weight):
                self._drop(weight)
                if self._engine.is_in_backward or not (self._layout.keeps_views and torch.is_grad_enabled()):
                    self._lag.hold(weight.nbytes)

    def _is_needed_soon(self, weight: Any) -> bool:
        steps = self._steps.get(weight, [])
        if (index := bisect_left(steps, self._step)) == len(steps):
            return False
        distance = self._before[steps[index]] - self._before[self._step]
        return steps[index] < self._ahead or distance < self._layout.reuse_distance

    def _drop(self, weight: Any) -> None:
        del self._live[weight]
        self._fetched_with.pop(weight, None)
        self._live_count -= weight.numel()
        weight.data = self._placeholders[weight]
