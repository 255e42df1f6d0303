"""Every loader gives only its largest batch: as it is, or with as many or as long rows as were asked for."""

import copy
import time
from collections.abc import Callable, Iterator, MutableMapping
from itertools import cycle, islice, repeat
from typing import Any

from ftlog_probe.core import config, journal
from ftlog_probe.core.columns import columns_of
from ftlog_probe.device.meta.measurement import result
from ftlog_probe.observe.sweep import length_of

_MOST_BATCHES = 2000
_largest: dict[Any, tuple[Any, int | None]] = {}
evaluated: list[int | None] = []  # how many batches each loader of an evaluation really has


def batches(original: Any, loader: Any) -> Iterator[Any]:
    vars(loader).update(num_workers=0, pin_memory=False, persistent_workers=False)
    wanted, is_evaluation = config.get(), bool(result.training)
    if loader not in _largest:
        collate, size = loader.collate_fn, None if is_evaluation else wanted.batch
        if size and loader.batch_sampler is None:
            journal.give_up("The loader does not make its own batches.")
        # A collator may take its rows apart.
        loader.collate_fn = lambda rows: (list(map(copy.copy, rows)) if size else None, collate(rows))
        try:
            rows, batch, count = _find_largest(original(loader))
        finally:
            loader.collate_fn = collate
        batch = _regrouped(rows, collate, size) if size else batch
        _largest[loader] = _stretched(batch, wanted.length) if wanted.length else batch, count or length_of(loader)
    batch, count = _largest[loader]
    if is_evaluation:
        evaluated.append(count)
    most = wanted.eval_batches if is_evaluation else _MOST_BATCHES
    return map(copy.copy, repeat(batch, most if count is None else min(count, most)))


def _find_largest(batches: Iterator[tuple[Any, Any]]) -> tuple[Any, Any, int | None]:
    """Its rows, the batch, and how many there are if all were seen."""
    start, limit, best, most, count = time.monotonic(), config.get().sweep_seconds, (None, None), -1, 0
    for count, (rows, batch) in enumerate(batches, 1):  # noqa: B007
        if (size := _elements(batch)) > most:
            best, most = (rows, batch), size
        if limit is not None and time.monotonic() - start > limit:
            break
    is_whole = next(batches, None) is None
    result.batch = result.batch or max(_shapes(best[1]), key=lambda each: each.numel(), default=())
    result.is_swept &= is_whole
    return *best, count if is_whole else None


def _regrouped(rows: list[Any], collate: Callable[[list[Any]], Any], size: int) -> Any:
    longest_first = sorted(rows, key=lambda row: -_elements(collate([copy.copy(row)])))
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


def _elements(batch: Any) -> int:
    return sum(shape.numel() for shape in _shapes(batch))
