"""What torch's caching allocator reserves for a run's allocations. It needs no torch, so any process can replay them.

A trace is a list of integers, to stay small as JSON. A positive one allocates: it is a size, which is a multiple of
`BLOCK`, plus the number of a stream, plus `STREAMS` times the power of the batch's length with which it grows. `-n` frees
the nth allocation, and `EMPTY_CACHE` stands for that call.
"""

import os
from bisect import bisect_left, insort
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

BLOCK, STREAMS, EMPTY_CACHE = 512, 4, 0
_MIB = 1 << 20
# The sizes of c10/cuda/CUDACachingAllocator.cpp.
_SMALL, _SMALL_SEGMENT, _MEDIUM, _MEDIUM_SEGMENT = _MIB, 2 * _MIB, 10 * _MIB, 20 * _MIB
# Addresses lie in a range of their own for each segment, so blocks that touch are of one segment.
_SPAN = 1 << 48


def has_expandable_segments() -> bool:
    options = os.environ.get("PYTORCH_CUDA_ALLOC_CONF") or os.environ.get("PYTORCH_ALLOC_CONF", "")
    return "expandable_segments:True" in options.replace(" ", "")


def segment_for(size: int) -> int:
    """What the allocator asks the driver for, and so what "Tried to allocate" shows."""
    return _SMALL_SEGMENT if size <= _SMALL else _MEDIUM_SEGMENT if size < _MEDIUM else rounded(size, 2 * _MIB)


def rounded(size: int, unit: int = BLOCK) -> int:
    return -(-size // unit) * unit


@dataclass(frozen=True)
class Replay:
    """`reserved` is the most that was held. If a request `failed`, the replay ended there."""

    reserved: int
    failed: bool = False


def replay(trace: Sequence[int], expandable: bool = False, capacity: float | None = None) -> Replay:
    """At its `capacity` the allocator gives back the segments that are wholly free, and tries again.

    Expandable segments give back every free page, so they are taken never to fail where the tensors fit.
    """
    pools: defaultdict[tuple[int, bool], _Pool] = defaultdict(_Pool)
    blocks: list[tuple[_Pool, int, int]] = []
    held = most = 0
    for index, event in enumerate(trace, 1):
        if event < 0:
            pool, address, size = blocks[-event - 1]
            pool.put(address, size)
        elif event == EMPTY_CACHE:
            held -= sum(pool.release() for pool in pools.values())
        else:
            size = event - event % BLOCK
            pool = pools[event % STREAMS, size <= _SMALL]  # a stream never reuses another's blocks
            if not pool.has(size):
                if capacity and not expandable and held + segment_for(size) > capacity:
                    held -= sum(each.release() for each in pools.values())
                    if held + segment_for(size) > capacity:
                        return Replay(most, failed=True)
                held += pool.expand(size, index * _SPAN) if expandable else pool.add(segment_for(size), index * _SPAN)
                most = max(most, held)
            blocks.append((pool, *pool.take(size, expandable)))
    return Replay(int(min(most, capacity or most)))


class _Pool:
    def __init__(self) -> None:
        self._segments: dict[int, int] = {}
        self._free: list[tuple[int, int]] = []  # size and address, in order
        self._size_at: dict[int, int] = {}
        self._start_of: dict[int, int] = {}  # by a free block's end
        self._end = 0  # of the expandable segment

    def has(self, size: int) -> bool:
        return bool(self._free) and self._free[-1][0] >= size

    def add(self, size: int, address: int) -> int:
        self._segments[address] = size
        self.put(address, size)
        return size

    def expand(self, size: int, address: int) -> int:
        """Maps pages onto the end of the one segment, which starts at `address` if it is new."""
        start, mapped = next(iter(self._segments.items()), (address, 0))
        end = start + mapped
        lacking = size - (end - self._start_of.get(end, end))
        growth = rounded(lacking, _SMALL_SEGMENT if size <= _SMALL else _MEDIUM_SEGMENT)
        self._segments[start], self._end = mapped + growth, end + growth
        self.put(end, growth)
        return growth

    def take(self, size: int, expandable: bool) -> tuple[int, int]:
        """The smallest free block that will do. The end of an expandable segment comes last, since it can grow."""
        index = bisect_left(self._free, (size, 0))
        if sum(self._free[index]) == self._end and index + 1 < len(self._free):
            index += 1
        whole, address = self._free[index]
        self._remove(address)
        if whole - size <= (0 if expandable or size <= _SMALL else _SMALL):
            return address, whole
        self.put(address + size, whole - size)
        return address, size

    def put(self, address: int, size: int) -> None:
        if address + size in self._size_at:
            size += self._remove(address + size)
        if address in self._start_of:
            address = self._start_of[address]
            size += self._remove(address)
        insort(self._free, (size, address))
        self._size_at[address], self._start_of[address + size] = size, address

    def release(self) -> int:
        unused = [address for address, size in self._segments.items() if self._size_at.get(address) == size]
        for address in unused:
            self._remove(address)
        return sum(self._segments.pop(address) for address in unused)

    def _remove(self, address: int) -> int:
        size = self._size_at.pop(address)
        del self._start_of[address + size], self._free[bisect_left(self._free, (size, address))]
        return size
