"""Runs ftlog's own scripts under the probe. They need no sandbox, and no process or file is left behind."""

import importlib.util
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import psutil

from ftlog.base.errors import CannotRunError
from ftlog.base.interrupts import uninterrupted
from ftlog.base.sizes import format_size
from ftlog.sources.probe.folder import ProbeFolder
from ftlog_probe.core import events
from ftlog_probe.core.config import Config
from ftlog_probe.core.fork_server import Request
from ftlog_repro.engine.account import why_it_gave_up
from ftlog_repro.engine.crash import is_own_fault, without_own_frames
from ftlog_repro.engine.fork_server import ForkServer
from ftlog_repro.engine.launch import Launched, time_limit
from ftlog_repro.engine.sandbox import processes

NEEDED = ("torch", "transformers", "accelerate", "datasets", "peft")
_PRELOADED = (*NEEDED, "transformers.trainer", "transformers.models.auto.tokenization_auto", __name__)
SCRIPT, ARGUMENTS, RESULT = "train.py", "arguments.json", "result.json"
_INHERITED_FROM_A_JOB = ("ACCELERATE_", "LOCAL_", "RANK", "WORLD_SIZE", "MASTER_", "FTLOG_", "PYTORCH_CUDA_ALLOC_CONF")
_LEAST_FOR_A_CALL = 60  # seconds, however short the limit for an attempt
_OUT_OF_MEMORY = re.compile(rb"DefaultCPUAllocator: |^MemoryError|Cannot allocate memory|std::bad_alloc", re.MULTILINE)


@dataclass(frozen=True)
class Outcome:
    """`stopped` says why, if the script did not come to an end of its own."""

    status: int
    output: bytes
    stopped: str = ""
    measured: events.Measured | None = None

    @property
    def last_line(self) -> str:
        return (self.output.decode(errors="replace").strip().splitlines() or [""])[-1]


def require_libraries() -> None:
    if missing := [name for name in NEEDED if not importlib.util.find_spec(name)]:
        raise CannotRunError(
            f"this needs {', '.join(missing)} beside ftlog; run pipx install --force '.[repro]' in ftlog's source "
            "folder, or use ftlog rehearse, which takes them from your job's own Python"
        )


class Worker(ExitStack):
    def __init__(
        self, seconds: float = 300, memory: int = 16 << 30, progress: Callable[[str], None] = lambda _: None
    ) -> None:
        super().__init__()
        self.seconds, self._memory, self.progress = seconds, memory, progress
        self._server: ForkServer | None = None
        if threading.current_thread() is threading.main_thread():  # a cancelled job is cleaned up like Ctrl-C
            self.callback(signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, signal.default_int_handler))
        self._folder = Path(
            self.enter_context(tempfile.TemporaryDirectory(prefix="ftlog-", ignore_cleanup_errors=True))
        )
        self.callback(self._stop)
        for name in (SCRIPT, ARGUMENTS):  # the server removes what is new after each attempt
            (self._folder / name).touch()

    def run(self, script: str, config: Config | None, modules: Sequence[str] = ()) -> Outcome:
        """With no config it runs on the GPU, in a new process: CUDA survives neither a fork nor an assert."""
        (self._folder / SCRIPT).write_text(script, "utf-8")
        return self._perform((), config, modules, self.seconds)

    def call(self, function: str, modules: Sequence[str] = (), /, **arguments: Any) -> dict[str, Any]:
        """What a function of this package returns where the libraries are imported, or else its `problem`."""
        (self._folder / ARGUMENTS).write_text(json.dumps(arguments, default=str))
        outcome = self._perform([function], Config(size=None), modules, max(self.seconds, _LEAST_FOR_A_CALL))
        if outcome.status and not outcome.stopped:
            raise CannotRunError(f"the training libraries do not import here ({outcome.last_line}); reinstall them")
        return {"problem": outcome.stopped} if outcome.stopped else json.loads((self._folder / RESULT).read_bytes())

    def _perform(
        self, arguments: Sequence[str], config: Config | None, modules: Sequence[str], seconds: float
    ) -> Outcome:
        if config and sys.platform == "linux":
            request = Request(
                asdict(replace(config, memory_limit=self._memory)), arguments, {}, (*_PRELOADED, *modules)
            )
            if not self._server:
                self.progress("importing the training libraries")
                with uninterrupted():
                    self._server = ForkServer(Config(size=None, fork_server=["-m"]), self._launch)
            launched, journal = self._server.run(request, seconds)
            if not journal.of(events.Forked):
                self._stop()
                said = Outcome(launched.status, launched.output).last_line
                raise CannotRunError(f"the training libraries did not finish importing: {said or launched.stopped}")
        else:
            launched, journal = self._run_anew(arguments, config, seconds)
        if launched.stopped:
            self._stop()
        measured = next(reversed(journal.of(events.Measured)), None)
        return Outcome(
            launched.status, without_own_frames(launched.output), self._why_stopped(launched, journal), measured
        )

    def _why_stopped(self, launched: Launched, journal: ProbeFolder) -> str:
        if reason := why_it_gave_up(journal):
            return reason
        if launched.status and _OUT_OF_MEMORY.search(launched.output):
            return f"it passed the memory limit of {format_size(self._memory)}, which --memory-limit raises"
        if launched.status < 0 and not launched.stopped:
            return f"its process was killed by {signal.Signals(-launched.status).name}"
        is_own = launched.status and not journal.of(events.Measured) and is_own_fault(launched.output)
        return launched.stopped or ("ftlog's own code failed within it" if is_own else "")

    def _run_anew(
        self, arguments: Sequence[str], config: Config | None, seconds: float
    ) -> tuple[Launched, ProbeFolder]:
        deadline = time.monotonic() + seconds

        def watch() -> str:
            return time_limit(seconds) if time.monotonic() > deadline else ""

        with tempfile.TemporaryDirectory(dir=self._folder, ignore_cleanup_errors=True) as folder:
            journal = ProbeFolder(Path(folder))
            probe = journal.configure(config) if config else {}
            launched = self._launch(probe, journal.path, watch, *arguments)
            journal.read()
        return launched, journal

    def _launch(self, probe: Mapping[str, str], folder: Path, watch: Callable[[], str], *arguments: str) -> Launched:
        environment = {name: value for name, value in os.environ.items() if not name.startswith(_INHERITED_FROM_A_JOB)}
        environment |= {"TMPDIR": str(self._folder), "HF_DATASETS_CACHE": str(self._folder / "datasets"), **probe}
        environment |= {"TOKENIZERS_PARALLELISM": "false", "HF_HUB_DISABLE_TELEMETRY": "1", "PYTHONUNBUFFERED": "1"}
        environment["HF_HUB_OFFLINE"] = "1"
        if probe:  # a thread pool does not survive a fork
            environment |= {"CUDA_VISIBLE_DEVICES": "", "OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
        else:  # with several GPUs in view the Trainer would use DataParallel
            first = os.environ.get("CUDA_VISIBLE_DEVICES", "0").partition(",")[0]
            environment |= {"CUDA_VISIBLE_DEVICES": first, "CUDA_LAUNCH_BLOCKING": "1"}
        log, stopped = folder / "launch.log", ""
        with ExitStack() as stack:
            with uninterrupted(), log.open("wb") as output:
                # In the scratch folder, so that no file of the user's can be imported in a library's place.
                process = psutil.Popen(
                    [sys.executable, "-m", str(__package__), *arguments], cwd=self._folder, env=environment,
                    stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True,
                )  # fmt: skip
                stack.callback(_end, process)
            while process.poll() is None and not (stopped := watch()):
                time.sleep(0.02)
        return Launched(process.returncode, log.read_bytes(), stopped)

    def _stop(self) -> None:
        with uninterrupted():
            server, self._server = self._server, None
            if server:
                server.close()


def _end(process: psutil.Popen) -> None:
    with suppress(psutil.Error):
        processes.kill([*process.children(recursive=True), process])
    process.wait()
