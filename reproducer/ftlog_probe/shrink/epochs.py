"""Stands in a DataLoader's place: it sweeps the rows once, slips the telling batches in, and ends the epoch early.

Every limit is a count and never a time, so that all ranks take the same number of batches.
"""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ftlog_probe.core import config, events, journal
from ftlog_probe.core.calls import pass_on
from ftlog_probe.observe import model
from ftlog_probe.observe.state import STEPS, run
from ftlog_probe.observe.sweep import MOST_PICKED, Sweep, length_of

# By the third batch a loop has shown whether it trains, even one whose loader fetches ahead.
_BEFORE_KNOWN = 2
_WHOLE_UP_TO = 4
_LONGEST_ACCUMULATION = 72


@dataclass
class _Rows:
    """One dataset, which may be given to several loaders. Holding it keeps its id its own."""

    dataset: Any
    sweep: Sweep
    picked: list[Any]
    due: int
    trains: bool = False

    def instead_of(self, batch: Any) -> Any:
        self.due = max(self.due - 1, 0)
        return self.picked.pop(0) if self.picked else batch


_known: dict[int, _Rows] = {}


class Batches:
    def __init__(self, original: Any, loader: Any) -> None:
        self._loader, self._batches = loader, _feed(original, loader)

    def __iter__(self) -> "Batches":
        return self

    def __next__(self) -> Any:
        return pass_on(next, self._batches)

    def __len__(self) -> int:
        return len(self._loader)


def batch_size(loader: Any) -> int | None:
    sampler = getattr(loader.batch_sampler, "batch_sampler", loader.batch_sampler)  # accelerate wraps it
    return getattr(sampler, "batch_size", None)


def _feed(original: Any, loader: Any) -> Iterator[Any]:
    loader.num_workers = min(loader.num_workers, 1)  # one shows what many would
    rows = _known.get(id(loader.dataset)) or _swept(original, loader)
    if run.is_training and run.is_training():
        _note_training(rows, loader)
        run.batches_due = max(run.batches_due, rows.due)
        for batch in original(loader):
            yield batch if run.keeps_order else rows.instead_of(batch)
        return
    backwards, steps, was_done = run.backwards, run.steps, run.steps >= 2 * STEPS and not rows.due
    is_kept_whole = config.get().whole_evaluation or length_of(loader) in range(_WHOLE_UP_TO + 1)
    for count, batch in enumerate(original(loader)):
        if run.backwards > backwards:
            _note_training(rows, loader)
        is_training = run.backwards > backwards or (rows.trains and was_done)
        if count < (1 if was_done else _BEFORE_KNOWN) or (is_kept_whole and not is_training):
            yield batch
        elif rows.due:
            yield rows.instead_of(batch)
        elif is_training and not was_done and run.steps < steps + STEPS and count < _LONGEST_ACCUMULATION:
            yield batch
        else:
            journal.emit(events.Cut(is_training))
            return
    if run.backwards > backwards:
        _note_training(rows, loader)


def _swept(original: Any, loader: Any) -> _Rows:
    model.describe(run.model)
    sweep = Sweep(loader)
    sweep.through(original(loader))
    picked = sweep.picked()
    due = MOST_PICKED if int(os.environ.get("WORLD_SIZE") or 1) > 1 else len(picked)
    _known[id(loader.dataset)] = rows = _Rows(loader.dataset, sweep, picked, due)
    return rows


def _note_training(rows: _Rows, loader: Any) -> None:
    if rows.trains:
        return
    rows.trains, tally = True, rows.sweep.tally
    seen, shown = (tally.seen(), tally.shown()) if tally else ({}, [])
    journal.emit(events.Tallied(id(rows.sweep), seen, shown))
    if not run.has_trainer and (size := batch_size(loader)):
        journal.observed({"training.per_device_train_batch_size": size})
