"""Counts memory as torch's CUDA allocator counts what is allocated, and keeps the trace that `allocator` replays."""

import weakref
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch

from ftlog_probe.device.meta.allocator import STREAMS, rounded

# Freed, but still in use on another stream. A full GPU waits for it.
IN_TRANSIT = "in transit"
COLLECTED = "collected predictions"
_OF_A_BATCH = ("activations", "logits")


class Ledger:
    def __init__(self) -> None:
        self.live = self.peak = 0
        self.needed = 0  # the most that was ever live and not in transit
        self.crest = 0  # a peak that any caller may restart
        self.by_use: Counter[str] = Counter()
        self.most: Counter[str] = Counter()
        self.at_peak: dict[str, int] = {}
        self.use_of: Callable[[Any], str] = lambda _: "activations"
        self.power_of: Callable[[Any], int] = lambda _: 0
        self.on_request: Callable[[int, str], None] = lambda *_: None
        self.trace: list[int] = []
        self._blocks: dict[int, tuple[int, str, int]] = {}  # size, use, and number in the trace
        self._count = 0
        self._use: str | None = None
        self._stream = 0
        self._on_host: set[int] = set()  # storages that stand for some in the host's RAM
        self._is_on_host = False

    def add(self, tensor: Any, operation: str, use: str | None = None) -> None:
        """Count a tensor's storage until it is freed. A view of a known one costs nothing."""
        storage = tensor.untyped_storage()
        if self._is_on_host and storage._cdata not in self._blocks:
            self.put_on_host(tensor)
        elif storage._cdata not in self._blocks:
            size, use = rounded(storage.nbytes()), use or self._use or self.use_of(tensor)
            self.on_request(size, operation)
            self._blocks[storage._cdata] = (
                size,
                use,
                self.keep(size, use, self.power_of(tensor) if use in _OF_A_BATCH else 0),
            )
            weakref.finalize(storage, self._free, storage._cdata)

    def has(self, tensor: Any) -> bool:
        return tensor.untyped_storage()._cdata in self._blocks

    def keep(self, size: int, use: str, power: int = 0) -> int:
        """An allocation with no tensor. Returns its number in the trace."""
        self.reserve(size, use)
        if size:
            self._count += 1
            self.trace.append(rounded(size) + self._stream + STREAMS * power)
        return self._count

    def attach(self, tensor: Any, size: int, use: str) -> Any:
        """The tensor stands for this much more, for as long as it lives."""
        self.reserve(size, use)
        weakref.finalize(tensor.untyped_storage(), self.reserve, -size, use)
        return tensor

    def touch(self, size: int, use: str = "activations") -> None:
        """Takes this much for a moment."""
        self.reserve(size, use)
        self.reserve(-size, use)

    def exempt(self, tensor: Any) -> None:
        """From now on the tensor costs nothing: it stands for one that lies elsewhere."""
        storage = tensor.untyped_storage()
        if storage._cdata in self._blocks:
            self._free(storage._cdata)
        else:
            weakref.finalize(storage, self._free, storage._cdata)
        self._blocks[storage._cdata] = 0, "weights", 0

    def put_on_host(self, tensor: Any) -> None:
        """It costs nothing until it is brought back. One that is exempt stays so."""
        key = tensor.untyped_storage()._cdata
        if key not in self._blocks or self._blocks[key][0]:
            self.exempt(tensor)
            self._on_host.add(key)

    @property
    def has_any_on_host(self) -> bool:
        return bool(self._on_host)

    def is_on_host(self, tensor: Any) -> bool:
        return tensor.untyped_storage()._cdata in self._on_host

    def bring_back(self, weight: Any) -> None:
        if self.is_on_host(weight):
            storage = weight.untyped_storage()
            self._on_host.remove(storage._cdata)
            self._blocks[storage._cdata] = (size := rounded(storage.nbytes())), "weights", self.keep(size, "weights")

    @contextmanager
    def on_host(self, is_so: bool = True) -> Iterator[None]:
        """What is allocated within lies in the host's RAM."""
        earlier, self._is_on_host = self._is_on_host, self._is_on_host or is_so
        try:
            yield
        finally:
            self._is_on_host = earlier

    @contextmanager
    def booking(self, use: str, stream: int = 0) -> Iterator[None]:
        """What is allocated within has this use, and comes from this stream's pool."""
        earlier, self._use, self._stream = (self._use, self._stream), use, stream
        try:
            yield
        finally:
            self._use, self._stream = earlier

    def buffer(self, count: int, dtype: Any, use: str, stream: int = 0) -> Any:
        with self.booking(use, stream):
            return self.scratch((count,), dtype, f"a buffer for {use}")

    def scratch(self, shape: Any, dtype: Any, operation: str) -> Any:
        tensor = torch.empty(shape, dtype=dtype, device="meta")
        self.add(tensor, operation)
        return tensor

    def reserve(self, size: int, use: str) -> None:
        """Changes the count alone, and leaves no trace."""
        self.live += size
        self.by_use[use] += size
        if size < 0:
            return
        self.most[use] = max(self.most[use], self.by_use[use])
        self.needed = max(self.needed, self.live - self.by_use.get(IN_TRANSIT, 0))
        self.crest = max(self.crest, self.live)
        if self.live > self.peak:
            self.peak, self.at_peak = self.live, dict(self.by_use)

    def relabel(self, tensor: Any, use: str) -> None:
        key = tensor.untyped_storage()._cdata
        if key in self._blocks:
            size, old, number = self._blocks[key]
            self._blocks[key] = size, use, number
            self.by_use.update({old: -size})
            self.by_use.update({use: size})

    def restart_peak(self) -> None:
        self.peak, self.at_peak = self.live, dict(self.by_use)

    def _free(self, key: int) -> None:
        size, use, number = self._blocks.pop(key)
        self._on_host.discard(key)
        self.reserve(-size, use)
        if size:
            self.trace.append(-number)
