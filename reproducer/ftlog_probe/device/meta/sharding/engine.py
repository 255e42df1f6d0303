"""What FSDP and ZeRO share: they take over the weights, the gradients and the optimizer's step."""

import inspect
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import torch
from torch.optim.optimizer import register_optimizer_step_pre_hook
from torch.utils._pytree import tree_leaves

from ftlog_probe.device.meta.ledger import Ledger
from ftlog_probe.device.meta.sharding.layout import Layout

GATHERING, REDUCING = 1, 2  # streams
ADAM_MOMENTS = 2


class Engine:
    """The model's weights stay whole, in the dtype that they compute in, and cost nothing. The shards are booked."""

    def __init__(self, ledger: Ledger, model: Any, layout: Layout) -> None:
        self.ledger, self.gpus = ledger, layout.gpus
        self.weights = [*model.parameters()]
        self.trained = [weight for weight in self.weights if weight.requires_grad]
        # What all the GPUs together keep in host RAM.
        self.host = 0
        self.is_in_backward = False
        self._batches, self._passes = layout.batches, 0
        self._optimizer: Any = None
        for tensor in (*self.weights, *model.buffers()):
            if layout.half and tensor.is_floating_point():
                tensor.data = tensor.data.to(getattr(torch, layout.half))
        for weight in self.weights:
            ledger.exempt(weight)
        self._follow_backward()
        register_optimizer_step_pre_hook(self._step)
        # The loss scaler would refuse to step, since it finds no gradients on the whole weights.
        torch.amp.GradScaler.unscale_ = torch.amp.GradScaler.update = lambda *_, **__: None
        torch.amp.GradScaler.step = lambda _, optimizer, *args, **kwargs: optimizer.step(*args, **kwargs)

    def begin_backward(self) -> None:
        pass

    def end_backward(self) -> None:
        raise NotImplementedError

    def step(self) -> None:
        raise NotImplementedError

    @property
    def reduces(self) -> bool:
        """Until the step's last batch, a loop that puts off the reduction keeps whole gradients."""
        return self._passes >= self._batches

    def share(self, count: int) -> int:
        return -(-count // self.gpus)

    def update(self, shards: list[Any]) -> None:
        """The run's own optimizer makes its state and its temporaries for these."""
        self._optimizer.param_groups = [self._optimizer.param_groups[0] | {"params": shards}]
        with self.ledger.booking("optimizer"), torch.no_grad():
            inspect.unwrap(type(self._optimizer).step)(self._optimizer)

    def _step(self, optimizer: Any, *_: Any) -> None:
        if self._optimizer is None:  # a copy, so that the real one can still be saved
            self._optimizer = object.__new__(type(optimizer))
            vars(self._optimizer).update(vars(optimizer), state=defaultdict(dict))
        self.step()
        self._passes = 0

    def _follow_backward(self) -> None:
        original = torch.autograd.backward

        def backward(*args: Any, **kwargs: Any) -> None:
            if self.is_in_backward:  # a reentrant checkpoint
                original(*args, **kwargs)
                return
            self.is_in_backward, self._passes = True, self._passes + 1
            try:
                self.begin_backward()
                original(*args, **kwargs)
                self.end_backward()
            finally:
                self.is_in_backward = False

        torch.autograd.backward = backward


def before_backward(outputs: Any, action: Callable[[], None]) -> None:
    """Acts when the backward pass reaches the module that made these."""
    for tensor in tree_leaves(outputs):
        if torch.is_tensor(tensor) and tensor.grad_fn:
            tensor.register_hook(lambda _: action())
            return
