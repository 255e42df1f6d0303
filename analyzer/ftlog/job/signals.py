"""Gets each signal to the job exactly once.

The job stays in ftlog's process group, so a signal from the terminal, to the group or to every process of a container
reaches it directly. No system call distinguishes those from a signal to ftlog's pid alone, but only they also reach
the sidecar.
"""

import os
import select
import signal
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING

from ftlog.job.sidecar import FATAL_SIGNALS, QUESTION, read_some

if TYPE_CHECKING:
    import subprocess

# Slurm and systemd signal a job's processes one after another.
_SWEEP_SECONDS = 0.1
_ANSWER_SECONDS = 5
_MEMORY_SECONDS = 1


class Forwarder:
    """Once it exists, no signal in FATAL_SIGNALS ends ftlog. Make it before the job, so that none is lost."""

    def __init__(self) -> None:
        self.asked_to_stop = threading.Event()
        self._received, wakeup = os.pipe()
        os.set_blocking(wakeup, False)
        signal.set_wakeup_fd(wakeup)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # where it is ignored, the system throws the job's status away
        # The job must inherit what is ignored, as under nohup.
        _catch(number for number in FATAL_SIGNALS if signal.getsignal(number) != signal.SIG_IGN)

    def start(self, job: "subprocess.Popen[bytes]", sidecar: "subprocess.Popen[bytes] | None") -> None:
        _catch(FATAL_SIGNALS)
        threading.Thread(target=self._forward, args=(job, sidecar), daemon=True).start()

    def _forward(self, job: "subprocess.Popen[bytes]", sidecar: "subprocess.Popen[bytes] | None") -> None:
        shared_at: dict[int, float] = {}
        while True:
            answers = [sidecar.stdout.fileno()] if sidecar and sidecar.stdout else []
            select.select([self._received, *answers], [], [])
            now = time.monotonic()
            shared_at = {number: then for number, then in shared_at.items() if now - then < _MEMORY_SECONDS}
            time.sleep(_SWEEP_SECONDS)
            received = read_some(self._received) if select.select([self._received], [], [], 0)[0] else b""
            try:
                shared_at |= dict.fromkeys(_ask(sidecar) if sidecar else b"", time.monotonic())
            except OSError:  # with no sidecar, twice is better than never
                sidecar = None
            for number in filter(FATAL_SIGNALS.__contains__, received):
                with suppress(OSError):
                    _deliver(job, number, was_shared=number in shared_at)
            shared_at = {number: then for number, then in shared_at.items() if number not in received}
            if {signal.SIGINT, signal.SIGTERM} & {*received}:
                self.asked_to_stop.set()


def _catch(numbers: Iterable[int]) -> None:
    for number in numbers:
        signal.signal(number, lambda *_: None)


def _ask(sidecar: "subprocess.Popen[bytes]") -> bytes:
    """The signals that the sidecar has had since it was last asked."""
    assert sidecar.stdin and sidecar.stdout
    sidecar.stdin.write(QUESTION)
    answers = sidecar.stdout.fileno()
    heard = b""
    while QUESTION not in heard and select.select([answers], [], [], _ANSWER_SECONDS)[0]:
        if not (more := read_some(answers)):
            raise BrokenPipeError
        heard += more
    return heard.replace(QUESTION, b"")


def _deliver(job: "subprocess.Popen[bytes]", number: int, was_shared: bool) -> None:
    if not was_shared:
        job.send_signal(number)
    elif os.getpgrp() == os.getpid() and os.getpgid(job.pid) == job.pid:
        # The job has made a group of its own, as `timeout` does. In ftlog's place it would have led this one.
        os.killpg(job.pid, number)
