"""The logs that a command reads: files with a progress bar, and standard input. Ctrl-C ends either early.

A job that is piped into --tee is the exception: it would die on its next print, so no signal ends that.
"""

import os
import signal
import stat
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

import click

from ftlog.base.files import open_input
from ftlog.base.interrupts import handling
from ftlog.job.relay import Relay
from ftlog.job.sidecar import FATAL_SIGNALS

_LONG_FILE_BYTES = 256 << 20
# Ctrl-C reaches the job too, and its last output is worth a short wait.
_QUIET_SECONDS, _MOST_SECONDS = 1, 10
INTERRUPTED = "Interrupted: this is the diagnosis of what had been read so far."


class _File:
    """Opened when its turn comes, since a run can have more ranks than a process may have open files."""

    def __init__(self, name: str, turn: ExitStack, streams: "Streams") -> None:
        self.name, self._turn, self._streams = name, turn, streams
        self._is_begun = False
        self._advance: Callable[[int], None] = lambda _: None

    @cached_property
    def _file(self) -> BinaryIO:
        self._turn.close()
        file = self._turn.enter_context(open_input(Path(self.name), "log"))
        size = Path(self.name).stat().st_size
        if size >= _LONG_FILE_BYTES and sys.stderr.isatty():
            label = f"Reading {self.name}"
            bar = click.progressbar(length=size, label=label, file=sys.stderr, update_min_steps=size // 100)
            self._advance = self._turn.enter_context(bar).update
        return file

    def read(self, size: int = -1) -> bytes:
        data = b"" if self._streams.interrupted and self._is_begun else self._file.read(size)
        self._is_begun = True
        self._advance(len(data))
        return data

    def seekable(self) -> bool:
        return self._file.seekable()

    def seek(self, offset: int, whence: int = 0) -> int:
        return self._file.seek(offset, whence)

    def tell(self) -> int:
        return self._file.tell()


class Streams:
    def __init__(self, stack: ExitStack, tee: bool = False) -> None:
        self.interrupted = self._reads_on = False
        self.relay: Relay | None = None
        self._turn = stack.enter_context(ExitStack())
        if tee and not stat.S_ISREG(os.fstat(sys.stdin.fileno()).st_mode):
            stack.enter_context(handling(self._read_on, *FATAL_SIGNALS))
        else:
            stack.enter_context(handling(self._interrupt, signal.SIGINT))
        if tee:
            self._start_relay(sys.stdout.fileno())

    def finish(self) -> None:
        if self.relay:
            with suppress(KeyboardInterrupt):
                self.relay.finish()

    def open(self, name: str) -> _File | Relay:
        if name == "-":
            return self.relay or self._start_relay(None)
        return _File(name, self._turn, self)

    def _start_relay(self, target: int | None) -> Relay:
        self.relay = Relay("<stdin>", {sys.stdin.fileno(): target}, ends_with_reader=True)
        # Output flows before the line above has ended, so a signal may have come before there was a relay.
        if self._reads_on:
            self.relay.ends_with_reader = False
        if self.interrupted:
            self.relay.end_when_quiet(_QUIET_SECONDS, _MOST_SECONDS)
        return self.relay

    def _read_on(self, _: int) -> None:
        self._reads_on = True
        if self.relay:  # the same signal may have ended our reader, while the job is still saving
            self.relay.ends_with_reader = False

    def _interrupt(self, _: int) -> None:
        if self.interrupted:
            raise KeyboardInterrupt
        self.interrupted = True
        if self.relay:
            self.relay.end_when_quiet(_QUIET_SECONDS, _MOST_SECONDS)
