"""Carries each tensor's place through torch's operators, copies, files and processes, and refuses as CUDA does there."""

import functools
import os
from collections import Counter
from contextlib import nullcontext
from multiprocessing.reduction import ForkingPickler
from typing import Any

from ftlog_probe.adapters.torch import adapter
from ftlog_probe.core.calls import pass_on, replace, wrap
from ftlog_probe.core.columns import columns_of
from ftlog_probe.core.config import Mode
from ftlog_probe.device import placement
from ftlog_probe.device.placement import HOST, Place, Tracking, place_of, put
from ftlog_probe.observe.state import STEPS

_UNKNOWN = "cpu:unknown"  # as a file has it


@adapter.patch("torch", Mode.MINIATURE)
def _follow_operators(torch: Any) -> None:
    from ftlog_probe.device.operators import Operators

    Tracking.mode = Operators()
    torch._C._push_on_torch_dispatch_stack(Tracking.mode)
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=placement.note_fork)

    @wrap(torch.autograd, "backward")
    def _(original: Any, *args: Any, **kwargs: Any) -> Any:
        with placement.untracked():  # it only mirrors the forward pass
            return original(*args, **kwargs)

    steps: Counter[int] = Counter()

    @wrap(torch.optim.Optimizer, "profile_hook_step")
    def _(original: Any, function: Any) -> Any:
        @functools.wraps(function)
        def step(optimizer: Any, *args: Any, **kwargs: Any) -> Any:
            steps[id(optimizer)] += 1
            is_routine = steps[id(optimizer)] > STEPS and not any(map(callable, (*args, *kwargs.values())))
            with placement.untracked() if is_routine else nullcontext():
                return pass_on(function, optimizer, *args, **kwargs)

        return original(step)

    held = torch.Tensor.grad

    def gradient(self: Any) -> Any:
        found = held.__get__(self)
        return put(found, place_of(self)) if found is not None and place_of(found) is None else found

    # An older dynamo reads these two.
    kind = type("property", (property,), {"__objclass__": held.__objclass__, "__name__": "grad"})
    replace(torch.Tensor, grad=kind(gradient, held.__set__, held.__delete__))


def _rebuilt(place: Place, rebuild: Any, arguments: Any) -> Any:
    return put(rebuild(*arguments), place)


@adapter.patch("torch", Mode.MINIATURE)
def _follow_copies(torch: Any) -> None:
    from torch.multiprocessing.reductions import reduce_tensor

    ForkingPickler.register(torch.Tensor, lambda tensor: (_rebuilt, (place_of(tensor), *reduce_tensor(tensor))))

    @wrap(torch.Tensor, "__deepcopy__")
    def _(original: Any, self: Any, memo: Any) -> Any:
        return put(original(self, memo), place_of(self))

    # These make their result from nothing, in C++.
    @wrap(torch.nn.utils.rnn, "pad_sequence")
    def _(original: Any, sequences: Any, *args: Any, **kwargs: Any) -> Any:
        rows = sequences if isinstance(sequences, torch.Tensor | list | tuple) else list(sequences)
        return put(original(rows, *args, **kwargs), place_of(rows[0]))

    @wrap(torch.nn.functional, "one_hot")
    def _(original: Any, *args: Any, **kwargs: Any) -> Any:
        return put(original(*args, **kwargs), place_of(args[0]) if args else None)

    torch.jit._builtins._register_builtin(torch.nn.functional.one_hot, "aten::one_hot")

    @wrap(torch.serialization, "location_tag")
    def _(original: Any, storage: Any) -> Any:
        tag, place = original(storage), vars(storage).get("ftlog_place")
        return tag if tag != "cpu" or place == HOST else _UNKNOWN if place is None else f"cuda:{place}"

    @wrap(torch.serialization, "default_restore_location")
    def _(original: Any, storage: Any, location: Any) -> Any:
        return storage if location == _UNKNOWN else original(storage, location)


@adapter.patch("torch", Mode.MINIATURE)
def _refuse_misplaced_tensors(torch: Any) -> None:
    from ftlog_probe.device import refusals

    def checking(check: Any) -> Any:
        def call(original: Any, self: Any, *args: Any, **kwargs: Any) -> Any:
            if not kwargs.get("force"):
                check(self)
            return original(self, *args, **kwargs)

        return call

    wrap(torch.Tensor, "numpy")(checking(refusals.check_numpy))
    wrap(torch.Tensor, "pin_memory")(checking(refusals.check_pinning))

    @wrap(torch.nn.LSTM, "check_forward_args")
    def _(original: Any, self: Any, input: Any, hidden: Any, batch_sizes: Any) -> None:
        original(self, input, hidden, batch_sizes)
        refusals.check_recurrent(input, self._flat_weights[0], hidden)  # the CPU's kernel is given tensors of its own

    @wrap(torch.utils.data.dataloader._BaseDataLoaderIter, "__init__")
    def _(original: Any, self: Any, loader: Any) -> None:
        self.ftlog_pins = loader.pin_memory  # torch drops that where it has no GPU
        original(self, loader)

    @wrap(torch.utils.data.dataloader._BaseDataLoaderIter, "__next__")
    def _(original: Any, self: Any) -> Any:
        batch = original(self)
        for _, tensor in columns_of(batch) if self.ftlog_pins else ():
            refusals.check_pinning(tensor)
        return batch

    @wrap(torch.utils.data.RandomSampler, "__iter__")
    def _(original: Any, self: Any) -> Any:
        if self.generator is None:
            refusals.check_shuffling()
        return original(self)
