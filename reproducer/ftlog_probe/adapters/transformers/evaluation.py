"""Evaluation at full size: predictions that go to the host are counted there, and a batch like an earlier one is replayed."""

import weakref
from typing import Any

import numpy
import torch
from torch.utils._pytree import tree_map_only
from transformers import trainer_pt_utils

from ftlog_probe.core.calls import replace, wrap
from ftlog_probe.device.meta import largest_batch
from ftlog_probe.device.meta.ledger import Ledger
from ftlog_probe.device.meta.measurement import result, simulator
from ftlog_probe.device.meta.phases import Phases

_COLLECTED = "collected predictions"


def measure(trainer: Any, phases: Phases) -> None:
    ledger, host, joined = simulator().ledger, HostMemory(), list[int]()
    replay_batches(trainer, ledger)

    @wrap(trainer, "prediction_step")
    def _(original: Any, *args: Any, **kwargs: Any) -> Any:
        joined.append(ledger.most[_COLLECTED])
        phases.phase, phases.samples = "evaluation", phases.samples + trainer.args.per_device_eval_batch_size
        outputs = original(*args, **kwargs)
        phases.phase = "collecting"
        return outputs

    trainer.callback_handler.callbacks.clear()  # they would act on metrics that are not there
    trainer.evaluate()
    peak, uses, counts = ledger.peak, ledger.at_peak, largest_batch.evaluated
    done, total, result.host = len(joined), sum(filter(None, counts)), host.peak
    growth = (ledger.most[_COLLECTED] - joined[done // 2]) / (done - done // 2) if joined else 0
    # Predictions grow in a straight line, as long as one set of rows is collected.
    result.is_evaluation_known = not uses.get(_COLLECTED) or (all(counts) and (done == total or len(counts) == 1))
    if len(counts) == 1 and total > done:
        uses = _extrapolated(uses, ledger.most[_COLLECTED] + int(growth * (total - done)))
        result.host = host.peak * total // done
    result.evaluation = max(peak, sum(uses.values()))
    result.uses = uses if result.evaluation > result.training else result.uses
    result.unseen = max(result.evaluation - max(peak, result.training), 0)


def _extrapolated(uses: dict[str, int], collected: int) -> dict[str, int]:
    """Joining holds the predictions twice, so in a long evaluation that is where the peak is."""
    at_join = {use: uses.get(use, 0) for use in ("weights", "gradients", "optimizer")} | {_COLLECTED: collected}
    at_step = uses | {_COLLECTED: max(collected // 2, uses.get(_COLLECTED, 0))}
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


def replay_batches(trainer: Any, ledger: Ledger) -> None:
    """Only the collected predictions change from batch to batch, so the model runs once for each shape."""
    predict = trainer.prediction_step
    recorded: dict[Any, tuple[int, Any]] = {}

    def prediction_step(model: Any, inputs: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        key = tuple(getattr(value, "shape", None) for value in inputs.values())
        if key in recorded:
            transient, outputs = recorded[key]
            ledger.reserve(transient, "activations")
            ledger.reserve(-transient, "activations")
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
