"""Follows every DataLoader of a real job: that batches are still taken, and which rows each holds."""

import itertools
import weakref
from typing import Any

from ftlog_probe.adapters.torch import adapter
from ftlog_probe.core import events, journal
from ftlog_probe.core.calls import Watching, watch
from ftlog_probe.core.config import Mode
from ftlog_probe.core.frames import is_library
from ftlog_probe.observe.state import run
from ftlog_probe.record import batches, feeding, memory
from ftlog_probe.shrink.samplers import batch_size

_numbers = itertools.count(1)
_loaders: "weakref.WeakKeyDictionary[Any, int]" = weakref.WeakKeyDictionary()
# For each iterator, its loader, and the rows of the batches that were ordered and have not come yet.
_ordered: "weakref.WeakKeyDictionary[Any, tuple[batches.Source, dict[int, Any]]]" = weakref.WeakKeyDictionary()
_MOST_ORDERED = 10_000
_MOST_LOADERS = 5_000  # a job that builds one for each step must not fill the disk with its journal


@adapter.patch("torch.utils.data.dataloader", Mode.RECORD | Mode.STALL)
def _count_batches(module: Any) -> None:
    @watch(module._BaseDataLoaderIter, "__next__")
    def take(batches_of: Any) -> Watching:
        batch = yield
        run.batches_taken += 1
        if batches_of in _ordered and not isinstance(batch, StopIteration):
            source, ordered = _ordered[batches_of]
            _record(batch, source, _rows(ordered.pop(getattr(batches_of, "_rcvd_idx", 1) - 1, None)))


@adapter.patch("torch.utils.data.dataloader", Mode.RECORD)
def _follow_rows(module: Any) -> None:
    iterator = module._BaseDataLoaderIter
    memory.note_at_exit()

    @watch(iterator, "__init__")
    def begin(batches_of: Any, loader: Any) -> Watching:
        if loader not in _loaders:
            if (number := next(_numbers)) > _MOST_LOADERS:
                return
            _loaders[loader] = number
            collator = getattr(loader.collate_fn, "data_collator", loader.collate_fn)  # the Trainer wraps it
            journal.emit(events.Loader(number, batch_size(loader), not is_library(getattr(collator, "__module__", ""))))
        _ordered[batches_of] = batches.Source.of(_loaders[loader]), {}
        yield

    @watch(iterator, "_next_index")
    def order(batches_of: Any) -> Watching:
        """Workers fetch ahead, so an order is filed under the number with which its batch comes back."""
        indices = yield
        ordered = _ordered[batches_of][1] if batches_of in _ordered else {}
        if getattr(batches_of, "_in_order", True) and len(ordered) < _MOST_ORDERED:
            ordered[getattr(batches_of, "_send_idx", 0)] = indices


def _record(batch: Any, source: batches.Source, rows: list[int]) -> None:
    if isinstance(batch, Exception):
        journal.emit(events.LoaderFailed(source.loader, rows, type(batch).__name__))
    elif not isinstance(batch, BaseException):
        feeding.expect(source.loader, batches.keep(batch, source, rows))
        memory.note_now_and_then()


def _rows(indices: Any) -> list[int]:
    """Empty for a stream, whose rows have no numbers."""
    try:
        return [index.__index__() for index in (indices if isinstance(indices, list | tuple) else [indices])]
    except (AttributeError, TypeError):
        return []
