"""Passes a running job's output on at once, and hands a copy to the analysis.

The copying happens in threads of its own, so no failure of the analysis can stop it.
"""

import errno
import os
import select
import threading
import time
from collections import deque
from collections.abc import Iterator, Mapping

from ftlog.job.sidecar import READ_BYTES, read_some, write_all

_LARGEST_PIPE_BYTES = 1 << 20
_MOST_WAITING_BYTES = 4 << 20
# How long the job is held up for an analysis that has stopped reading.
_PATIENCE_SECONDS = 5
_POLL_SECONDS = 0.1
_NOT_STORED = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS, errno.ESTALE)  # Windows has these names too


class Relay:
    """A binary stream of all that the sources give. Each source is a file descriptor, with the one that it is copied to.

    With `has_sidecar`, the sidecar holds the sources too, and copies on after `hand_over_in`.
    With `by_lines`, only whole lines are given, so that two streams never meet in the middle of one.
    """

    def __init__(
        self,
        name: str,
        routes: Mapping[int, int | None],
        ends_with_reader: bool = False,
        has_sidecar: bool = False,
        by_lines: bool = False,
    ) -> None:
        self.name = name
        self.notes: list[str] = []
        self.lost_reader = False
        self.write_error = ""
        self.ends_with_reader = ends_with_reader
        self._has_sidecar = has_sidecar
        self._hand_over_at = float("inf")
        self._unclosed = set(routes)
        self._chunks: deque[bytes] = deque()
        self._waiting = 0
        self._changed = threading.Condition()
        self._open = len(routes)
        self._is_wanted = True
        self._last_data = time.monotonic()
        self._quiet_limit: float | None = None
        self._deadline = float("inf")
        for source, target in routes.items():
            threading.Thread(target=self._pump, args=(source, target, by_lines), daemon=True).start()

    @property
    def has_closed(self) -> bool:
        """Whether nobody is left to write to any source."""
        return not self._unclosed

    @property
    def last_output(self) -> float:
        """When the sources last gave something, by `time.monotonic`. Infinite while a slow reader holds it up."""
        return self._last_data

    def hand_over_in(self, seconds: float) -> None:
        """All that has been written by then is still read and passed on, however slow the reader."""
        self._hand_over_at = time.monotonic() + seconds

    def end_when_quiet(self, seconds: float, at_most: float) -> None:
        """Stop waiting for the sources to close. Safe to call from a signal handler."""
        self._last_data, self._quiet_limit = time.monotonic(), seconds
        self._deadline = min(self._deadline, self._last_data + at_most)

    def read(self, _size: int = -1) -> bytes:
        while (data := self.poll(_POLL_SECONDS)) == b"":
            pass
        return data or b""

    def poll(self, seconds: float) -> bytes | None:
        """What has come within that time, or None at the end."""
        with self._changed:
            self._changed.wait_for(lambda: self._chunks or self._has_ended(), seconds)
            if not self._chunks and self._has_ended():
                return None
            if time.monotonic() > self._deadline:
                self._is_wanted = False
            count = min(len(self._chunks), 16)
            data = b"".join(self._chunks.popleft() for _ in range(count))
            self._waiting -= len(data)
            self._changed.notify_all()
            return data

    def finish(self) -> None:
        """Wait until all has been passed on, without keeping any more of it."""
        with self._changed:
            self._is_wanted = False
            self._chunks.clear()
            self._changed.notify_all()
            while not self._has_ended():
                self._changed.wait(_POLL_SECONDS)

    def _has_ended(self) -> bool:
        now = time.monotonic()
        is_quiet = self._quiet_limit is not None and now - self._last_data > self._quiet_limit
        return not self._open or is_quiet or now > self._deadline

    def _pump(self, source: int, target: int | None, by_lines: bool) -> None:
        partial = b""
        for data in self._pieces(source):
            self._last_data = float("inf")  # a slow reader is no silence
            if target is not None and not self._passed_on(target, data):
                break
            self._last_data = time.monotonic()
            if by_lines:
                data = partial + data
                cut = max(data.rfind(b"\n"), data.rfind(b"\r")) + 1 if len(data) < 2 * READ_BYTES else len(data)
                data, partial = data[:cut], data[cut:]
            self._keep(data, may_drop=target is not None)
        self._keep(partial and partial + b"\n", may_drop=True)
        with self._changed:
            self._open -= 1
            self._changed.notify_all()

    def _pieces(self, source: int) -> Iterator[bytes]:
        late_bytes = 0
        while late_bytes < _LARGEST_PIPE_BYTES:
            is_late = self._has_sidecar and time.monotonic() > self._hand_over_at
            if self._has_sidecar and not select.select([source], [], [], 0 if is_late else _POLL_SECONDS)[0]:
                if is_late:
                    return
            elif data := read_some(source):
                if is_late:
                    late_bytes += len(data)
                yield data
            else:
                self._unclosed.remove(source)
                return

    def _passed_on(self, target: int, data: bytes) -> bool:
        """False if there is no reason left to go on."""
        try:
            write_all(target, data)
        except OSError as error:  # a full disk is no reason to kill the job
            if error.errno in _NOT_STORED:
                self.write_error = os.strerror(error.errno)
            if isinstance(error, BrokenPipeError) and not self.lost_reader:
                self.lost_reader = True
                time.sleep(3 * _POLL_SECONDS)  # if a signal ended the reader, our handler must run first
        return not (self.lost_reader and self.ends_with_reader)

    def _keep(self, data: bytes, may_drop: bool) -> None:
        with self._changed:
            has_room = self._changed.wait_for(
                lambda: self._waiting < _MOST_WAITING_BYTES or not self._is_wanted,
                _PATIENCE_SECONDS if may_drop else None,
            )
            if not has_room:
                self._is_wanted = False
                self.notes.append("The analysis fell behind, so the rest of the output was passed on unread.")
            if data and self._is_wanted:
                self._chunks.append(data)
                self._waiting += len(data)
                self._changed.notify_all()
