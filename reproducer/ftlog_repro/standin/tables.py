"""Reads the user's data file into rows, with the parsers under `datasets`. Its own loaders give no line numbers."""

import csv
import io
import json
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from statistics import mode
from typing import Any

from pyarrow import parquet

from ftlog.base.text import as_file, decode, narrowed, peek

Row = dict[str, Any]
_USUAL_COLUMNS = {"text", "label", "labels", "input_ids"}


def read_rows(path: Path) -> Iterator[tuple[str, Row]]:
    """Each row with its place, counted from 1."""
    with path.open("rb") as file:
        start, chunks = peek(narrowed(iter(file.read1, b"")))
        lines = (decode(line.encode("latin-1")) for line in io.TextIOWrapper(as_file(chunks), "latin-1", newline=""))
        lines = (line.removeprefix("\ufeff") for line in lines)
        if start.startswith(b"PAR1"):
            rows = (row for batch in parquet.ParquetFile(path).iter_batches() for row in batch.to_pylist())
            yield from ((f"row {number}", row) for number, row in enumerate(rows, 1))
        elif b"\0" in start:
            raise ValueError("it holds binary data")
        elif path.suffix.lower() in (".csv", ".tsv"):
            yield from _csv_rows(lines)
        elif path.suffix.lower().startswith((".json", ".ndjson")):
            yield from _json_rows(lines)
        else:
            yield from ((f"line {n}", {"text": line.rstrip("\r\n")}) for n, line in enumerate(lines, 1) if line.strip())


def _json_rows(lines: Iterator[str]) -> Iterator[tuple[str, Row]]:
    for number, line in enumerate(lines, 1):
        is_array = line.lstrip().startswith("[")
        try:
            rows = json.loads(line + "".join(lines)) if is_array else [json.loads(line)] if line.strip() else []
        except json.JSONDecodeError as error:
            raise ValueError(
                f"line {number + error.lineno - 1 if is_array else number} is not JSON ({error.msg})"
            ) from None
        for index, row in enumerate(rows, 1):
            place = f"row {index}" if is_array else f"line {number}"
            if not isinstance(row, dict):
                raise ValueError(f"{place} is not a JSON object")
            yield place, row


def _csv_rows(lines: Iterator[str]) -> Iterator[tuple[str, Row]]:
    """The header is the first line that names a usual column, or else the first that is as wide as a row."""
    csv.field_size_limit(1 << 30)
    sample, separators = list(islice(lines, 50)) or [""], "\t;|,"  # the comma is last, as a column's name may hold one
    if (first := sample[0].strip('"\r\n')).lower().startswith("sep=") and first[4:]:
        sample[0], separators = "\n", first[4]
    filled = [[name for name in _split(line, separators)[1] if name] for line in sample]
    width = min(mode([len(names) for names in filled if names] or [0]), 2)
    wide = next(index for index, names in enumerate(filled) if len(names) >= width)
    header = next((index for index, names in enumerate(filled[: wide + 5]) if _USUAL_COLUMNS & {*names}), wide)
    separator, names = _split(sample[header], separators)
    table = csv.reader(chain(sample[header + 1 :], lines), delimiter=separator, skipinitialspace=True)
    for cells in table:
        place = f"line {header + 1 + table.line_num}"
        if any(cells[len(names) :]):
            raise ValueError(f"{place} has more cells than the header, which must name the columns")
        if any(cell.strip() for cell in cells):
            yield place, {name: cell for name, cell in zip(names, cells, strict=False) if name or cell}


def _split(line: str, separators: str) -> tuple[str, list[str]]:
    """A line's separator, and its cells as names of columns."""
    sniffer, separator = csv.Sniffer(), separators[-1]
    sniffer.preferred = list(separators)
    with suppress(csv.Error):  # a single column has no separator
        separator = sniffer.sniff(line[:1000], separators).delimiter
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return separator, [cell.strip().lower() for cell in cells]
