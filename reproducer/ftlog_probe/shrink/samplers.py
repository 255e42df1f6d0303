"""Which rows a loader takes, and in what order."""

import zlib
from collections.abc import Collection
from itertools import cycle, islice
from typing import Any

from ftlog_probe.observe.sweep import length_of


def batch_size(loader: Any) -> int | None:
    return getattr(_batch_sampler(loader), "batch_size", None)


def shuffles(loader: Any) -> bool:
    samplers = (loader.sampler, _batch_sampler(loader), _sampler(loader))
    return any(
        "Random" in type(each).__name__ or "Grouped" in type(each).__name__ or getattr(each, "shuffle", False)
        for each in samplers
    )


def _batch_sampler(loader: Any) -> Any:
    return getattr(loader.batch_sampler, "batch_sampler", loader.batch_sampler)  # accelerate wraps it


def _sampler(loader: Any) -> Any:
    return getattr(_batch_sampler(loader), "sampler", None)


def rows_key(loader: Any) -> object:
    """The same for loaders that put the same rows through the same code. A trainer makes a new one for each evaluation."""
    sampler, collate = _sampler(loader), getattr(loader.collate_fn, "func", loader.collate_fn)
    listed = sampler if isinstance(sampler, Collection) else getattr(sampler, "indices", None)
    subset = zlib.crc32(repr([*listed]).encode()) if isinstance(listed, Collection) else None
    return id(loader.dataset), getattr(collate, "__code__", type(collate)), subset


def loader_of_the_rest(loader: Any, taken: Collection[int]) -> Any:
    """For the rows that one pass of torch's random samplers has left to a later one. None if there are none."""
    from torch.utils import data

    sampler, size = _sampler(loader), batch_size(loader)
    if isinstance(sampler, data.WeightedRandomSampler):
        rows = sampler.weights.nonzero().flatten().tolist()
    elif isinstance(sampler, data.SubsetRandomSampler):
        rows = map(int, sampler.indices)
    else:
        rows = range(length_of(sampler.data_source) or 0) if isinstance(sampler, data.RandomSampler) else ()
    if not (taken and size and (rest := [row for row in rows if row not in taken])):
        return None
    rest += islice(cycle(taken), -len(rest) % size)  # the job may never see a short batch
    batches = [rest[start : start + size] for start in range(0, len(rest), size)]
    options = {name: getattr(loader, name) for name in ("collate_fn", "num_workers", "worker_init_fn")}
    return data.DataLoader(loader.dataset, batch_sampler=batches, **options)
