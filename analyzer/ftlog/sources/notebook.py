"""A Jupyter notebook: its outputs are the log, and its code cells are the script."""

import json
import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from json import decoder, scanner
from typing import Any

from ftlog.base.errors import InputError

NOTEBOOK_START = re.compile(r'\ufeff?\s*\{\s*"(?:cells|nbformat|nbformat_minor|metadata)"\s*:')
# A table's rows and cells keep their tags, which tell the columns apart.
_HTML_TAG = re.compile(r"<(?!/?t[rdh]\b)[^<>]{0,400}>")
# Each line or value takes some 400 bytes, however short it is.
_MAX_LINES = 500_000


class _Placed(str):
    """A JSON string that knows where in the file it stands."""

    __slots__ = ("offset",)
    offset: int


@dataclass(frozen=True)
class Notebook:
    """Both parts are numbered by the lines of the .ipynb file itself."""

    output: list[tuple[int, str]]
    code: list[tuple[int, str]]
    # Each line's cell, counted from 1. It is 0 where cells share a line, as in a file without indentation.
    cells: dict[int, int] = field(default_factory=dict)

    def log(self) -> bytes:
        """The outputs, each on its own line number. A carriage return parts those that share one."""
        lines: list[list[str]] = [[] for _ in range(max((number for number, _ in self.output), default=0))]
        for number, text in self.output:
            lines[number - 1].append(text)
        return "\n".join(map("\r".join, lines)).encode(errors="replace")


def parse_notebook(text: str, name: str) -> Notebook | None:
    """None if the text is not a whole notebook."""
    if max(map(text.count, ("\n", "\\n", '",', "[", "{"))) > _MAX_LINES:
        raise InputError(f"{name} is a notebook of over {_MAX_LINES:,} lines or values; clear its longest outputs")
    line_starts = [0, *(found.end() for found in re.finditer("\n", text))]

    def lines(value: Any) -> Iterator[tuple[int, str]]:
        for part in value if isinstance(value, list) else [value]:
            if isinstance(part, _Placed):
                number = bisect_right(line_starts, part.offset)
                yield from ((number, line) for line in part.removesuffix("\n").split("\n"))

    notebook = Notebook([], [])
    try:
        for index, cell in enumerate(_load(text.replace("\ufeff", " ", 1))["cells"], 1):
            shown = len(notebook.output)
            source = list(lines(cell.get("source")))
            if cell.get("cell_type") == "code" and source and not re.match("%%(?!time|capture)", source[0][1]):
                notebook.code.extend(source)
            for output in cell.get("outputs") or ():
                data = output.get("data", {})
                notebook.output.extend(lines(output.get("text") or output.get("traceback") or data.get("text/plain")))
                notebook.output.extend(
                    (number, _HTML_TAG.sub("", line)) for number, line in lines(data.get("text/html"))
                )
                if output.get("output_type") == "error" and not output.get("traceback"):
                    notebook.output.extend(
                        (n, f"{kind}: {output.get('evalue')}") for n, kind in lines(output.get("ename"))
                    )
            for number, _ in (*source, *notebook.output[shown:]):
                notebook.cells[number] = index if notebook.cells.get(number, index) == index else 0
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None
    return notebook


def _load(text: str) -> Any:
    def placed_string(source: str, start: int, strict: bool) -> tuple[str, int]:
        value, end = decoder.scanstring(source, start, strict)  # type: ignore[attr-defined]
        placed = _Placed(value)
        placed.offset = start
        return placed, end

    reader: Any = json.JSONDecoder()
    reader.parse_string = placed_string
    reader.scan_once = scanner.py_make_scanner(reader)  # type: ignore[attr-defined]
    return reader.decode(text)
