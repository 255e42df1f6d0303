"""Every loader gives only its largest batch: as it is, or with as many or as long rows as were asked for.

A long evaluation then goes on with one of the usual size, so that what it collects adds up to the real amount.
"""

import copy
import sys
import time
from collections.abc import Callable, Iterator, MutableMapping
from dataclasses import dataclass
from itertools import cycle, islice, repeat
from typing import Any
from weakref import WeakKeyDictionary

from ftlog_probe.core import config, events, journal
from ftlog_probe.core.columns import columns_of
from ftlog_probe.device.meta import measurement
from ftlog_probe.device.meta.measurement import progress, result
from ftlog_probe.observe.spread import Spread, elements, name_of
from ftlog_probe.observe.state import STEPS
from ftlog_probe.observe.sweep import length_of
from ftlog_probe.shrink.samplers import batch_size

_MOST_BATCHES, _FEW_STEPS = 4000, 256
# After this many, an evaluation that collects next to nothing is ended.
_ENOUGH_BATCHES, _NEXT_TO_NOTHING = 64, 0.002
evaluated: list[int | None] = []  # how many batches each loader of a Trainer's evaluation really has


@dataclass
class _Batches:
    """`count` is None where it is not known."""

    largest: Any
    usual: Any
    count: int | None
    shares: list[float]


_known: "WeakKeyDictionary[Any, _Batches]" = WeakKeyDictionary()  # a collator may hold a model that is deleted later


def batches(original: Any, loader: Any) -> Iterator[Any]:
    vars(loader).update(num_workers=0, pin_memory=False, persistent_workers=False)
    if loader not in _known:
        _known[loader] = _choose(original, loader)
    if not progress.is_in_trainers_evaluation:
        return _feed(_known[loader])
    known, most = _known[loader], config.final().eval_batches
    evaluated.append(known.count)
    return map(copy.copy, repeat(known.largest, min(known.count or most, most)))


def _feed(known: _Batches) -> Iterator[Any]:
    measurement.end_stretch()
    backwards, calls, steps, held = progress.backwards, progress.calls, progress.steps, list[int]()
    total = 2 * _MOST_BATCHES if known.count is None else known.count
    for index in range(min(total, _MOST_BATCHES + 1)):
        trains = progress.backwards > backwards
        evaluates = not trains and progress.calls > calls + 1
        if trains or not progress.backwards:  # or until another loader comes
            _note_training(known)
        if trains and progress.steps > steps and _has_trained_enough(total - index):
            break
        if evaluates:
            held.append(measurement.simulator().ledger.live)
            if _has_evaluated_enough(held, total - index, index == _MOST_BATCHES):
                break
        is_usual = evaluates and index > STEPS and index + 1 != total
        yield copy.copy(known.usual if is_usual else known.largest)
    progress.pass_visited()
    if not progress.is_in_trainer:
        measurement.end_stretch()


def _has_trained_enough(left: int) -> bool:
    """A site that the miniature reached later than this may lie within the epoch. A script may count on a whole one."""
    is_long = progress.backwards + left > _FEW_STEPS
    is_own = progress.is_settled and not progress.is_in_trainer
    return is_own and is_long and progress.backwards > max(progress.due, default=0)


def _has_evaluated_enough(held: list[int], left: int, is_last: bool) -> bool:
    """`held` is the memory in use before each batch so far."""
    if len(held) < _ENOUGH_BATCHES:
        return False
    ledger, span = measurement.simulator().ledger, _ENOUGH_BATCHES // 2
    to_come = (held[-1] - held[-1 - span]) * left // span
    if to_come <= _NEXT_TO_NOTHING * ledger.peak:
        return True
    if is_last:
        ledger.touch(to_come, "collected predictions")
        result.is_evaluation_known = False
    return is_last


def _note_training(known: _Batches) -> None:
    if progress.steps < STEPS:
        result.batch = max(_shapes(known.largest), key=lambda each: each.numel(), default=())
        result.shares = known.shares


def _choose(original: Any, loader: Any) -> _Batches:
    name = name_of(loader.dataset)
    # Two sets may have one name, so only the first loader goes by what the miniature has seen so far.
    wanted = config.final(lambda so_far: bool(so_far.batched) and not (_known or progress.calls))
    may_train = sys.modules["torch"].is_grad_enabled() and not (progress.steps or progress.is_in_trainers_evaluation)
    size = wanted.batch if may_train else None
    if size and loader.batch_sampler is None:
        journal.give_up("The loader does not make its own batches.")
    all_seen = [events.Batched(**each) for each in wanted.batched if each["dataset"] == name]
    known = _as_the_miniature_saw(loader, size, all_seen) or _swept(original, loader, size, all_seen)
    if wanted.length:
        known.largest = known.usual = _stretched(known.largest, wanted.length)
    return known


def _as_the_miniature_saw(loader: Any, size: int | None, all_seen: list[events.Batched]) -> _Batches | None:
    """None unless its rows give the same batch here. They may be in another order, or a patch may have changed them."""

    def rows_at(indices: list[int]) -> list[Any]:
        fetch = getattr(loader.dataset, "__getitems__", None)
        return list(fetch(indices)) if fetch else [loader.dataset[index] for index in indices]

    def batch_of(indices: list[int], rows: int | None) -> Any:
        return _regrouped(rows_at(indices), collate, rows) if rows else collate(rows_at(indices))

    collate, own = loader.collate_fn, batch_size(loader)
    alike = [each for each in all_seen if each.largest and loader.batch_sampler is not None]
    same = [each for each in alike if elements(batch_of(each.largest, None)) == each.elements]
    if not same or (not own and len(same) < len(alike)):
        return None
    seen = max(same, key=lambda each: each.elements / len(each.largest))
    result.is_swept &= seen.is_whole
    full = own if own in (None, seen.most_rows) else min(own, len(loader.dataset))
    is_other = full != seen.most_rows or (seen.is_shuffled and full != len(seen.largest))
    rows = size or (full if is_other else None)
    return _Batches(batch_of(seen.largest, rows), batch_of(seen.usual, rows), length_of(loader), seen.shares)


def _swept(original: Any, loader: Any, size: int | None, all_seen: list[events.Batched]) -> _Batches:
    limit, collate, spread = config.get().sweep_seconds, loader.collate_fn, Spread()
    start, best, most, is_whole = time.monotonic(), (None, None), -1, True
    # A stream may have no end, and the miniature has seen how far the job takes it.
    used = max((each.count for each in all_seen if each.is_whole and length_of(loader) is None), default=None)
    # A collator may take its rows apart.
    loader.collate_fn = lambda rows: (list(map(copy.copy, rows)) if size else None, collate(rows))
    try:
        for rows, batch in islice(batches := original(loader), used and used + 1):
            spread.add(own := elements(batch), [])
            if own > most:
                best, most = (rows, batch), own
            if limit is not None and time.monotonic() - start > limit:
                is_whole = next(batches, None) is None
                break
    finally:
        loader.collate_fn = collate
    result.is_swept &= is_whole
    seen, largest = spread.event(loader.dataset, is_whole), _regrouped(best[0], collate, size) if size else best[1]
    return _Batches(largest, largest, seen.count if is_whole else length_of(loader), seen.shares)


def _regrouped(rows: Any, collate: Callable[[list[Any]], Any], size: int) -> Any:
    longest_first = sorted(rows, key=lambda row: -elements(collate([copy.copy(row)])))
    return collate(list(map(copy.copy, islice(cycle(longest_first), size))))


def _stretched(batch: Any, length: int) -> Any:
    """Tokens are repeated or left out evenly, so padding and prompts keep their share."""
    import torch

    ids = batch.get("input_ids") if isinstance(batch, MutableMapping) and "position_ids" not in batch else None
    if not isinstance(ids, torch.Tensor) or {shape for shape in _shapes(batch) if shape[1:]} != {ids.shape}:
        journal.give_up("The batch is not one table of tokens.")
    places = torch.arange(length) * ids.shape[1] // length
    batch.update({name: each[:, places] for name, each in batch.items() if getattr(each, "shape", None) == ids.shape})
    return batch


def _shapes(batch: Any) -> list[Any]:
    return [tensor.shape for _, tensor in columns_of(batch)]
