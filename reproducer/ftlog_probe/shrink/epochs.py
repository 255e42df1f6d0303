"""Stands in a DataLoader's place: it sweeps the rows once, slips the telling batches in, and ends the epoch early.

All ranks must take the same number of batches, so each limit is a count, or else rank 0's decision.
"""

import math
import os
import time
from collections.abc import Iterator
from contextlib import closing, nullcontext, suppress
from dataclasses import dataclass, field
from itertools import chain, cycle, islice, repeat
from typing import Any

from ftlog_probe.core import config, events, journal
from ftlog_probe.core.calls import pass_on
from ftlog_probe.core.frames import users_line
from ftlog_probe.observe import model
from ftlog_probe.observe.collectives import Agreement
from ftlog_probe.observe.endings import has_crashed, last_words
from ftlog_probe.observe.spread import name_of
from ftlog_probe.observe.state import STEPS, run
from ftlog_probe.observe.sweep import MOST_PICKED, Sweep, copy_of, length_of
from ftlog_probe.shrink import periodic, replay
from ftlog_probe.shrink.batches import with_few_tokens
from ftlog_probe.shrink.samplers import batch_size, loader_of_the_rest, rows_key, shuffles
from ftlog_probe.shrink.source import may_stop_early

# By the third batch a loop has shown whether it trains, even one whose loader fetches ahead.
_BEFORE_KNOWN = 2
_WHOLE_UP_TO = 4
_LONGEST_ACCUMULATION = 72
_REAL_PASSES = 3
_HEAD = 8
_MOST_WORKERS = 8
# A loop that may stop by itself takes turns with the sweep, whose rows may have no end.
_SECONDS_OF_THE_LOOP, _SECONDS_OF_THE_SWEEP = 5, 10
# Which rows a shuffled loader gives before a trainer stops depends on the seed, so the others get some time too.
_SECONDS_FOR_OTHER_ROWS = 20
_END = object()


@dataclass
class _Rows:
    """The rows of a dataset, which several loaders may take. Holding it keeps its id its own."""

    dataset: Any
    sweep: Sweep
    picked: list[Any] = field(default_factory=list)
    due: int = 0
    passes: int = 0
    trains: bool = False

    def pick(self, after: int = 0) -> None:
        self.picked = self.sweep.picked(after)
        self.due = min(MOST_PICKED, self.sweep.count - after) if _ranks() > 1 else len(self.picked)

    def instead_of(self, batch: Any) -> Any:
        self.due = max(self.due - 1, 0)
        return self.picked.pop(0) if self.picked else batch

    def cheapest(self, batch: Any) -> Any:
        """Steps are replayed only on a batch of the same shape."""
        sweep = self.sweep
        is_wanted = not sweep.is_finished and (sweep.is_telling or not sweep.is_ordinary)
        is_replaced = replay.is_on() and not is_wanted and sweep.smallest is not None
        return with_few_tokens(copy_of(sweep.smallest)) if is_replaced else batch

    def finish(self, is_whole: bool = True) -> None:
        """Rows that the job took by itself until it ended are all that it uses."""
        if not self.sweep.is_finished:
            self.sweep.finish(is_whole and not has_crashed())
            self._emit_tally()

    def note_training(self, loader: Any) -> None:
        if not self.trains:
            self.trains = True
            self._emit_tally()
            if not run.has_trainer and (size := batch_size(loader)):
                journal.observed({"training.per_device_train_batch_size": size})

    def _emit_tally(self) -> None:
        if self.trains and self.sweep.is_finished:
            tally = self.sweep.tally
            seen, shown = (tally.seen(), tally.shown()) if tally else ({}, [])
            journal.emit(events.Tallied(id(self.sweep), seen, shown))


_known: dict[object, _Rows] = {}
_counted = [0]  # the backward passes up to the last step of a hand-written loop


class Batches:
    def __init__(self, original: Any, loader: Any) -> None:
        self._loader, self._batches = loader, _feed(original, loader)

    def __iter__(self) -> "Batches":
        return self

    def __next__(self) -> Any:
        with periodic.paused():
            return pass_on(next, self._batches)

    def __len__(self) -> int:
        return len(self._loader)


def _is_stream(loader: Any) -> bool:
    import torch

    return isinstance(loader.dataset, torch.utils.data.IterableDataset)


def _ranks() -> int:
    return int(os.environ.get("WORLD_SIZE") or 1)


def _feed(original: Any, loader: Any) -> Iterator[Any]:
    if (key := rows_key(loader)) not in _known:
        model.describe(run.model)
        _known[key] = _Rows(loader.dataset, Sweep(loader))
        last_words.insert(0, _known[key].finish)
    rows = _known[key]
    # One worker shows what many would. More only make the sweep quicker.
    is_shared = not (rows.sweep.is_finished or _is_stream(loader) or loader.persistent_workers)
    loader.num_workers = min(
        loader.num_workers, min((os.cpu_count() or 1) // _ranks() or 1, _MOST_WORKERS) if is_shared else 1
    )
    if run.is_training and run.is_training():
        yield from _for_a_trainer(original, loader, rows)
    else:
        yield from _Pass(original, loader, rows).batches()


def _for_a_trainer(original: Any, loader: Any, rows: _Rows) -> Iterator[Any]:
    """It ends the loop itself."""
    rows.note_training(loader)
    if config.get().whole_loops:
        batches = _beside_the_sweep(original(loader), rows)
    else:
        batches = _after_the_sweep(original, loader, rows, run.batches_used or math.inf)
    run.batches_due = max(run.batches_due, rows.due)
    for batch in batches:
        yield batch if run.keeps_order else rows.instead_of(batch) if rows.due else rows.cheapest(batch)


def _after_the_sweep(original: Any, loader: Any, rows: _Rows, most: float = math.inf) -> Iterator[Any]:
    sweep, head = rows.sweep, list[Any]()
    if not sweep.is_finished:
        batches = original(loader)
        with suppress(StopIteration):
            while len(head) < min(_HEAD if _is_stream(loader) else _BEFORE_KNOWN, most):
                head.append(sweep.take(batches))
        sweep.through(batches, most)
        is_whole = sweep.has_ended or sweep.count >= most
        if is_whole and not sweep.has_ended and shuffles(loader):
            sweep.through(batches, seconds=_SECONDS_FOR_OTHER_ROWS)
        elif sweep.has_ended and (rest := loader_of_the_rest(loader, sweep.indices)):
            sweep.has_ended = False
            sweep.through(original(rest))
            is_whole = sweep.has_ended
        rows.finish(is_whole)
        rows.pick()
        rows.due = MOST_PICKED if _ranks() > 1 else rows.due
        del batches
        loader.num_workers = min(loader.num_workers, 1)
    # A stream, or a sampler that is a generator, may not be there to read again.
    again = map(copy_of, islice(cycle(head), sweep.count if sweep.has_ended else None))
    return again if head and _is_stream(loader) else _read_again(original(loader), again)


def _read_again(batches: Any, otherwise: Iterator[Any]) -> Iterator[Any]:
    try:
        batch = pass_on(next, batches, _END)
        if batch is _END:
            yield from otherwise
        while batch is not _END:
            yield batch
            batch = pass_on(next, batches, _END)
    except Exception:
        journal.emit(events.Changed("rows read twice"))
        raise


def _beside_the_sweep(batches: Any, rows: _Rows) -> Iterator[Any]:
    while True:
        try:
            yield pass_on(next, batches) if rows.sweep.is_finished else rows.sweep.take(batches)
        except StopIteration:
            return rows.finish()


class _Pass:
    """A hand-written loop's pass over a loader, or any evaluation's.

    Rows are swept ahead of it, unless they may be read only once or only in part. Then the loop gets them first.
    """

    def __init__(self, original: Any, loader: Any, rows: _Rows) -> None:
        self._original, self._loader, self._rows = original, loader, rows
        self._backwards, self._steps, self._count = run.backwards, run.steps, 0
        self._was_done = run.steps >= 2 * STEPS and not rows.due
        self._is_whole = config.get().whole_loops
        place = users_line()
        self._may_stop = may_stop_early(place)
        self._agreement = Agreement(f"{place and (place['path'], place['line'])} {name_of(loader.dataset)}")
        self._began = self._turn_began = 0.0

    def batches(self) -> Iterator[Any]:
        rows, loader = self._rows, self._loader
        is_in_part = self._may_stop and not shuffles(loader)
        if rows.sweep.is_finished or not (self._is_whole or _is_stream(loader) or is_in_part):
            unswept, batches = None, _after_the_sweep(self._original, loader, rows)
        else:
            unswept = self._original(loader)
            batches = _beside_the_sweep(unswept, rows)
        rows.passes += 1
        if rows.passes <= _REAL_PASSES:
            replay.forget()  # the job may have changed its model between two epochs
        periodic.begin_pass(length_of(loader), rows.trains)
        first = next(batches, _END)  # before any line is followed
        self._began, self._turn_began = time.monotonic() - run.seconds_swept, time.monotonic()
        with closing(self._agreement), periodic.following() if self._may_train() else nullcontext():
            try:
                yield from self._shortened(chain(() if first is _END else [first], batches), unswept)
            except GeneratorExit:
                if run.backwards > self._backwards:
                    periodic.note_own_end()
                raise
        self._note_step()

    def _may_train(self) -> bool:
        return run.last_stage != ("evaluate", False) and not run.is_training

    def _shortened(self, batches: Iterator[Any], unswept: Any) -> Iterator[Any]:
        rows, sweep = self._rows, self._rows.sweep
        while (batch := next(batches, _END)) is not _END:
            is_training = self._note_step()
            if self._count < (1 if self._was_done else _BEFORE_KNOWN) or (self._is_kept_whole() and not is_training):
                yield self._cheap(batch) if is_training and rows.passes > _REAL_PASSES else batch
            elif rows.due:
                yield rows.instead_of(batch)
            elif (
                is_training
                and not self._was_done
                and run.steps < self._steps + STEPS
                and self._count < _LONGEST_ACCUMULATION
            ):
                yield batch
            elif self._goes_on(is_training, unswept is not None):
                yield self._cheap(batch) if is_training else batch
            elif unswept is None:
                return self._cut(is_training)
            else:
                before = sweep.count - 1
                is_over = self._sweep_on(unswept)
                rows.pick(after=before)
                while rows.due:
                    self._count += 1
                    yield rows.instead_of(copy_of(batch))
                if is_over:
                    return self._cut(is_training)
                # Another rank's rows may go on.
                batches = map(copy_of, repeat(sweep.smallest)) if sweep.has_ended else batches
            self._count += 1
        return None

    def _note_step(self) -> bool:
        """Whether this loop trains."""
        if run.backwards > self._backwards:
            self._rows.note_training(self._loader)
            if run.backwards > _counted[0]:
                _counted[0] = run.backwards
                periodic.end_step()
        return run.backwards > self._backwards or (self._rows.trains and self._was_done)

    def _is_kept_whole(self) -> bool:
        return self._is_whole or config.get().whole_evaluation or length_of(self._loader) in range(_WHOLE_UP_TO + 1)

    def _goes_on(self, is_training: bool, is_unswept: bool) -> bool:
        may_end = is_unswept and self._may_stop
        is_training &= (
            run.backwards > self._backwards or self._count < _BEFORE_KNOWN
        )  # and not an evaluation on its rows
        if self._is_whole or not (is_training or may_end):
            return self._is_whole
        has_its_turn = may_end and time.monotonic() - self._turn_began < _SECONDS_OF_THE_LOOP
        return self._agreement.on((is_training and periodic.goes_on()) or has_its_turn)

    def _cheap(self, batch: Any) -> Any:
        periodic.make_cheap()
        return self._rows.cheapest(batch)

    def _sweep_on(self, batches: Any) -> bool:
        """Whether the sweep is over."""
        sweep = self._rows.sweep
        if self._may_stop:
            journal.emit(events.Changed("unused rows"))
        if self._may_stop and length_of(self._loader) is None:
            has_time = sweep.through(batches, seconds=_SECONDS_OF_THE_SWEEP)
            self._turn_began = time.monotonic()
            if self._agreement.on(has_time and not sweep.has_ended):
                return False
            if has_time:
                sweep.through(batches)
        else:
            sweep.through(batches)
        self._rows.finish(sweep.has_ended)
        return True

    def _cut(self, is_training: bool) -> None:
        sweep = self._rows.sweep
        left = (length_of(self._loader) or (sweep.count if sweep.has_ended else math.inf)) - self._count
        if is_training:
            periodic.cut(left, left * min(periodic.step_seconds(), periodic.CHEAP_SECONDS))
        else:
            each = (time.monotonic() - run.seconds_swept - self._began) / max(self._count, 1)
            journal.emit(events.Cut(False, left * each if math.isfinite(left) else None))
