"""ftlog's side of the probe's fork server: one launch, whose training process waits for requests."""

import json
import tempfile
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path

from ftlog.sources.probe.folder import ProbeFolder
from ftlog_probe.core import events
from ftlog_probe.core.config import Config
from ftlog_probe.core.fork_server import OUTPUT, REQUEST, Request
from ftlog_repro.engine.launch import SCRATCH_PREFIX, Launched, time_limit

# Takes the probe's variables, its folder, and a function that returns a reason to stop.
Launcher = Callable[[Mapping[str, str], Path, Callable[[], str]], Launched]
_IMPORT_SECONDS = 600
_MOST_OUTPUT = 8 << 20


class ForkServer(ExitStack):
    def __init__(self, config: Config, launch: Launcher) -> None:
        super().__init__()
        folder = self.enter_context(tempfile.TemporaryDirectory(prefix=SCRATCH_PREFIX, ignore_cleanup_errors=True))
        self._journal, ended = ProbeFolder(Path(folder)), list[str]()
        threads = self.enter_context(ThreadPoolExecutor(1))
        self.callback(ended.append, "it is no longer needed")
        self._launch = threads.submit(launch, self._journal.configure(config), Path(folder), lambda: "".join(ended))

    def run(self, request: Request, seconds: float) -> tuple[Launched, ProbeFolder]:
        """After a run that was `stopped`, the server is of no more use. The imports do not count against the time."""
        journal, new = self._journal, self._journal.path / f"{REQUEST}.new"
        new.write_text(json.dumps(asdict(request)), "utf-8")
        new.replace(journal.path / REQUEST)
        deadline = time.monotonic() + _IMPORT_SECONDS
        while True:
            has_died = self._launch.done()
            if any(isinstance(event, events.Forked) for event in journal.read()):
                deadline = time.monotonic() + seconds
            if ended := journal.of(events.Ended):
                return Launched(ended[0].status, (journal.path / OUTPUT).read_bytes()[-_MOST_OUTPUT:]), journal.taken()
            if has_died:
                last = self._launch.result()
                return replace(last, stopped=last.stopped or "its process died"), journal.taken()
            if time.monotonic() > deadline:
                return Launched(1, b"", time_limit(seconds)), journal.taken()
            time.sleep(0.01)
