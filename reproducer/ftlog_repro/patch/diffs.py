"""Unified diffs."""

import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from difflib import SequenceMatcher
from typing import Any

from ftlog_repro.patch.edits import Edit, applied


class _Matcher(SequenceMatcher[str]):
    """Compares only the lines that were edited. A notebook's outputs would take difflib minutes."""

    def __init__(self, old: str, edits: Sequence[Edit]) -> None:
        super().__init__()
        self.old, self.new = _lines(old), _lines(applied(old, edits))
        self._opcodes: list[Any] = []
        old_at = new_at = 0
        for first, last, growth in _stretches(old, edits):
            new_first, last = new_at + first - old_at, min(last, len(self.old))
            new_last = len(self.new) if last == len(self.old) else new_first + last - first + growth
            self._add("equal", old_at, first, new_at, new_first)
            inner = SequenceMatcher(None, self.old[first:last], self.new[new_first:new_last])
            for tag, a, b, c, d in inner.get_opcodes():
                self._add(tag, first + a, first + b, new_first + c, new_first + d)
            old_at, new_at = last, new_last
        self._add("equal", old_at, len(self.old), new_at, len(self.new))

    def _add(self, tag: str, a: int, b: int, c: int, d: int) -> None:
        if self._opcodes and tag == self._opcodes[-1][0]:
            _, a, _, c, _ = self._opcodes.pop()
        if a < b or c < d:
            self._opcodes.append((tag, a, b, c, d))

    def get_opcodes(self) -> list[Any]:
        return self._opcodes


def hunks(old: str, edits: Sequence[Edit], heading: Callable[[int], str] | None = None) -> Iterator[str]:
    """`heading` names a hunk by its first changed line in the old text, in place of the numbers that patch needs."""
    matcher = _Matcher(old, edits)
    for group in matcher.get_grouped_opcodes():
        (_, start, _, new_start, _), (_, _, end, _, new_end) = group[0], group[-1]
        changed = next(line for tag, line, *_ in group if tag != "equal") + 1
        yield f"@@ {heading(changed) if heading else f'-{_range(start, end)} +{_range(new_start, new_end)}'} @@\n"
        for tag, a, b, c, d in group:
            yield from _marked(" " if tag == "equal" else "-", matcher.old[a:b])
            yield from _marked("+", matcher.new[c:d] if tag != "equal" else [])


def _stretches(old: str, edits: Sequence[Edit]) -> list[tuple[int, int, int]]:
    """The lines that edits touch, and by how many they grow."""
    stretches: list[tuple[int, int, int]] = []
    for start, end, new in edits:
        first, growth = old.count("\n", 0, start), new.count("\n") - old.count("\n", start, end)
        last = first + old.count("\n", start, end) + 1
        if stretches and first < stretches[-1][1]:
            first, _, earlier = stretches.pop()
            growth += earlier
        stretches.append((first, last, growth))
    return stretches


def _lines(text: str) -> list[str]:
    """Unlike str.splitlines, this ends a line only where patch does."""
    return io.StringIO(text).readlines()


def _range(start: int, end: int) -> str:
    return str(start + 1) if end - start == 1 else f"{start + (end > start)},{end - start}"


def _marked(sign: str, lines: Iterable[str]) -> Iterator[str]:
    return (sign + (line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n") for line in lines)
