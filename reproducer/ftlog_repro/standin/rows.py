"""Goes through the user's own data file for the rows that a model cannot take. Runs in the worker."""

import csv
import json
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from typing import Any

from pyarrow import ArrowInvalid
from transformers import AutoTokenizer

from ftlog.run import models
from ftlog.run.batches import IGNORED_LABEL, LABEL_COLUMNS
from ftlog.run.settings import Change, Settings
from ftlog_repro.standin.script.source import LANGUAGE_TASKS
from ftlog_repro.standin.tables import Row, read_rows

_NAMED_ROWS = 10
_SAMPLE_ROWS = 50
_LABEL_NAMES = (*LABEL_COLUMNS, "ner_tags")


def survey(path: str, values: dict[str, Any], table: int) -> dict[str, Any]:
    try:
        rows = read_rows(Path(path))
        sample = list(islice(rows, _SAMPLE_ROWS))
        found = _Survey(Settings().changed(Change(values)), table, [row for _, row in sample])
        for place, row in chain(sample, rows):
            found.add(place, row)
    except (ValueError, csv.Error, ArrowInvalid, RecursionError) as error:
        return {"problem": str(error)[:200]}
    return found.result(Path(path).name)


class _Survey:
    def __init__(self, settings: Settings, table: int, sample: list[Row]) -> None:
        self._tokenizer = None
        if folder := settings.get("tokenizer.folder"):
            self._tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
            self._tokenizer.add_tokens(settings.get("tokenizer.added_tokens", []))
        self._table = None if settings.get("model.resize_token_embeddings") is True else table
        positions = models.usable_positions(settings)
        is_cut = "data.block_size" in settings or (
            positions and settings.get("data.max_length", positions + 1) <= positions
        )
        self._positions = None if is_cut else positions
        self._classes = (
            None if settings.get("model.task") in LANGUAGE_TASKS else settings.get("model.config.num_labels")
        )
        self._text = _text_column(sample, settings.get("training.dataset_text_field", "text"))
        self._label = next((name for name in _LABEL_NAMES if any(name in row for row in sample)), None)
        self._tokenized_here = False
        self._count = self._unusable = self._offences = self._longest = self._highest = 0
        self._labels: set[int] = set()
        self._named: list[dict[str, Any]] = []

    def add(self, place: str, row: Row) -> None:
        self._count += 1
        ids, text = _integers(row.get("input_ids")), row.get(self._text)
        if not ids and self._tokenizer and isinstance(text, str):
            ids = self._tokenizer(text, verbose=False)["input_ids"]
            self._tokenized_here = True
        written = row.get(self._label or "")
        labels = [label for label in _integers(written) if label != IGNORED_LABEL]
        self._longest, self._highest = max(self._longest, len(ids)), max([self._highest, *ids])
        self._labels.update(labels)
        problems = []
        if self._positions and len(ids) > self._positions:
            problems.append(f"{len(ids):,} tokens, for {self._positions:,} positions")
        if self._table and ids and max(ids) >= self._table:
            problems.append(f"token id {max(ids):,}, for {self._table:,} embedding rows")
        if self._classes and self._classes > 1 and (bad := [n for n in labels if not 0 <= n < self._classes]):
            problems.append(f"label {bad[0]}, for classes 0 to {self._classes - 1}")
        elif self._label and self._classes and self._classes > 1 and (flaw := _flaw(written)):
            problems.append(flaw)
            self._unusable += 1
        self._offences += bool(problems)
        if problems and len(self._named) < _NAMED_ROWS:
            self._named.append({"row": place, "problem": "; ".join(problems)})

    def result(self, name: str) -> dict[str, Any]:
        facts: dict[str, Any] = {"data.train_examples": self._count}
        if self._longest:
            facts["data.longest_row"] = self._longest
            facts["data.highest_token"] = bool(self._table and self._highest >= self._table)
        if self._labels and self._classes:
            facts["data.label_range"] = [min(self._labels), max(self._labels)]
        notes = [
            f"{name}: the model cannot take {self._offences:,} of {self._count:,} rows, as they stand in the file."
        ]
        if self._classes and not self._label:
            notes.append("It has no column named label or labels, so no labels were checked.")
        if self._text and not self._longest:
            notes.append("Its texts were not checked, since that needs the real tokenizer: --model DIR, or --download.")
        elif self._text:
            notes.append(f"The column {self._text} was taken for the text.")
        # A script filters its rows, builds its own text from them, and makes something of a label that is no number.
        unseen = ["data.train_examples"]
        unseen += ["data.longest_row", "data.highest_token"] if self._tokenized_here else []
        unseen += ["data.label_range"] if self._unusable else []
        return {"facts": facts, "unseen": unseen, "offending": self._named, "notes": notes}


def _text_column(sample: list[Row], preferred: str) -> str:
    sizes: dict[str, int] = {}
    for name, value in (item for row in sample for item in row.items()):
        if isinstance(value, str) and name not in (*LABEL_COLUMNS, "input_ids"):
            sizes[name] = sizes.get(name, 0) + len(value)
    return preferred if preferred in sizes else max(sizes, key=sizes.__getitem__, default="")


def _items(value: Any) -> list[Any]:
    if isinstance(value, str):  # a CSV cell
        with suppress(ValueError):
            value = json.loads(value.lower())
    return value if isinstance(value, list) else [value]


def _is_whole(item: Any) -> bool:
    return isinstance(item, int | float) and item % 1 == 0


def _integers(value: Any) -> list[int]:
    return [int(item) for item in _items(value) if _is_whole(item)]


def _flaw(label: Any) -> str:
    """What keeps a label from being the number of a class."""
    for item in _items(label):
        if item is None or item != item or not str(item).strip():
            return "a blank label"
        if not _is_whole(item):
            return f"label {json.dumps(item, default=str, ensure_ascii=False)[:40]}, which is no whole number"
    return ""
