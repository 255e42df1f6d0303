"""Reads the user's data file, as JSON, CSV, Parquet or text, into rows."""

import csv
import io
import json
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from pyarrow import parquet

from ftlog.base.text import CHUNK_BYTES, as_file, decode, narrowed, peek

Row = dict[str, Any]
_SAMPLE_LINES = 50
_USUAL_COLUMNS = {"text", "label", "labels", "input_ids"}


def read_rows(path: Path) -> Iterator[tuple[str, Row]]:
    """Each row with its place, counted from 1."""
    with path.open("rb") as file:
        start = file.read(4096)
        file.seek(0)
        if start.startswith(b"PAR1"):
            batches = parquet.ParquetFile(file).iter_batches()
            rows = (row for batch in batches for row in batch.to_pylist())
            yield from ((f"row {number}", row) for number, row in enumerate(rows, 1))
            return
        start, chunks = peek(narrowed(iter(lambda: file.read(CHUNK_BYTES), b"")))
        if b"\0" in start:
            raise ValueError("it holds binary data")
        lines: Iterator[str] = map(decode, as_file(chunks))
        if b"\n" not in start:  # lines may end in a bare carriage return
            lines = io.StringIO("".join(lines), newline="")
        yield from _parsed(chain([next(lines, "").removeprefix("\ufeff")], lines), path.suffix.lower())


def _parsed(lines: Iterator[str], suffix: str) -> Iterator[tuple[str, Row]]:
    if suffix in (".csv", ".tsv"):
        yield from _table(lines)
        return
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        if not suffix.startswith((".json", ".ndjson")):
            yield f"line {number}", {"text": line.rstrip("\r\n")}
        elif line.lstrip().startswith("["):
            rows = json.loads(line + "".join(lines))
            yield from ((f"row {index}", _object(row, index)) for index, row in enumerate(rows, 1))
        else:
            try:
                yield f"line {number}", _object(json.loads(line), number)
            except json.JSONDecodeError as error:
                raise ValueError(f"line {number} is not JSON ({error.msg})") from None


def _table(lines: Iterator[str]) -> Iterator[tuple[str, Row]]:
    """As a spreadsheet saves it: perhaps with a `sep=` line, a title above the header, and empty rows."""
    csv.field_size_limit(1 << 30)
    sample, marks = list(islice(lines, _SAMPLE_LINES)), ",;\t|"
    first = sample[0].strip('"\r\n')
    if first.lower().startswith("sep=") and first[4:]:
        sample[0], marks = "\n", first[4]
    layouts = {mark: list(csv.reader(sample, delimiter=mark)) for mark in marks}
    delimiter = max(layouts, key=lambda mark: _regularity(layouts[mark]))
    table = csv.reader(chain(sample, lines), delimiter=delimiter, skipinitialspace=True)
    names = _names(next(islice(table, _header_index(layouts[delimiter]), None), []))
    for cells in table:
        if any(cells[len(names) :]):
            raise ValueError(f"line {table.line_num} has more cells than the header, which must name the columns")
        if any(cell.strip() for cell in cells):
            yield f"line {table.line_num}", dict(zip(names, cells, strict=False))


def _regularity(rows: list[list[str]]) -> tuple[bool, int]:
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return any(_USUAL_COLUMNS & {*_names(row)} for row in rows[:5]), max(widths.values(), default=0)


def _header_index(rows: list[list[str]]) -> int:
    """Of the first rows, the one that names a usual column; or else the first that fills as many cells as most do."""
    filled = [sum(map(bool, _names(row))) for row in rows]
    usual = max(Counter(filter(None, filled)).most_common(1), default=(0, 0))[0]
    wide = next((index for index, count in enumerate(filled) if count >= min(usual, 2)), 0)
    named = (index for index, row in enumerate(rows[wide : wide + 5], wide) if _USUAL_COLUMNS & {*_names(row)})
    return next(named, wide)


def _names(cells: list[str]) -> list[str]:
    return [cell.strip().lower() for cell in cells]


def _object(row: Any, number: int) -> Row:
    if not isinstance(row, dict):
        raise ValueError(f"row {number} is not a JSON object")
    return row
