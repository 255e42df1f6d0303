"""Rehearses one command many times, with edits. From the second time on, the libraries are imported only once."""

import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import asdict, replace
from functools import partial
from itertools import takewhile
from pathlib import Path

from ftlog.diagnosis.rules.library import Library
from ftlog.sources.probe.folder import ProbeFolder
from ftlog_probe.core import events
from ftlog_probe.core.config import Config
from ftlog_probe.core.fork_server import Request
from ftlog_repro.engine import rehearsal
from ftlog_repro.engine.fork_server import ForkServer
from ftlog_repro.engine.launch import Launched, Terms, launch
from ftlog_repro.engine.rehearsal import Rehearsal

_NO_LIMIT = 1e9  # each attempt has its own


class _Stopped(Exception):
    """The fork server is of no more use."""


class Attempts(ExitStack):
    def __init__(
        self, command: Sequence[str], config: Config, terms: Terms, library: Library, first: Rehearsal
    ) -> None:
        super().__init__()
        self._command, self.config, self.terms, self.library = list(command), config, terms, library
        self._argv, self._modules = _training_process(first.journal)
        self._is_read_anew: dict[str, bool] = {}
        self._note_reads(first.journal)
        self._cold: list[Rehearsal] = []
        self._server: ForkServer | None = None
        self._originals: dict[str, str] = {}

    def run(self, command: Sequence[str], files: Mapping[str, str]) -> Rehearsal:
        """Most searches end with their first attempt, which then needs no second look."""
        run = self._run(command, files)
        self._note_reads(run.journal)
        return run

    def _note_reads(self, journal: ProbeFolder) -> None:
        """A fork misses an edit to what was read before it: by a launcher, a shell, or the notebook that starts it."""
        starts, trainer = journal.of(events.Started), _training_pid(journal)
        before = {event.pid for event in takewhile(lambda event: event.pid != trainer, starts)}
        for event in journal.of(events.Source) if trainer else ():
            path = os.path.realpath(event.path)
            self._is_read_anew[path] = self._is_read_anew.get(path, True) and event.pid not in before

    def _run(self, command: Sequence[str], files: Mapping[str, str]) -> Rehearsal:
        arguments = self._arguments(command)
        are_read_anew = all(self._is_read_anew.get(os.path.realpath(path)) for path in files)
        if self._cold and arguments is not None and are_read_anew:
            self._originals |= {path: Path(path).read_bytes().decode(errors="surrogateescape") for path in files}
            with suppress(_Stopped):
                forked = partial(self._forked, arguments, self._originals | dict(files))
                return rehearsal.controlled(forked, self.config, self.terms, self.library)
            self._argv = []
            self.close()
        return self.from_scratch(command, files)

    def from_scratch(
        self, command: Sequence[str], files: Mapping[str, str], done: Rehearsal | None = None
    ) -> Rehearsal:
        """`done` is an attempt with the same edits, which stands if it began from scratch too."""
        if done and any(done is each for each in self._cold):
            return done
        if done:
            self.close()
        self._cold.append(rehearsal.rehearse(command, self.config, replace(self.terms, files=files), self.library))
        return self._cold[-1]

    def _forked(
        self, arguments: list[str], files: Mapping[str, str], config: Config, terms: Terms
    ) -> tuple[Launched, ProbeFolder]:
        request = Request(asdict(config), arguments, files, self._modules)
        launched, journal = self._started_server().run(request, terms.seconds)
        if launched.stopped:
            raise _Stopped
        return launched, journal

    def _started_server(self) -> ForkServer:
        if not self._server:
            config, terms = replace(self.config, fork_server=self._argv), replace(self.terms, seconds=_NO_LIMIT)
            server = ForkServer(config, lambda probe, folder, watch: launch(self._command, probe, folder, terms, watch))
            self._server = self.enter_context(server)
        return self._server

    def _arguments(self, command: Sequence[str]) -> list[str] | None:
        """What the training process gets under this command, if the launchers before it get the same as ever."""
        if not self._argv:
            return None
        own = self._argv[1:]
        if list(command) == self._command:
            return own
        head = self._command[: len(self._command) - len(own)]
        return list(command[len(head) :]) if head + own == self._command and command[: len(head)] == head else None


def _training_pid(journal: ProbeFolder) -> int | None:
    busy = {event.pid for event in journal.of(events.Settings) if event.place}
    return next((event.pid for event in journal.of(events.Started) if event.pid in busy), None)


def _training_process(journal: ProbeFolder) -> tuple[list[str], list[str]]:
    """Its `sys.argv` and the libraries' modules that it used, if it is the only one."""
    pid = _training_pid(journal)
    started = next((event for event in journal.of(events.Started) if event.pid == pid), None)
    modules = [event.modules for event in journal.of(events.Imported) if started and event.pid == started.pid]
    is_alone = not any(event.rank for event in journal.events)
    return (list(started.arguments), modules[0]) if started and modules and is_alone else ([], [])
