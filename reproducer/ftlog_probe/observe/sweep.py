"""Takes all of a loader's rows through the real dataset and collator, and keeps the batches most likely to fail.

Nothing is judged here. The model gets those batches, and raises what it would raise in the real run.
"""

import time
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from ftlog_probe.core import config, events, journal
from ftlog_probe.core.calls import pass_on
from ftlog_probe.core.columns import columns_of
from ftlog_probe.observe import model
from ftlog_probe.observe.raised import emit_values
from ftlog_probe.observe.spread import Spread
from ftlog_probe.observe.state import run, stage
from ftlog_probe.observe.tally import IGNORED, Tally

MOST_PICKED = 6
_PREVIEW = 200
_MOST_CLASSES = 2000


class Extreme(NamedTuple):
    value: int
    row: Any
    text: str
    batch: Any


def note_indices(original: Any, batches: Any) -> Any:
    """Workers fetch ahead, and their batches come back in this order."""
    index = original(batches)
    vars(batches).setdefault("ftlog_indices", deque(maxlen=1000)).append(index)
    return index


class Sweep:
    def __init__(self, loader: Any) -> None:
        self.tally = Tally.start()
        self._loader = loader
        self._rows, self._spread = 0, Spread()
        self._extremes: dict[tuple[str, Any], Extreme] = {}
        self._layouts: dict[Any, Any] = {}
        self._classes: set[int] = set()

    def through(self, batches: Any) -> None:
        start = shown = time.monotonic()
        total, is_whole = length_of(self._loader.dataset), False
        with stage("data"):
            while (limit := config.get().sweep_seconds) is None or time.monotonic() - start < limit:
                try:
                    batch = pass_on(next, batches)
                except StopIteration:
                    is_whole = True
                    break
                except Exception:
                    self._name_the_row(_next_indices(batches))
                    raise
                self._add(batch, _next_indices(batches))
                if time.monotonic() - shown > 0.5:
                    shown = time.monotonic()
                    journal.emit(events.Sweeping(self._rows, total))
        extremes = [
            events.Extreme(column=column, what=what, value=each.value, row=each.row, text=each.text)
            for (column, what), each in self._extremes.items()
        ]
        journal.emit(self._spread.event(self._loader.dataset, is_whole))
        journal.emit(events.Swept(id(self), self._rows, total, is_whole, extremes, sorted(self._classes - {IGNORED})))

    def picked(self) -> list[Any]:
        """Those with a value that may be out of range, the widest, and each of another layout, as a short last one."""
        table = model.embedding_rows(run.model) or 0
        batches = []
        for (column, what), each in self._extremes.items():
            is_tokens = column.endswith("input_ids") or (column == "labels" and model.is_language_model(run.model))
            if what != "highest" or each.value >= (table if is_tokens else 1 + column.endswith("mask")):
                batches.append(each.batch)
        batches += [*self._layouts.values()][1:]
        return list({id(batch): batch for batch in batches}.values())[:MOST_PICKED]

    def _add(self, batch: Any, indices: list[Any]) -> None:
        columns = [(name, value) for name, value in columns_of(batch) if value.numel()]
        layout = tuple((name, value.dtype, value.ndim, value.shape[:1] == (1,)) for name, value in columns)
        if len(self._layouts) < MOST_PICKED:
            self._layouts.setdefault(layout, batch)
        size = len(indices) or (len(columns[0][1]) if columns and columns[0][1].ndim else 1)
        for column, tensor in columns:
            if column in ("label", "labels") and not tensor.is_floating_point() and len(self._classes) < _MOST_CLASSES:
                self._classes.update(tensor.unique().tolist())
            for what, measure in _measures(column, tensor, batch):
                value, place = measure.max().item(), int(measure.argmax())
                if value > 0 and value > self._extremes.get((column, what), (0,))[0]:
                    index = indices[place] if len(measure) == len(indices) and indices[0] is not None else None
                    row = self._rows + place if index is None and len(measure) == size else index
                    self._extremes[column, what] = Extreme(value, row, _text_of(batch, place), batch)
        self._rows += size
        self._spread.add(sum(tensor.numel() for _, tensor in columns), indices)
        if self.tally:
            self.tally.add(batch)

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


def _measures(column: str, tensor: Any, batch: Any) -> Iterator[tuple[str, Any]]:
    """Figures for each row of a column, of which the highest above 0 is of interest."""
    rows = tensor.reshape(len(tensor) if tensor.ndim else 1, -1)
    if rows.is_floating_point():
        yield "not finite", (~rows.isfinite()).any(1).int()
        return
    rows = rows.long()
    yield "highest", rows.amax(1)
    yield "below zero", -rows.masked_fill(rows == IGNORED if "input_ids" not in column else rows == 0, 0).amin(1)
    if tensor.ndim > 1 and (column.endswith("input_ids") or column in ("labels", "0")):
        mask = batch.get("attention_mask") if isinstance(batch, Mapping) and column == "input_ids" else None
        lengths = (
            mask.ne(0).sum(1)
            if mask is not None and getattr(mask, "shape", None) == rows.shape
            else (rows != IGNORED).sum(1)
        )
        yield "longest", lengths


def _text_of(batch: Any, place: int) -> str:
    with suppress(Exception):  # the text only helps to recognise the row
        ids = (batch["input_ids"] if isinstance(batch, Mapping) else batch[0])[place].tolist()
        known = [token for token in ids[:200] if 0 <= token < len(run.tokenizer)]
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
