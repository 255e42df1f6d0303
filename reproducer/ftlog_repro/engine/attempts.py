"""Rehearses one command many times, with edits. From the second time on, the libraries are imported only once."""

import json
import tempfile
import time
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

from ftlog.diagnosis.rules.library import Library
from ftlog_probe.warm import OUTPUT, REQUEST
from ftlog_repro.engine import rehearsal
from ftlog_repro.engine.journal import Journal
from ftlog_repro.engine.launch import SCRATCH_PREFIX, Launched, Terms, launch
from ftlog_repro.engine.rehearsal import Rehearsal

_READ_BY_PYTHON = (".py", ".yaml", ".yml", ".json", ".toml")
_NO_LIMIT = 1e9  # each attempt has its own


class Attempts(ExitStack):
    def __init__(
        self, command: Sequence[str], orders: Mapping[str, Any], terms: Terms, library: Library, first: Rehearsal
    ) -> None:
        super().__init__()
        self._command, self.orders, self.terms, self.library = list(command), orders, terms, library
        self._process = _training_process(first.journal)
        self._cold: list[Rehearsal] = []
        self._warm: _Warm | None = None

    def run(self, command: Sequence[str], files: Mapping[str, str]) -> Rehearsal:
        """Most searches end with their first attempt, which then needs no second look."""
        arguments = self._arguments(command)
        if self._cold and arguments is not None and all(path.lower().endswith(_READ_BY_PYTHON) for path in files):
            orders = {**self.orders, "whole_evaluation": False, "warm": self._process}
            self._warm = self._warm or _Warm(self._command, orders, self.terms, self)
            launched = self._warm.attempt(arguments, files)
            if launched and not (launched.status and rehearsal.ends_after_cut_evaluation(self._warm.journal)):
                return rehearsal.judged(launched, self._warm.journal.taken(), self.library)
            self._process = None
            self.close()
        return self.from_scratch(command, files)

    def from_scratch(
        self, command: Sequence[str], files: Mapping[str, str], done: Rehearsal | None = None
    ) -> Rehearsal:
        """`done` is an attempt with the same edits, which stands if it began from scratch too."""
        if any(done is each for each in self._cold):
            assert done
            return done
        if done:
            self.close()
        terms = replace(self.terms, files=files)
        self._cold.append(rehearsal.rehearse(command, self.orders, terms, self.library, lambda _: None))
        return self._cold[-1]

    def _arguments(self, command: Sequence[str]) -> list[str] | None:
        """What the training process gets under this command, if the launchers before it get the same as ever."""
        if not self._process:
            return None
        own: list[str] = self._process["arguments"][1:]
        if list(command) == self._command:
            return own
        head = self._command[: len(self._command) - len(own)]
        return list(command[len(head) :]) if head + own == self._command and command[: len(head)] == head else None


def _training_process(journal: Journal) -> dict[str, Any] | None:
    if any(entry["rank"] for entry in journal.entries):
        return None
    busy = {entry["pid"] for entry in journal.entries if entry["kind"] in ("settings", "arguments")}
    started = next((entry for entry in journal.of_kind("started") if entry["pid"] in busy), None)
    modules = [entry["modules"] for entry in journal.of_kind("imported") if started and entry["pid"] == started["pid"]]
    return {"arguments": started["arguments"], "modules": modules[0]} if started and modules else None


class _Warm:
    """One protected launch, whose training process waits for requests."""

    def __init__(self, command: Sequence[str], orders: Mapping[str, Any], terms: Terms, stack: ExitStack) -> None:
        self._folder = Path(
            stack.enter_context(tempfile.TemporaryDirectory(prefix=SCRATCH_PREFIX, ignore_cleanup_errors=True))
        )
        self.journal, self._seconds = Journal(self._folder, orders), terms.seconds
        self._originals: dict[str, str] = {}
        ended: list[str] = []
        threads = stack.enter_context(ThreadPoolExecutor(1))
        stack.callback(ended.append, "the search has ended")
        self._launch: Future[Launched] = threads.submit(
            launch,
            command,
            self.journal.environment,
            self._folder,
            replace(terms, seconds=_NO_LIMIT),
            lambda: "".join(ended),
        )

    def attempt(self, arguments: list[str], files: Mapping[str, str]) -> Launched | None:
        self._originals |= {path: Path(path).read_bytes().decode(errors="surrogateescape") for path in files}
        request = self._folder / f"{REQUEST}.new"
        request.write_text(json.dumps({"arguments": arguments, "files": self._originals | dict(files)}), "utf-8")
        request.replace(self._folder / REQUEST)
        deadline = time.monotonic() + self._seconds
        while not self._launch.done() and time.monotonic() < deadline:
            self.journal.read()
            if ended := self.journal.of_kind("ended"):
                return Launched(ended[0]["status"], (self._folder / OUTPUT).read_bytes()[-(8 << 20) :])
            time.sleep(0.05)
        return None
