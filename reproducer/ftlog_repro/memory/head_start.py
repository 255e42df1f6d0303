"""Starts the run at full size beside the miniature, so that it takes little time of its own."""

import json
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path

from ftlog.sources.probe.folder import ProbeFolder
from ftlog_probe.core import events
from ftlog_probe.core.config import FILE, Config
from ftlog_repro.engine.launch import SCRATCH_PREFIX, Launched, Terms, launch, time_limit

_SHARE_OF_RAM = 4  # it comes on top of the miniature's


class HeadStart(ExitStack):
    """The probe trains once the miniature has swept, and then waits to hear what else there is to measure.

    Wherever this goes wrong, the run is made afterwards instead.
    """

    def __init__(self, command: Sequence[str], config: Config, terms: Terms) -> None:
        super().__init__()
        self._command, self._terms = command, terms
        self._config = replace(config, size="full", is_provisional=True)
        self._first: int | None = None
        self._is_possible = not terms.unprotected  # both would write to the same files
        self._deadline = float("inf")
        self._run: tuple[Future[Launched], ProbeFolder] | None = None

    def follow(self, event: events.Event | str) -> None:
        """Of the miniature. Only for a command that is itself the training process: launchers would fight over a port."""
        if isinstance(event, events.Started) and self._first is None:
            self._first = event.pid
        elif isinstance(event, events.Staged) and self._is_possible:
            self._is_possible = False
            if event.pid == self._first:
                self._start()
        elif isinstance(event, events.Batched) and self._run and not self._config.batched:
            self._config = replace(self._config, batched=[asdict(event)])
            _send(self._config, self._run[1])

    def finish(self, config: Config) -> tuple[Launched, ProbeFolder] | None:
        if not self._run:
            return None
        (running, journal), self._run = self._run, None
        if running.done() or config.layout or config.checkpoints or config.liger is not None:  # it has trained without
            self.close()
            return None
        self._deadline = time.monotonic() + self._terms.seconds
        _send(config, journal)
        launched = running.result()
        journal.read()
        is_late = time.monotonic() > self._deadline
        return None if launched.stopped and not is_late else (launched, journal)

    def _start(self) -> None:
        folder = Path(
            self.enter_context(tempfile.TemporaryDirectory(prefix=SCRATCH_PREFIX, ignore_cleanup_errors=True))
        )
        journal, threads = ProbeFolder(folder), self.enter_context(ThreadPoolExecutor(1))
        self.callback(setattr, self, "_deadline", 0.0)
        variables = journal.configure(self._config)
        terms = replace(self._terms, seconds=float("inf"), memory=self._terms.memory // _SHARE_OF_RAM)
        self._run = threads.submit(launch, self._command, variables, folder, terms, self._reason_to_stop), journal

    def _reason_to_stop(self) -> str:
        return time_limit(self._terms.seconds) if time.monotonic() > self._deadline else ""


def _send(config: Config, journal: ProbeFolder) -> None:
    (new := journal.path / f"{FILE}.new").write_text(json.dumps(asdict(config)), "utf-8")
    new.replace(journal.path / FILE)
