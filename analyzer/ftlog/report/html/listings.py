"""Which lines of the inputs a report shows: all of small ones, and of large ones the ends and what surrounds the evidence."""

from bisect import bisect_left, bisect_right
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from ftlog.base.masking import mask_lines
from ftlog.diagnosis.findings import Report
from ftlog.sources.log.copy import LogCopy
from ftlog.sources.log.lines import without_escapes

_WHOLE_PAGES = 32  # of all logs together
_UNCITED_LOGS = 4
_WHOLE_ROWS, _NEAR_ROWS = 10_000, 300
_LONGEST_ROW = 2000


class Row(NamedTuple):
    number: int
    text: str
    cell: int = 0


GAP = Row(0, "… lines left out …")


def listings(report: Report) -> dict[str, list[Row]]:
    cited: dict[str, set[int]] = {}
    for item in (item for finding in report.findings for item in finding.evidence):
        cited.setdefault(item.source, set()).add(item.line)
    copies = [(log.source, log.copy) for log in report.logs if log.copy]
    is_small = sum(len(copy.first_lines) for _, copy in copies) <= _WHOLE_PAGES
    found = {}
    for index, (name, copy) in enumerate(copies):
        lines = cited.get(name, set())
        if notebook := copy.notebook:
            texts = sorted([*notebook.code, *notebook.output], key=lambda pair: pair[0])
            found[name] = _rows(_near(_masked(_cleaned(texts)), lines), notebook.cells)
        elif is_small or lines or index < _UNCITED_LOGS:
            pages = range(len(copy.first_lines)) if is_small else sorted(pages_around(copy, lines))
            # Each page was masked alone, and a secret's name may end the page before.
            found[name] = _rows(_near(_masked(list(_texts(copy, pages))), lines), {})
    if (script := report.script) and script.source not in found:
        texts = list(zip(script.numbers or range(1, len(script.lines) + 1), script.shown, strict=True))
        found[script.source] = _rows(_cleaned(_near(texts, cited.get(script.source, ()))), script.cells)
    # Nothing shows which of two files of one name a line is from, and another file's lines would mislead.
    names = [name for name, _ in copies]
    return {name: rows for name, rows in found.items() if names.count(name) < 2}


def pages_around(copy: LogCopy, lines: Collection[int]) -> set[int]:
    """The first, the last two, and those of the lines with their neighbours."""
    starts = copy.first_lines
    pages = {0, len(starts) - 2, len(starts) - 1}
    for line in lines:
        with suppress(ValueError):
            printed = copy.line_numbers.index(line) + 1 if copy.line_numbers else line
            # A line of progress bars may fill many pages.
            for page in (bisect_left(starts, printed) - 1, bisect_right(starts, printed) - 1):
                pages |= {page - 1, page, page + 1}
    return {page for page in pages if 0 <= page < len(starts)}


def _texts(copy: LogCopy, pages: Iterable[int]) -> Iterator[tuple[int, str]]:
    expected = 0
    for page in pages:
        if page != expected:
            yield GAP[:2]
        expected, texts = page + 1, copy.texts(page)
        # As on a terminal, a progress bar gives way to the next one on its line.
        for (number, text), (following, after) in zip(texts, [*texts[1:], GAP[:2]], strict=False):
            if not (number == following and "%|" in text and "%|" in after and text.rstrip().endswith("]")):
                yield number, text


def _near(texts: list[tuple[int, str]], lines: Collection[int]) -> list[tuple[int, str]]:
    if len(texts) <= _WHOLE_ROWS:
        return texts
    centres = {number: index for index, (number, _) in enumerate(texts) if number in lines}
    ranges = (range(centre - _NEAR_ROWS, centre + _NEAR_ROWS) for centre in (0, len(texts), *centres.values()))
    kept = {index for each in ranges for index in each}
    return [text if index in kept else GAP[:2] for index, text in enumerate(texts) if {index, index - 1} & kept]


def _masked(texts: Sequence[tuple[int, str]]) -> list[tuple[int, str]]:
    return list(zip((number for number, _ in texts), mask_lines([text for _, text in texts]), strict=True))


def _cleaned(texts: Iterable[tuple[int, str]]) -> list[tuple[int, str]]:
    """As a terminal would show them."""
    return [(number, without_escapes(text.rstrip("\r").rpartition("\r")[2])) for number, text in texts]


def _rows(texts: Iterable[tuple[int, str]], cells: Mapping[int, int]) -> list[Row]:
    stripped = ((number, text.rstrip()) for number, text in texts if text.strip())
    return [
        Row(number, text if len(text) <= _LONGEST_ROW else f"{text[:_LONGEST_ROW]} …", cells.get(number, 0))
        for number, text in stripped
    ]
