"""Evaluation at full size: predictions that go to the host are counted there, and a batch like an earlier one is replayed."""

import weakref
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy
import torch
from torch.utils._pytree import tree_map_only
from transformers import trainer_pt_utils

from ftlog_probe.core.calls import replace, wrap
from ftlog_probe.device.meta import largest_batch, measurement
from ftlog_probe.device.meta.ledger import COLLECTED, Ledger
from ftlog_probe.device.meta.measurement import progress, result


def measure(trainer: Any, evaluate: Callable[[], Any]) -> Any:
    if progress.is_in_trainers_evaluation:
        return evaluate()
    if not measurement.is_counting():
        measurement.begin(trainer.model, trains=False)
    measurement.end_stretch()
    ledger, phases, host, joined = measurement.simulator().ledger, measurement.phases(), _host(), list[int]()
    largest_batch.evaluated.clear()
    ledger.most[COLLECTED] = host.peak = phases.samples = 0
    own = trainer.prediction_step
    replay_batches(trainer, ledger)

    @wrap(trainer, "prediction_step")
    def _(original: Any, *args: Any, **kwargs: Any) -> Any:
        joined.append(ledger.most[COLLECTED])
        phases.phase, phases.samples = "evaluation", phases.samples + trainer.args.per_device_eval_batch_size
        outputs = original(*args, **kwargs)
        phases.phase = "collecting"
        return outputs

    progress.is_in_trainers_evaluation = True
    outputs = evaluate()
    progress.is_in_trainers_evaluation = progress.is_training = False
    trainer.prediction_step, phases.phase = own, "training"
    _book(ledger, joined, host.peak)
    progress.pass_visited()
    measurement.finish_if_done()
    return outputs


def _book(ledger: Ledger, joined: list[int], host: int) -> None:
    """`joined` is the most that had been collected before each batch."""
    uses, counts = ledger.at_peak, largest_batch.evaluated
    done, total = len(joined), sum(filter(None, counts))
    # Predictions grow in a straight line, as long as one set of rows is collected.
    result.is_evaluation_known &= not uses.get(COLLECTED) or (all(counts) and (done == total or len(counts) == 1))
    if len(counts) == 1 and total > done > 0:
        growth = (ledger.most[COLLECTED] - joined[done // 2]) / (done - done // 2)
        uses = _extrapolated(uses, ledger.most[COLLECTED] + int(growth * (total - done)))
        host = host * total // done
    result.host = max(result.host, host)
    result.unseen = max(result.unseen, sum(uses.values()) - max(ledger.peak, result.training))
    measurement.end_stretch(sum(uses.values()), uses)


def _extrapolated(uses: dict[str, int], collected: int) -> dict[str, int]:
    """Joining holds the predictions twice, so in a long evaluation that is where the peak is."""
    at_join = {use: uses.get(use, 0) for use in ("weights", "gradients", "optimizer")} | {COLLECTED: collected}
    at_step = uses | {COLLECTED: max(collected // 2, uses.get(COLLECTED, 0))}
    return max(at_join, at_step, key=lambda each: sum(each.values()))


class HostMemory:
    """Hands out arrays that claim their size and take none."""

    def __init__(self) -> None:
        self.live = self.peak = 0
        to_numpy = trainer_pt_utils.nested_numpify
        replace(
            trainer_pt_utils,
            nested_numpify=lambda value: self._copy(value) if torch.is_tensor(value) else to_numpy(value),
            numpy_pad_and_concatenate=self._join,
        )

    def _copy(self, tensor: Any) -> Any:
        dtype = torch.float32 if tensor.dtype == torch.bfloat16 else tensor.dtype  # numpy has no bf16
        return self._array(tuple(tensor.shape), torch.empty(0, dtype=dtype).numpy().dtype)

    def _join(self, first: Any, second: Any, padding_index: int = -100) -> Any:
        return self._array((len(first) + len(second), *map(max, first.shape[1:], second.shape[1:])), first.dtype)

    def _array(self, shape: tuple[int, ...], dtype: Any) -> Any:
        array = numpy.broadcast_to(numpy.zeros((), dtype), shape)
        self._add(array.nbytes)
        weakref.finalize(array, self._add, -array.nbytes)
        return array

    def _add(self, size: int) -> None:
        self.live += size
        self.peak = max(self.peak, self.live)


_host = cache(HostMemory)


def replay_batches(trainer: Any, ledger: Ledger) -> None:
    """Only the collected predictions change from batch to batch, so the model runs once for each shape."""
    predict = trainer.prediction_step
    recorded: dict[Any, tuple[int, Any]] = {}

    def prediction_step(model: Any, inputs: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        key = tuple(getattr(value, "shape", None) for value in inputs.values())
        if key in recorded:
            transient, outputs = recorded[key]
            ledger.touch(transient)
            return tree_map_only(
                _Layout, lambda each: torch.empty(each.shape, dtype=each.dtype, device="meta"), outputs
            )
        earlier, start = (ledger.peak, ledger.at_peak), ledger.live
        ledger.restart_peak()
        outputs = predict(model, inputs, *args, **kwargs)
        recorded[key] = ledger.peak - start, tree_map_only(torch.Tensor, _Layout, outputs)
        ledger.peak, ledger.at_peak = max(earlier, (ledger.peak, ledger.at_peak), key=lambda pair: pair[0])
        return outputs

    trainer.prediction_step = prediction_step


class _Layout:
    def __init__(self, tensor: Any) -> None:
        self.shape, self.dtype = tensor.shape, tensor.dtype
