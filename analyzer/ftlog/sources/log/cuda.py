"""CUDA's own reports: kernel asserts and the allocator's figures."""

import re

from ftlog.base.patterns import lazy
from ftlog.base.sizes import SIZE, Size, parse_size
from ftlog.sources.log.events import KernelAssert, Line, OutOfMemory

_ASSERT = lazy(r"Assertion [`'\"]?(?P<condition>.{1,300}?)[`'\"]? failed")
_ASSERT_PLACE = lazy(r"(?P<file>\w{1,80}\.(?:cuh?|hip|h|py)):\d+: (?:(?!block)(?P<kernel>[^\[]{1,200}?): )?")
_FIGURES = {
    "requested": rf"(?:tried to allocate|requested +:|invalid buffer size:) ({SIZE})",
    "capacity": rf"total capaci?ty of ({SIZE})|({SIZE}) total capacity|(?:max allowed|device limit +): ({SIZE})",
    "free": rf"free \(according to CUDA\): ({SIZE})|({SIZE}) (?:is )?free(?! \(acc)",
    "allocated": rf"({SIZE}) (?:is allocated by PyTorch|already allocated)|(?:MPS|currently) allocated *: ({SIZE})",
    "unallocated": rf"({SIZE}) (?:is reserved by PyTorch but unallocated|cached)",
    "reserved": rf"({SIZE}) reserved in total",
    "own": rf"this process has ({SIZE})",
}
_PROCESS = rf"Process \d+ has ({SIZE})"
# Under WSL the driver cannot report a process's share, and torch prints 2^64 bytes.
_IMPOSSIBLE_BYTES = 1 << 60


def parse_kernel_assert(line: Line) -> KernelAssert | None:
    if "thread: [" not in line.text or not (found := _ASSERT.search(line.text)):
        return None
    place = _ASSERT_PLACE.search(line.text)
    return KernelAssert(place["file"] if place else "", (place and place["kernel"]) or "", found["condition"], line)


def parse_out_of_memory(text: str, line: Line) -> OutOfMemory | None:
    printed = {name: _first(pattern, text) for name, pattern in _FIGURES.items()}
    if not printed["requested"] and not printed["capacity"]:
        return None
    sizes = {name: _possible(figure) for name, figure in printed.items()}
    processes = re.findall(_PROCESS, text)
    unallocated, reserved, allocated = sizes["unallocated"], sizes["reserved"], sizes["allocated"]
    if reserved and allocated:
        unallocated = Size(max(reserved.bytes - allocated.bytes, 0), reserved.slack + allocated.slack)
    return OutOfMemory(
        line,
        requested=sizes["requested"],
        capacity=sizes["capacity"],
        free=sizes["free"],
        allocated=allocated,
        reserved_unallocated=unallocated,
        own_process=sizes["own"],
        processes=tuple(filter(None, map(_possible, processes))),
        impossible_figure=next((size for size in (printed["own"], *processes) if size and not _possible(size)), ""),
    )


def _first(pattern: str, text: str) -> str:
    found = re.search(pattern, text, re.IGNORECASE)
    return next(filter(None, found.groups())) if found else ""


def _possible(figure: str) -> Size | None:
    size = parse_size(figure)
    return size if size and size.bytes < _IMPOSSIBLE_BYTES else None
