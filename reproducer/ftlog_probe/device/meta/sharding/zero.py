"""DeepSpeed's ZeRO: a float32 copy of a share of the weights is what trains, and gradients are reduced in buckets."""

from collections import deque
from typing import Any

import torch

from ftlog_probe.core.calls import wrap
from ftlog_probe.device.meta.ledger import IN_TRANSIT, Ledger
from ftlog_probe.device.meta.sharding.engine import ADAM_MOMENTS, REDUCING, Engine
from ftlog_probe.device.meta.sharding.gathering import Gatherer
from ftlog_probe.device.meta.sharding.layout import Zero

# ZeRO-3 lets the CPU run this many reductions ahead of the GPU: its `max_param_reduce_events`.
_BUCKETS_AHEAD = 2
_FLOAT32 = 4


class _ZeroEngine(Engine):
    def __init__(self, ledger: Ledger, model: Any, layout: Zero) -> None:
        super().__init__(ledger, model, layout)
        self._layout, self._dtype = layout, self.trained[0].dtype
        self._count = sum(weight.numel() for weight in self.trained)
        self._stream = REDUCING if layout.overlaps else 0
        self._masters: list[Any] = []
        self._moments: dict[int, list[Any]] = {}
        # The gradients that wait to be reduced: their elements, and the one that is too large for the bucket.
        self._waiting, self._oversized = list[int](), None
        if layout.offloads_optimizer:  # the copy, its gradient and its moments
            self.host += self._count * _FLOAT32 * (2 + ADAM_MOMENTS)
        for weight in self.trained:
            weight.register_post_accumulate_grad_hook(self._take)

    def _buffer(self, count: int, use: str = "gradients", stream: int = 0) -> Any:
        return self.ledger.buffer(count, self._dtype, use, stream)

    def _add_master(self, count: int) -> None:
        if not self._layout.offloads_optimizer:
            clone = self._buffer(count, "optimizer")
            self._masters.append(self._widened(clone, "optimizer"))

    def _widened(self, flat: Any, use: str) -> Any:
        return flat if flat.dtype == torch.float32 else self.ledger.buffer(len(flat), torch.float32, use)

    def _take(self, weight: Any) -> None:
        if self.reduces and weight.grad is not None:
            if sum(self._waiting) + weight.numel() > self._layout.bucket:
                self._flush()
            self._waiting.append(weight.numel())
            self._oversized = weight.grad if weight.numel() > self._layout.bucket else None
            self._taken(weight)

    def _flush(self) -> None:
        if self._waiting:
            self._reduce()
        self._waiting, self._oversized = [], None

    def _taken(self, weight: Any) -> None:
        raise NotImplementedError

    def _reduce(self) -> None:
        raise NotImplementedError

    def _widen_gradient(self, master: Any) -> None:
        master.grad = self._widened(self._buffer(len(master)), "gradients")

    def _update(self, master: Any) -> None:
        if not self._layout.has_own_adam:
            self.update([master])
        elif id(master) not in self._moments:  # its Adam is fused, and takes no temporaries
            moments = [self.ledger.buffer(len(master), master.dtype, "optimizer") for _ in range(ADAM_MOMENTS)]
            self._moments[id(master)] = moments
        master.grad = None


class WholeWeights(_ZeroEngine):
    """Stages 1 and 2. Their GPUs differ, and this is one whose share holds the largest weight."""

    def __init__(self, ledger: Ledger, model: Any, layout: Zero) -> None:
        super().__init__(ledger, model, layout)
        for weight in self.weights:
            if not weight.requires_grad:
                ledger.keep(weight.nbytes, "weights")
        ledger.keep(self._count * self._dtype.itemsize, "weights")
        self._add_master(self.share(self._count))
        if layout.offloads_optimizer:
            ledger.keep(max(weight.nbytes for weight in self.trained), "gradients")
        self._buckets: list[Any] = []
        self._partition = self._averaged = None

    def begin_backward(self) -> None:
        self._buckets = [self._buffer(self._layout.bucket) for _ in range(1 + self._layout.overlaps)]

    def _take(self, weight: Any) -> None:
        if self._layout.stage == 2 or self._layout.overlaps:  # else all wait for the end of the pass
            super()._take(weight)

    def _taken(self, weight: Any) -> None:
        weight.grad = None

    def _reduce(self) -> None:
        sent = self._buffer(sum(self._waiting), stream=self._stream)  # flattened once more
        self.ledger.relabel(sent, IN_TRANSIT)
        if self._layout.offloads_optimizer:  # each gradient's norm is taken in float64
            largest = min(max(self._waiting), self.share(self._count))
            self.ledger.buffer(largest, torch.float64, "gradients", self._stream)
        elif self._partition is None:
            self._partition = self._buffer(self.share(self._count), stream=self._stream)

    def end_backward(self) -> None:
        for weight in self.trained:
            super()._take(weight)
        self._flush()
        self._buckets = []
        # Each later batch of a step fills a partition of its own, which is then added to the first.
        self._averaged, self._partition = self._partition if self._averaged is None else self._averaged, None

    def step(self) -> None:
        if self._layout.offloads_optimizer:  # the updated share comes back in float32
            self.ledger.buffer(self.share(self._count), torch.float32, "optimizer")
        for master in self._masters:
            largest = min(max(weight.numel() for weight in self.trained), len(master))
            self.ledger.buffer(largest, torch.float64, "gradients")  # for its norm
            self._widen_gradient(master)
            self._averaged = None
            self._update(master)


def _linear(original: Any, input: Any, weight: Any, bias: Any = None) -> Any:
    """ZeRO-3's own linear layer saves its input even where the weight is frozen, which torch's does not."""
    if weight.requires_grad or not input.requires_grad or getattr(bias, "requires_grad", False):
        return original(input, weight, bias)
    return _FrozenLinear.apply(input, lambda: original(input, weight, bias))


class _FrozenLinear(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(context: Any, rows: Any, multiply: Any) -> Any:
        context.save_for_backward(rows)
        return multiply()

    @staticmethod
    def backward(context: Any, _: Any) -> Any:
        return torch.empty_like(context.saved_tensors[0]), None


class ShardedWeights(_ZeroEngine):
    """Stage 3."""

    def __init__(self, ledger: Ledger, model: Any, layout: Zero) -> None:
        super().__init__(ledger, model, layout)
        size = self._dtype.itemsize
        if layout.offloads_weights:
            self.host += sum(weight.nbytes for weight in self.weights)
        else:
            for weight in self.weights:
                if not weight.requires_grad:
                    ledger.keep(self.share(weight.nbytes), "weights")
            ledger.keep(self.share(self._count) * size, "weights")
        groups = [0]
        for weight in self.trained:
            groups += [0] if groups[-1] >= layout.sub_group else []
            groups[-1] += self.share(weight.numel())
        for count in groups:
            self._add_master(count)
        if self._masters:
            ledger.buffer(max(groups), torch.float32, "gradients")  # used once, and then left in the cache
        ledger.keep(layout.bucket * size, "gradients")
        if layout.offloads_optimizer:
            self.host += self._count * size
        else:
            ledger.keep(sum(groups) * size, "gradients")
        # What DeepSpeed has let go of while another stream still uses it, for each reduction that the GPU lags by.
        self._in_transit: deque[list[Any]] = deque([[]], _BUCKETS_AHEAD + 1)
        self._gatherer = Gatherer(self, model, layout)
        if not layout.keeps_views:
            wrap(torch.nn.functional, "linear")(_linear)

    def _taken(self, weight: Any) -> None:
        if self._layout.overlaps and self._oversized is None:
            self._let_go(weight.grad)
        weight.grad = None

    def _let_go(self, *tensors: Any) -> None:
        for tensor in tensors:
            self.ledger.relabel(tensor, IN_TRANSIT)
        self._in_transit[-1] += tensors

    def _reduce(self) -> None:
        if self._layout.overlaps:
            self._in_transit.append([])
        if len(self._waiting) > 1:
            flat = self._buffer(sum(self._waiting), stream=self._stream)
            if self._layout.overlaps:
                self._let_go(flat)

    def end_backward(self) -> None:
        self._flush()
        self._in_transit = deque([[]], _BUCKETS_AHEAD + 1)
        self._gatherer.end_pass()

    def step(self) -> None:
        if self._dtype == torch.float16 and self._masters:  # isinf() over all gradients takes their abs() first
            count = sum(map(len, self._masters))
            absolute = self._buffer(count, stream=self._stream)
            self.ledger.buffer(len(absolute), torch.bool, "gradients", self._stream)
            del absolute
        for master in self._masters:
            self._widen_gradient(master)
            self._update(master)
