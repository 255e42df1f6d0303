"""Which rows a loader takes, and in what order."""

import sys
import zlib
from collections.abc import Collection, Sequence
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
    """For the rows that one pass of torch's random samplers has left to a later one. None if there are none.

    A rank does not know what the others took, so where any row is left, each takes its share of all.
    """
    if not _is_torchs(_batch_sampler(loader)):  # one that packs rows gives batches of another form
        return None
    rows, size, (rank, ranks) = _rows_drawn_from(_sampler(loader)), batch_size(loader), _share(loader)
    rest = [row for row in rows[rank::ranks] if row not in taken] if len(taken) * ranks < len(rows) else []
    if not (taken and size and rest):
        return None
    rest += islice(cycle(taken), -len(rest) % size)  # the job may never see a short batch
    batches = [rest[start : start + size] for start in range(0, len(rest), size)]
    options = {name: getattr(loader, name) for name in ("collate_fn", "num_workers", "worker_init_fn")}
    return sys.modules["torch"].utils.data.DataLoader(loader.dataset, batch_sampler=batches, **options)


def _rows_drawn_from(sampler: Any) -> Sequence[int]:
    data = sys.modules["torch"].utils.data
    if not _is_torchs(sampler):
        return ()  # a subclass may draw from some rows only
    if isinstance(sampler, data.WeightedRandomSampler):
        return list(sampler.weights.nonzero().flatten().tolist())
    if isinstance(sampler, data.SubsetRandomSampler):
        return list(map(int, sampler.indices))
    if isinstance(sampler, data.DistributedSampler) and sampler.shuffle:
        return range(len(sampler.dataset))
    return range(length_of(sampler.data_source) or 0) if isinstance(sampler, data.RandomSampler) else ()


def _share(loader: Any) -> tuple[int, int]:
    """This rank's number among those that share the rows, by accelerate's wrapper or by torch's sampler."""
    shard, sampler = loader.batch_sampler, _sampler(loader)
    if hasattr(shard, "process_index"):
        return shard.process_index, shard.num_processes
    return getattr(sampler, "rank", 0), getattr(sampler, "num_replicas", 1)


def _is_torchs(sampler: Any) -> bool:
    return str(getattr(getattr(sampler, "__iter__", None), "__module__", "")).startswith(("torch.", "accelerate."))
