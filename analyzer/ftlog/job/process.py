"""The job of `ftlog run`: started, waited for and left as if ftlog were not there."""

import faulthandler
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NoReturn

from ftlog.job import command_line, sidecar
from ftlog.job.channels import Channels
from ftlog.job.output import JobOutput
from ftlog.job.signals import Forwarder
from ftlog.report.stderr import warn

_OUTPUT_LOST = 74  # EX_IOERR
# How long a reader that takes nothing can hold ftlog, once the job has ended and a signal has asked for a stop.
_REPORT_SECONDS = 10


class Job:
    """Raises OSError if the command cannot start. Once it has, the process must end through `leave`."""

    def __init__(self, command: Sequence[str], variables: Mapping[str, str]) -> None:
        channels = Channels()
        self._sidecar: subprocess.Popen[bytes] | None = None
        self._is_overdue = False
        self._loss = ""
        self._forwarder = Forwarder() if os.name == "posix" else None
        # Python's last flush is what turns a failed write to a log into a status, and without a buffer there is none.
        unbuffered = {"PYTHONUNBUFFERED": "1"} if channels.is_stdout_captured() else {}
        environment = unbuffered | {"PYTHONFAULTHANDLER": "1"} | dict(os.environ) | dict(variables)
        self._process = command_line.start(command, channels.stdout, channels.stderr, environment)
        channels.close_job_ends()
        if self._forwarder:
            with suppress(OSError):  # the job is running by now, so it is seen through even without one
                self._sidecar = _start_sidecar(self._process.pid, channels.routes, command)
            self._forwarder.start(self._process, self._sidecar)
            # Only the main thread can leave, and only a signal gets it out of a write that blocks.
            signal.signal(signal.SIGURG, lambda *_: self.leave() if self._is_overdue else None)
        else:  # Windows gives Ctrl-C to every process of the console
            signal.signal(signal.SIGINT, signal.SIG_IGN)
        self.output = JobOutput(channels, has_sidecar=bool(self._sidecar))
        threading.Thread(target=self._watch, daemon=True).start()

    @property
    def pid(self) -> int | None:
        """None once the job has ended, when the number may be another process's."""
        return self._process.pid if self._process.returncode is None else None

    def wait(self) -> int:
        """The status, negative for a signal, once the job's output has been passed on."""
        self.output.relay.finish()
        status = self._process.wait()
        self._loss = self.output.loss()
        return status

    def leave(self) -> NoReturn:
        """End as the job did. This skips Python's own shutdown, which would change the status over a full disk."""
        status = self._process.wait()
        self._release_sidecar()
        if self._sidecar and self.output.relay.has_closed:
            self._sidecar.kill()
            self._sidecar.wait()
        if self._loss and not self._is_overdue:
            warn(f"some of the job's output was lost: {self._loss}")
        if self._loss and not status:
            status = _OUTPUT_LOST
        if status < 0:
            import resource

            faulthandler.disable()
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # ours would replace the job's core file
            with suppress(OSError, ValueError):  # SIGKILL has no handler to reset
                signal.signal(-status, signal.SIG_DFL)
            os.kill(os.getpid(), -status)
        os._exit(status if status >= 0 else 128 - status)  # a container's first process outlives its own signal

    def _watch(self) -> None:
        self._process.wait()
        self._release_sidecar()
        self.output.job_has_ended()
        if self._forwarder:
            self._forwarder.asked_to_stop.wait()
            time.sleep(_REPORT_SECONDS)
            self._is_overdue = True
            signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGURG)

    def _release_sidecar(self) -> None:
        """The job's pid may now be another process's."""
        if self._sidecar and self._sidecar.stdin:
            with suppress(OSError):
                self._sidecar.stdin.write(b"ended")


def _start_sidecar(job: int, routes: dict[int, int], command: Sequence[str]) -> "subprocess.Popen[bytes]":
    copies = {source: os.dup(target) for source, target in routes.items()}
    folder, file = os.path.split(sidecar.__file__)
    # Its command line holds the job's and not ftlog's name, so that `pkill -f` picks the two of them together.
    words = [file, str(job), ",".join(f"{source}:{target}" for source, target in copies.items()), *command]
    # It inherits the mask, and so survives a signal that comes while it starts.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, sidecar.FATAL_SIGNALS)
    try:
        process = subprocess.Popen(
            [os.path.realpath(sys.executable), "-I", "-S", *words],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            pass_fds=[*copies, *copies.values()],
            cwd=folder,
        )
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        for copy in copies.values():
            os.close(copy)
    assert process.stdin
    # So that the sidecar distinguishes a crash of ftlog from SIGKILL, and spares the job.
    faulthandler.enable(process.stdin)
    return process
