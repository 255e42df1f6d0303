"""All that the job of `ftlog run` prints, as one binary stream for the analysis."""

import math
import os
import time
from collections.abc import Iterator

import click

from ftlog.job.channels import STDERR, STDOUT, Channels
from ftlog.job.relay import Relay
from ftlog.report.stderr import show_on_stderr

_POLL_SECONDS = 0.05
# The job's last output may still be on its way through a child, such as a `tee`. A pipe shows its end; a file does not.
_PIPE_SECONDS, _FILE_SECONDS = 1, 0.5


class JobOutput:
    name = "<output>"

    def __init__(self, channels: Channels, has_sidecar: bool) -> None:
        self._files = channels.files
        self._is_mixed = len(channels.routes) + len(self._files) > 1
        self._is_stdout_relayed = STDOUT in channels.routes.values()
        self._files_end_at = math.inf
        self.relay = Relay(self.name, channels.routes, has_sidecar=has_sidecar, by_lines=self._is_mixed)
        self._pieces = filter(None, self._in_order())

    def read(self, _size: int = -1) -> bytes:
        return next(self._pieces, b"")

    def progress(self) -> tuple[float, ...]:
        """A value that changes when the job prints, and while a slow reader holds it up."""
        last = self.relay.last_output
        return (min(last, time.monotonic()), *(file.printed() for file in self._files))

    def job_has_ended(self) -> None:
        self.relay.hand_over_in(_PIPE_SECONDS)
        self._files_end_at = time.monotonic() + _FILE_SECONDS

    def say(self, text: str) -> None:
        """On standard error, while the job runs."""
        if file := next((each for each in self._files if os.path.sameopenfile(each.stream, STDERR)), None):
            file.add_own(f"{click.unstyle(text)}\n".encode(errors="replace"))
        else:
            show_on_stderr(text)

    def loss(self) -> str:
        """Why some of the output was not stored, if so."""
        if self.relay.write_error:
            return self.relay.write_error
        return "its file has no room to grow" if any(file.is_cut_short() for file in self._files) else ""

    def _in_order(self) -> Iterator[bytes]:
        """Standard error is looked at first and given last, so that no traceback comes before the steps that led to it."""
        while self._files:
            is_late = time.monotonic() > self._files_end_at
            relayed = self.relay.poll(_POLL_SECONDS)
            is_last = is_late and relayed is None
            sizes = {file: file.size() for file in reversed(self._files)}
            yield (relayed or b"") if self._is_stdout_relayed else b""
            for file in self._files:
                yield from file.read_to(sizes[file], self._is_mixed)
            yield b"" if self._is_stdout_relayed else (relayed or b"")
            if is_last:
                yield b"\n".join(filter(None, (b"".join(file.read_to(sizes[file], False)) for file in self._files)))
                return
            if relayed is None:
                time.sleep(_POLL_SECONDS)
        yield from iter(self.relay.read, b"")
