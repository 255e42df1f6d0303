"""Takes all of a loader's rows through the real dataset and collator, and keeps the batches most likely to fail.

Nothing is judged here. The model gets those batches, and raises what it would raise in the real run.
"""

import copy
import math
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from ftlog_probe.core import config, events, journal
from ftlog_probe.core.calls import pass_on
from ftlog_probe.core.columns import columns_of
from ftlog_probe.device import placement
from ftlog_probe.observe import model
from ftlog_probe.observe.raised import emit_values
from ftlog_probe.observe.spread import Spread, characters
from ftlog_probe.observe.state import mark, run, stage
from ftlog_probe.observe.tally import IGNORED, Tally

MOST_PICKED = 6
_PREVIEW = 200
_MOST_CLASSES = 2000
_LEAST_SECONDS, _SECONDS_FOR_FURTHER_FAILURES = 2, 20


class Extreme(NamedTuple):
    value: int
    row: Any
    text: str
    batch: Any
    number: int


def note_indices(original: Any, batches: Any) -> Any:
    """Workers fetch ahead, and their batches come back in this order."""
    index = original(batches)
    vars(batches).setdefault("ftlog_indices", deque(maxlen=1000)).append(index)
    return index


class Sweep:
    """`smallest` is the smallest of the batches that are laid out like the first, and so are ordinary."""

    def __init__(self, loader: Any) -> None:
        self.tally = Tally.start()
        self.smallest: Any = None
        self.count = self._rows = self._least = 0
        self.has_ended = self.is_finished = self.is_telling = self.is_ordinary = False
        self.indices: set[int] = set()
        self._loader = loader
        self._seconds, self._spread = 0.0, Spread()
        self._extremes: dict[tuple[str, Any], Extreme] = {}
        self._layouts: dict[Any, tuple[int, Any]] = {}
        self._first: Any = None
        self._classes: set[int] = set()

    def through(self, batches: Any, most: float = math.inf, seconds: float = math.inf) -> bool:
        """Up to `most` batches in all, and for `seconds`. False if there is no time for more."""
        wanted, start, total = config.get(), time.monotonic(), length_of(self._loader.dataset)
        allowed = math.inf if wanted.sweep_seconds is None else wanted.sweep_seconds - self._seconds
        allowed = min(allowed, max((wanted.sweep_deadline or math.inf) - time.time(), _LEAST_SECONDS))
        spent = shown = 0.0
        with stage("data"), placement.untracked(is_on_host=True):
            while not self.has_ended and self.count < most and spent <= min(allowed, seconds):
                with suppress(StopIteration):
                    self.take(batches)
                if (spent := time.monotonic() - start) - shown > 0.5:
                    shown = spent
                    journal.emit(events.Sweeping(self._rows, total))
        self._seconds += spent
        run.seconds_swept += spent
        return spent <= allowed

    def take(self, batches: Any) -> Any:
        """The next batch, of which `is_telling` and `is_ordinary` then speak."""
        try:
            batch = pass_on(next, batches)
        except StopIteration:
            self.has_ended = True
            raise
        except Exception:
            mark("data", has_passed=False)
            self._name_the_row(_next_indices(batches))
            self._name_further_failures()
            raise
        self._add(batch, _next_indices(batches))
        return batch

    def finish(self, is_whole: bool) -> None:
        if self.is_finished:
            return
        self.is_finished = True
        extremes = [
            events.Extreme(column=column, what=what, value=each.value, row=each.row, text=each.text)
            for (column, what), each in self._extremes.items()
        ]
        total, classes = length_of(self._loader.dataset), sorted(self._classes - {IGNORED})
        is_sample = config.get().sweep_seconds is not None
        journal.emit(self._spread.event(self._loader.dataset, is_whole))
        journal.emit(events.Swept(id(self), self._rows, total, is_whole, extremes, classes, is_sample))

    def picked(self, after: int = 0) -> list[Any]:
        """Those with a value that may be out of range, the widest, and each of another layout, as a short last one."""
        found = [(each.number, each.batch) for key, each in self._extremes.items() if _is_telling(*key, each.value)]
        numbered = dict([*found, *[*self._layouts.values()][1:]])
        return [batch for number, batch in numbered.items() if number >= after][:MOST_PICKED]

    def _add(self, batch: Any, indices: list[Any]) -> None:
        columns = [(name, value) for name, value in columns_of(batch) if value.numel()]
        size = len(indices) or (len(columns[0][1]) if columns and columns[0][1].ndim else 1)
        layout = tuple((name, value.dtype, value.ndim, value.shape[:1] == (1,)) for name, value in columns)
        self.is_telling = layout not in self._layouts and len(self._layouts) < MOST_PICKED
        if self.is_telling:
            self._layouts[layout] = self.count, copy_of(batch)
        for column, tensor in columns:
            if column in ("label", "labels") and not tensor.is_floating_point() and len(self._classes) < _MOST_CLASSES:
                self._classes.update(tensor.unique().tolist())
            for what, measure in _measures(column, tensor, batch, self._record):
                value, place = measure.max().item(), int(measure.argmax())
                if value > self._record(column, what):
                    index = indices[place] if len(measure) == len(indices) and indices[0] is not None else None
                    row = self._rows + place if index is None and len(measure) == size else index
                    self._extremes[column, what] = Extreme(
                        value, row, _text_of(batch, place), copy_of(batch), self.count
                    )
                    self.is_telling |= _is_telling(column, what, value)
        self._first = self._first or (layout, size)
        self.is_ordinary, elements = self._first == (layout, size), sum(value.numel() for _, value in columns)
        if self.is_ordinary and (not self.count or elements < self._least):
            self.smallest, self._least = copy_of(batch), elements
        self.count += 1
        self._rows += sum(map(len, indices)) if indices and isinstance(indices[0], list) else size  # packed rows
        self.indices.update(int(each) for each in indices if hasattr(each, "__index__"))
        self._spread.add(elements + characters(batch), indices)
        if self.tally:
            self.tally.add(batch)

    def _record(self, column: str, what: str) -> int:
        return self._extremes[column, what].value if (column, what) in self._extremes else 0

    def _name_further_failures(self) -> None:
        """For --against: under shuffling, the logged run may have met another bad row first."""
        rows, messages, deadline = self._loader.dataset, set[str](), time.monotonic() + _SECONDS_FOR_FURTHER_FAILURES
        for index in range(length_of(rows) or 0) if config.get().points else ():
            try:
                self._loader.collate_fn([rows[index]])
            except Exception as error:
                messages.add(f"{type(error).__name__}: {error}"[:400])
            if len(messages) >= _MOST_CLASSES or time.monotonic() > deadline:
                break
        for message in messages:
            journal.emit(events.AlsoFails(message))

    def _name_the_row(self, indices: list[Any]) -> None:
        """The row that fails alone. If none does, the rows do not go together, and none is to blame."""
        failing = [index for index in indices if index is not None and self._fails(index)]
        if 0 < len(failing) < max(len(indices), 2):
            text = ""
            with suppress(Exception):
                text = repr(self._loader.dataset[failing[0]])[:_PREVIEW]
            journal.emit(events.BadRow(failing[0], text))

    def _fails(self, index: Any) -> bool:
        try:
            self._loader.collate_fn([self._loader.dataset[index]])
        except Exception as error:
            emit_values(error)
            return True
        return False


def _is_telling(column: str, what: str, value: int) -> bool:
    is_tokens = column.endswith("input_ids") or (column == "labels" and model.is_language_model(run.model))
    return what != "highest" or value >= (
        (model.embedding_rows(run.model) or 0) if is_tokens else 1 + column.endswith("mask")
    )


def _measures(column: str, tensor: Any, batch: Any, record: Callable[[str, str], int]) -> Iterator[tuple[str, Any]]:
    """Figures for each row of a column, where the highest of them may be a new `record`. Mostly it cannot."""
    if tensor.is_complex() or tensor.is_sparse:
        return
    rows = tensor.reshape(len(tensor) if tensor.ndim else 1, -1)
    if rows.is_floating_point():
        if not record(column, "not finite") and not math.isfinite(rows.sum().item()):
            yield "not finite", (~rows.isfinite()).any(1).int()
        return
    rows = rows.long()
    lowest, highest = map(int, rows.aminmax())
    if highest > record(column, "highest"):
        yield "highest", rows.amax(1)
    if -lowest > record(column, "below zero"):
        below = rows if "input_ids" in column else rows.masked_fill(rows == IGNORED, 0)
        if -int(below.min()) > record(column, "below zero"):
            yield "below zero", -below.amin(1)
    is_tokens = tensor.ndim > 1 and (column.endswith("input_ids") or column in ("labels", "0"))
    if is_tokens and rows.shape[1] > record(column, "longest"):
        mask = batch.get("attention_mask") if isinstance(batch, Mapping) and column == "input_ids" else None
        has_mask = mask is not None and getattr(mask, "shape", None) == rows.shape
        positions = batch.get("position_ids") if isinstance(batch, Mapping) and "attention_mask" not in batch else None
        if positions is not None and getattr(positions, "shape", None) == rows.shape:  # rows joined without padding
            yield "longest", positions.amax(1) + 1
            return
        yield "longest", mask.ne(0).sum(1) if mask is not None and has_mask else (rows != IGNORED).sum(1)


def copy_of(batch: Any) -> Any:
    """A loop may take its batch apart, or change it in place."""
    try:
        return copy.deepcopy(batch)
    except Exception:
        return batch


def _text_of(batch: Any, place: int) -> str:
    with suppress(Exception):  # the text only helps to recognise the row
        ids = (batch["input_ids"] if isinstance(batch, Mapping) else batch[0])[place].tolist()
        size = len(run.tokenizer)  # in older tokenizers, each call copies the vocabulary
        known = [token for token in ids[:200] if 0 <= token < size]
        return str(run.tokenizer.decode(known, skip_special_tokens=True))[:_PREVIEW]
    return ""


def _next_indices(batches: Any) -> list[Any]:
    waiting = getattr(batches, "ftlog_indices", None)
    indices = waiting.popleft() if waiting else None
    return list(indices) if isinstance(indices, list | tuple) else []


def length_of(rows: Any) -> int | None:
    try:
        return len(rows)
    except (TypeError, NotImplementedError):
        return None
