"""A file that the job prints into itself, read back as it grows."""

import os
import shutil
import threading
from collections.abc import Iterator
from contextlib import suppress

from ftlog.job.sidecar import READ_BYTES, write_all

_BLOCK_BYTES = 512


class FollowedFile:
    """Raises OSError where the file behind `stream` cannot be opened for reading, as anywhere but on Linux."""

    def __init__(self, stream: int) -> None:
        self.stream, self._path = stream, f"/proc/self/fd/{stream}"
        self._file = os.open(self._path, os.O_RDONLY)
        self._lock = threading.Lock()
        self._start = self._position = self.size()
        self._own: list[range] = []
        self._was_emptied = False

    def size(self) -> int:
        with self._lock:
            return self._size()

    def printed(self) -> int:
        """A count that changes when the job prints."""
        with self._lock:
            return self._size() - sum(map(len, self._own))

    def add_own(self, data: bytes) -> None:
        """Writes a message of ftlog's, which must not be read back as the job's."""
        with self._lock, suppress(OSError):
            before = self._size()
            write_all(self.stream, data)
            if (place := self._read(before, self._size()).find(data)) >= 0:
                self._own.append(range(before + place, before + place + len(data)))

    def read_to(self, end: int, by_lines: bool) -> Iterator[bytes]:
        """With `by_lines`, a line that is not ended yet waits for a later call."""
        if end < self._position:  # by the job, or by logrotate
            self._position, self._own, self._was_emptied = 0, [], True
        for own in [each for each in self._own if self._position <= each.start < end]:
            yield from self._pieces(own.start, by_lines=False)
            self._position = own.stop
        yield from self._pieces(end, by_lines)

    def is_cut_short(self) -> bool:
        """Whether what the job printed stops where the disk or the size limit was full."""
        return self.size() > self._start and self.is_full()

    def is_full(self) -> bool:
        import resource

        size = self.size()
        with suppress(OSError):
            disk = shutil.disk_usage(self._path)
            if disk.total and not disk.free and size % _BLOCK_BYTES == 0:
                return True
        return size == resource.getrlimit(resource.RLIMIT_FSIZE)[0]

    def _pieces(self, end: int, by_lines: bool) -> Iterator[bytes]:
        while data := self._read(self._position, min(end, self._position + READ_BYTES)):
            whole = max(data.rfind(b"\n"), data.rfind(b"\r")) + 1 if by_lines else len(data)
            if not whole and len(data) < READ_BYTES:
                return
            data = data[:whole] or data
            self._position += len(data)
            yield data.lstrip(b"\0") if self._was_emptied else data  # the job may write on at its old offset

    def _read(self, start: int, end: int) -> bytes:
        with suppress(OSError):
            return os.pread(self._file, max(end - start, 0), start)
        return b""

    def _size(self) -> int:
        with suppress(OSError):
            return os.fstat(self._file).st_size
        return 0
