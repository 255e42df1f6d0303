"""Writes each batch to a file as the loader hands it over, in place of the oldest one.

A device-side assert leaves the GPU unreadable, and often ends in an abort, so nothing can wait for the crash.
The files are safetensors, written by hand since the job need not have that library.
"""

import ctypes
import json
import os
import sys
from typing import Any, NamedTuple

from ftlog_probe.core import journal
from ftlog_probe.core.columns import columns_of

_DTYPES = {
    "torch.int64": "I64", "torch.int32": "I32", "torch.int16": "I16", "torch.int8": "I8", "torch.uint8": "U8",
    "torch.bool": "BOOL", "torch.float64": "F64", "torch.float32": "F32", "torch.float16": "F16", "torch.bfloat16": "BF16",
}  # fmt: skip
# Of a larger tensor only the shape is kept. Pictures and sound would cost time, and hold no index.
_MOST_INDEX_BYTES, _MOST_OTHER_BYTES = 4 << 20, 64 << 10
_MOST_BYTES = 256 << 20
_MOST_OF_FREE = 0.1  # the job needs the disk more than the recording does
_MOST_COLUMNS = 32
_LEAST_KEPT = 16
_Window = ctypes.c_char * _MOST_INDEX_BYTES  # laid over a tensor, so that it is written without a copy

_sizes: dict[str, int] = {}
_room, _count, _slot, _bytes = _LEAST_KEPT, 0, 0, 0


def make_room(accumulation: int) -> None:
    """The Trainer takes all of a step's batches ahead, and a GPU may report a fault a step late."""
    global _room
    _room = max(_LEAST_KEPT, 2 * accumulation + 4)


class Source(NamedTuple):
    """A loader in this process. `stem` starts the paths of the files."""

    loader: int
    pid: int
    rank: int
    stem: str

    @classmethod
    def of(cls, loader: int) -> "Source":
        return cls(loader, os.getpid(), journal.rank(), journal.path_of(journal.process_name()))

    def path(self, slot: int) -> str:
        return f"{self.stem}-{slot}{journal.BATCH}"


def keep(batch: Any, source: Source, rows: list[int]) -> dict[str, Any]:
    """Returns the tensors that were kept, by their columns."""
    global _count, _slot, _bytes
    _count += 1
    header: dict[str, Any] = {}
    kept, shapes, parts, size = {}, {}, [], 0
    for _, (name, tensor) in zip(range(_MOST_COLUMNS), columns_of(batch), strict=False):
        if name in kept or (data := bytes_of(tensor)) is None:
            shapes[name] = list(tensor.shape)
            continue
        offsets = [size, size + len(data)]
        header[name] = {"dtype": _DTYPES[str(tensor.dtype)], "shape": list(tensor.shape), "data_offsets": offsets}
        kept[name], size = tensor, offsets[1]
        parts.append(data)
    if not kept:
        return {}
    about = {"pid": source.pid, "rank": source.rank, "number": _count, "loader": source.loader, "rows": rows}
    header["__metadata__"] = {journal.ABOUT: json.dumps(about | {"left_out": shapes})}
    if _slot >= _room or _bytes > _MOST_BYTES:
        _slot = _bytes = 0
    text = json.dumps(header).encode()
    if not _has_room(source.path(_slot + 1), 8 + len(text) + size):
        _slot = _bytes = 0
        if not _has_room(source.path(1), 8 + len(text) + size):
            raise OSError("too little free disk space for batches")
    _slot, _bytes = _slot + 1, _bytes + size
    _overwrite(source.path(_slot), text, parts)
    return kept


def _has_room(path: str, size: int) -> bool:
    growth = size - _sizes.get(path, 0)
    if growth <= 0 or not hasattr(os, "statvfs"):
        return True
    disk = os.statvfs(os.path.dirname(path))
    return not disk.f_blocks or sum(_sizes.values()) + growth <= _MOST_OF_FREE * disk.f_bavail * disk.f_frsize


def _overwrite(path: str, header: bytes, parts: list[memoryview]) -> None:
    """A new or a shortened file costs several times as much, so spaces after the header keep the size that it had."""
    file = os.open(
        path, os.O_WRONLY | os.O_CREAT | getattr(os, "O_BINARY", 0) | (0 if path in _sizes else os.O_TRUNC), 0o600
    )
    try:
        header = header.ljust(_sizes.get(path, 0) - 8 - sum(map(len, parts)))
        pieces = [memoryview(bytes(8) + header), *parts]
        _sizes[path] = sum(map(len, pieces))
        written = os.writev(file, pieces) if hasattr(os, "writev") else os.write(file, b"".join(pieces))
        # The header's length goes in last, so a file that a kill or a full disk cuts short is never taken for a batch.
        if written == _sizes[path]:
            os.lseek(file, 0, os.SEEK_SET)
            os.write(file, len(header).to_bytes(8, "little"))
    finally:
        os.close(file)


def bytes_of(tensor: Any) -> memoryview | None:
    """Good while the tensor lives. None for one that is too large, or that is not a plain tensor on the CPU."""
    torch = sys.modules["torch"]
    is_plain = type(tensor) is torch.Tensor and tensor.layout is torch.strided and not tensor.is_nested
    if not (is_plain and tensor.is_cpu and str(tensor.dtype) in _DTYPES):
        return None
    size = tensor.numel() * tensor.element_size()
    if size > (_MOST_INDEX_BYTES if tensor.dtype in (torch.int64, torch.int32) else _MOST_OTHER_BYTES):
        return None
    whole = tensor if tensor.is_contiguous() else tensor.detach().contiguous()
    view = memoryview(_Window.from_address(whole.data_ptr())).cast("B")[:size] if size else memoryview(b"")
    return view if whole is tensor else memoryview(bytes(view))
