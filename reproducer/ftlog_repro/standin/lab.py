"""Owns the worker process and its scratch folder, and leaves neither behind."""

import importlib.util
import json
import os
import queue
import re
import signal
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from ftlog.base.errors import CannotRunError
from ftlog.base.interrupts import uninterrupted
from ftlog.base.sizes import format_size

_NEEDED = ("torch", "transformers", "accelerate", "datasets", "peft")
_IMPORT_SECONDS = 600
_LAUNCHER_VARIABLES = ("ACCELERATE_", "LOCAL_RANK", "RANK", "WORLD_SIZE", "MASTER_")
_OUT_OF_MEMORY = re.compile(rb"DefaultCPUAllocator: |^MemoryError|Cannot allocate memory|std::bad_alloc", re.MULTILINE)


@dataclass(frozen=True)
class Outcome:
    """`stopped` says why, if ftlog or the system ended the job."""

    result: dict[str, Any] | None
    output: bytes
    stopped: str = ""

    @property
    def last_line(self) -> str:
        return (self.output.decode(errors="replace").strip().splitlines() or [""])[-1]


def require_libraries() -> None:
    if missing := [name for name in _NEEDED if not importlib.util.find_spec(name)]:
        raise CannotRunError(
            f"this needs {', '.join(missing)} beside ftlog; run pipx install --force '.[repro]' in ftlog's source "
            "folder, or use ftlog rehearse, which takes them from your job's own Python"
        )


class Lab:
    def __init__(self, seconds: float = 300, online: bool = False, memory: int = 16 << 30) -> None:
        self._memory = memory
        self._seconds = seconds
        self._on_termination: Any = None
        self._online = online
        self._scratch = tempfile.TemporaryDirectory(prefix="ftlog-", ignore_cleanup_errors=True)
        self._worker: subprocess.Popen[str] | None = None
        self._answers: queue.Queue[str] = queue.Queue()

    def __enter__(self) -> "Lab":
        if threading.current_thread() is threading.main_thread():  # a cancelled job is cleaned up like Ctrl-C
            self._on_termination = signal.signal(signal.SIGTERM, signal.default_int_handler)
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self._stop()
        finally:
            self._scratch.cleanup()
            if self._on_termination is not None:
                signal.signal(signal.SIGTERM, self._on_termination)

    def perform(self, kind: str, on_gpu: bool = False, **arguments: Any) -> Outcome:
        """A job on the GPU has a process of its own: CUDA survives neither a fork nor an assert."""
        if on_gpu:
            self._stop()
        worker = self._worker or self._start(on_gpu)
        forks, memory = sys.platform == "linux" and not on_gpu, None if on_gpu else self._memory
        assert worker.stdin
        with tempfile.TemporaryDirectory(dir=self._scratch.name, ignore_cleanup_errors=True) as folder:
            job = {"kind": kind, "arguments": arguments, "folder": folder, "fork": forks, "memory": memory}
            with suppress(OSError):  # a dead worker shows as an empty answer
                print(json.dumps(job), file=worker.stdin, flush=True)
            stopped = self._wait()
            if stopped or not forks:
                self._stop()
            log, result = Path(folder, "output.log"), Path(folder, "result.json")
            data = json.loads(result.read_bytes()) if result.exists() and not stopped else None
            output = log.read_bytes() if log.exists() else b""
            if memory and data is None and _OUT_OF_MEMORY.search(output):
                stopped = f"it passed the memory limit of {format_size(self._memory)}, which --memory-limit raises"
            return Outcome(data, output, stopped)

    def _wait(self) -> str:
        try:
            status = self._answers.get(timeout=self._seconds)
        except queue.Empty:
            return f"it passed the time limit of {self._seconds:g} s, which --timeout raises"
        if not status:
            return "its process died"
        return f"its process was killed by {signal.Signals(-int(status)).name}" if int(status) < 0 else ""

    def _start(self, on_gpu: bool) -> "subprocess.Popen[str]":
        scratch = Path(self._scratch.name)
        environment = os.environ | {
            "TOKENIZERS_PARALLELISM": "false", "HF_HUB_DISABLE_TELEMETRY": "1",
            "PYTHONUNBUFFERED": "1", "TMPDIR": str(scratch), "HF_DATASETS_CACHE": str(scratch / "datasets"),
        }  # fmt: skip
        environment |= {"CUDA_LAUNCH_BLOCKING": "1"} if on_gpu else {"CUDA_VISIBLE_DEVICES": ""}
        if on_gpu:  # with several cards in view the Trainer would use DataParallel
            environment["CUDA_VISIBLE_DEVICES"] = os.environ.get("CUDA_VISIBLE_DEVICES", "0").partition(",")[0]
        for name in [name for name in environment if name.startswith(_LAUNCHER_VARIABLES)]:
            del environment[name]
        if not self._online:
            environment["HF_HUB_OFFLINE"] = "1"
        # The worker runs before Popen returns, and an interrupt in between would leave nothing to stop it by.
        with uninterrupted(), (scratch / "worker.log").open("wb") as errors:
            # Started in the scratch folder, so that no file of the user's can be imported in a library's place.
            self._worker = worker = subprocess.Popen(
                [sys.executable, "-m", "ftlog_repro.standin.worker"], cwd=scratch, env=environment, text=True,
                stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors, start_new_session=True,
            )  # fmt: skip
        self._answers = queue.Queue()
        threading.Thread(target=_relay, args=(worker.stdout, self._answers), daemon=True).start()
        with suppress(queue.Empty):
            if self._answers.get(timeout=_IMPORT_SECONDS) == "ready":
                return worker
        self._stop()
        lines = (scratch / "worker.log").read_text(errors="replace").strip().splitlines() or ["their process died"]
        raise CannotRunError(f"the training libraries do not import here ({lines[-1]}); mend or reinstall them")

    def _stop(self) -> None:
        """The wait can be interrupted, since a process that hangs in a driver may never die."""
        if worker := self._worker:
            with uninterrupted(), suppress(ProcessLookupError, PermissionError):
                if worker.returncode is None:
                    os.killpg(worker.pid, signal.SIGKILL) if os.name == "posix" else worker.kill()
            with suppress(OSError), worker:
                pass  # closes the pipes and waits
            self._worker = None


def _relay(stream: IO[str], answers: "queue.Queue[str]") -> None:
    with suppress(ValueError, OSError):
        for line in stream:
            answers.put(line.strip())
    answers.put("")
