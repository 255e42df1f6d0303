"""How the size of a loader's batches changes. The run at full size takes it from here, and need not sweep again."""

from collections.abc import Mapping
from itertools import accumulate
from typing import Any

from ftlog_probe.core import events
from ftlog_probe.core.columns import columns_of

_KEPT = 12  # of the batches that are larger than all before them, and as many of the others


def elements(batch: Any) -> int:
    return sum(tensor.numel() for _, tensor in columns_of(batch)) + characters(batch)


def characters(value: Any) -> int:
    """Of texts that the loop itself tokenizes, and pads to the longest."""
    if isinstance(value, str):
        return len(value)
    if isinstance(value, Mapping):
        return sum(map(characters, value.values()))
    if not isinstance(value, list | tuple) or not value or isinstance(value[0], int | float):
        return 0
    sizes = [*map(characters, value)]
    return len(sizes) * max(sizes) if isinstance(value[0], str | Mapping) else sum(sizes)


def name_of(dataset: Any) -> str:
    """As far as another process can tell it from the job's other sets."""
    try:
        return f"{type(dataset).__name__} of {len(dataset)}"
    except (TypeError, NotImplementedError):
        return type(dataset).__name__


class Spread:
    def __init__(self) -> None:
        self._sizes: list[int] = []
        self._rows: dict[int, list[Any]] = {}  # of one batch of each size
        self._last: list[Any] = []
        self._full, self._is_shuffled = 0, False

    def add(self, size: int, rows: list[Any]) -> None:
        """`rows` are the batch's indices, where the loader has them."""
        self._sizes.append(size)
        rows = rows if all(type(row) is int for row in rows) else []
        self._rows.setdefault(size, rows)
        self._last, self._full = rows, max(self._full, len(rows))
        self._is_shuffled = self._is_shuffled or rows != sorted(rows)

    def event(self, dataset: Any, is_whole: bool) -> events.Batched:
        sizes = self._sizes or [0]
        largest, mean = max(sizes), sum(sizes) / len(sizes)
        usual = min(size for size in sizes if size >= mean)
        rows = self._rows.get(largest, [])
        # In another epoch, the rows of a short last batch are in a full one.
        if self._is_shuffled and self._last and sizes[-1] * self._full > largest * len(self._last):
            largest, rows = sizes[-1], self._last
        return events.Batched(
            name_of(dataset), len(self._sizes), is_whole, largest, rows, self._rows.get(usual, []), self._full,
            self._is_shuffled, _shares(sizes),
        )  # fmt: skip


def _shares(sizes: list[int]) -> list[float]:
    """Some of the sizes in their order, against the largest. Each new record makes the allocator reserve more."""
    largest = max(sizes)
    if min(sizes[:-1], default=largest) == largest:
        return []
    before = accumulate(sizes, max, initial=0)
    records = [place for place, (size, most) in enumerate(zip(sizes, before, strict=False)) if size > most]
    places = {*records[:: -(len(records) // _KEPT + 1)], *range(0, len(sizes), len(sizes) // _KEPT + 1)}
    return [sizes[place] / largest for place in sorted(places)]
