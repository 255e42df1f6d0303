"""Tables of losses, as Trainer shows them in a notebook and fastai prints them: in HTML, Markdown, CSV or columns."""

from typing import NamedTuple

from ftlog.base.patterns import lazy
from ftlog.sources.log.events import Line

# For the scanner, since other output can follow a table.
LITERALS = (
    *(f"Training Loss{after}" for after in ("</th>", "\t", "\n", "\r", "  ", " |", "|", " Validation")),
    "train_loss  ",
    *(f"{before}{value}" for before in ("<td>", "\t", "| ") for value in ("nan", "0.000000")),
    *(f"  {value}{after}" for value in ("nan", "0.000000") for after in " \r\n"),
)
_MOST_CELLS = 64
_HTML = lazy(r"<(?P<row>/?tr)\b[^<>]*>|<t[dh]\b[^<>]*>(?P<cell>[^<]*)")
_TWO_WORDS = lazy(r"(?i)\b(train|training|val|valid|validation|eval|no) (loss|log)\b")
_COLUMNS = lazy(r"\s*[\t|│┃]\s*|\s{2,}")
_FIELDS = lazy(r"[,; ]")
_COUNTER = lazy(r"(?i)steps?|epoch|iter(?:ation)?")
_TRAINING_LOSS = lazy(r"(?i)(?:train(?:ing)?[_/])?loss")
_EVALUATION_LOSS = lazy(r"(?i)(?:val|valid|validation|eval)[_/]loss")
# Only in lower case: pandas writes "NaN" where a value is merely missing.
_LOSS = lazy(r"-?(?:\d+\.\d+(?:[eE][-+]?\d+)?|nan|inf)")
_COUNT = lazy(r"\d{1,12}(?:\.\d+)?")


class Row(NamedTuple):
    """`line` holds all of the row's cells, though HTML spreads them over several lines."""

    line: Line
    step: int | None
    loss: float | None
    evaluation_loss: float | None


class Table:
    """Follows a log's lines. `heading` is that of the last table of losses."""

    def __init__(self) -> None:
        self.heading: Line | None = None
        self._names: list[str] = []
        self._cells: list[Line] | None = None

    def skip(self) -> None:
        self._cells = None

    def rows(self, line: Line) -> list[Row]:
        text = line.text
        if "<t" in text or "</t" in text:
            return self._html_rows(line)
        names_loss = "oss" in text or "OSS" in text
        may_be_heading = names_loss and ":" not in text and "=" not in text
        if not (may_be_heading or (self.heading and not names_loss)):
            return []
        text = _TWO_WORDS.sub(r"\1_\2", text.replace('"', "")).strip(" \t|│┃")
        cells = _COLUMNS.split(text)
        return self._read(line, cells if cells[1:] else _FIELDS.split(text))

    def _html_rows(self, line: Line) -> list[Row]:
        rows: list[Row] = []
        for found in _HTML.finditer(line.text):
            if found["row"]:
                if self._cells:
                    texts = [cell.text for cell in self._cells]
                    joined = self._cells[0]._replace(text=" | ".join(texts))
                    rows += self._read(joined, [_TWO_WORDS.sub(r"\1_\2", text) for text in texts])
                self._cells = [] if found["row"] == "tr" else None
            elif self._cells is not None and len(self._cells) < _MOST_CELLS:
                self._cells.append(line._replace(text=found["cell"].strip()))
        return rows

    def _read(self, line: Line, cells: list[str]) -> list[Row]:
        if _is_heading(cells):
            self.heading, self._names = line, cells
            return []
        # A row with more cells than the heading is another table's, or starts with the index of a data frame.
        named = list(zip(self._names, cells, strict=False)) if len(cells) <= len(self._names) else []
        counts = {name.lower(): cell for name, cell in named if _COUNTER.fullmatch(name)}
        if not counts or not all(map(_COUNT.fullmatch, counts.values())):
            return []
        loss, evaluation_loss = (
            next((float(cell) for name, cell in named if column.fullmatch(name) and _LOSS.fullmatch(cell)), None)
            for column in (_TRAINING_LOSS, _EVALUATION_LOSS)
        )
        return [Row(line, int(float(counts["step"])) if "step" in counts else None, loss, evaluation_loss)]


def _is_heading(cells: list[str]) -> bool:
    names_loss = any(_TRAINING_LOSS.fullmatch(cell) or _EVALUATION_LOSS.fullmatch(cell) for cell in cells)
    has_values = any(_COUNT.fullmatch(cell) or _LOSS.fullmatch(cell) for cell in cells)
    return names_loss and not has_values and any(map(_COUNTER.fullmatch, cells[:3]))
