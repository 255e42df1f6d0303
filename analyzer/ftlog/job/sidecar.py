"""A small process that stands beside the job of `ftlog run`, in the same process group.

While ftlog lives, the sidecar writes the number of each signal that it gets to standard output, and echoes each
QUESTION. Once ftlog has gone, it passes on what the job's children still print.

It is run as a file, on the standard library alone: sidecar.py JOB_PID SOURCE:TARGET[,SOURCE:TARGET] ...
"""

import os
import select
import signal
import sys
import threading
from contextlib import suppress

QUESTION = b"\0"
_NAMES = ("HUP", "INT", "QUIT", "TERM", "USR1", "USR2", "ALRM", "VTALRM", "PROF", "XCPU", "PWR", "IO")
# Those that end a process unless it handles them, less the ones that report its own faults.
FATAL_SIGNALS: tuple[int, ...] = (
    *(getattr(signal, f"SIG{name}") for name in _NAMES if hasattr(signal, f"SIG{name}")),
    *range(getattr(signal, "SIGRTMIN", 1), getattr(signal, "SIGRTMAX", 0) + 1),
)
READ_BYTES = 256 << 10


def read_some(source: int) -> bytes:
    """Empty at the end, which a pseudo-terminal reports as an error."""
    while True:
        try:
            return os.read(source, READ_BYTES)
        except BlockingIOError:
            select.select([source], [], [])
        except OSError:
            return b""


def write_all(target: int, data: bytes) -> None:
    view = memoryview(data)
    while view:
        try:
            view = view[os.write(target, view) :]
        except BlockingIOError:
            select.select([], [target], [])


def _pass_on(source: int, target: int) -> None:
    while data := read_some(source):
        with suppress(OSError):
            write_all(target, data)
    os.close(target)


def _keep(job: int, routes: str) -> None:
    os.set_blocking(1, False)
    signal.set_wakeup_fd(1)
    for number in FATAL_SIGNALS:
        signal.signal(number, lambda *_: None)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, FATAL_SIGNALS)
    was_killed = True
    while word := os.read(0, 1):
        if word == QUESTION:
            with suppress(OSError):
                os.write(1, QUESTION)
        else:  # ftlog's goodbye, or the traceback of its crash
            was_killed = False
    if was_killed:  # SIGKILL was meant for the job, and ftlog cannot forward that one
        with suppress(OSError):
            os.kill(job, signal.SIGKILL)
    for route in filter(None, routes.split(",")):
        threading.Thread(target=_pass_on, args=tuple(map(int, route.split(":")))).start()


if __name__ == "__main__":
    _keep(int(sys.argv[1]), sys.argv[2])
