"""A job with all that it has started, found by descent: it shares ftlog's process group, and its ranks may have left that."""

import time
from collections.abc import Iterable
from contextlib import suppress

import psutil

_GRACE_SECONDS = 15


def end_job(pid: int) -> None:
    """SIGTERM, so that a job can save, and SIGKILL for what is left after a while."""
    family = family_of(pid)
    for process in family:
        with suppress(psutil.Error):
            process.terminate()
    deadline = time.monotonic() + _GRACE_SECONDS
    while _living(family) and time.monotonic() < deadline:
        time.sleep(0.1)
    for process in [member for each in _living(family) for member in family_of(each.pid)]:
        with suppress(psutil.Error):
            process.kill()


def family_of(pid: int) -> list[psutil.Process]:
    with suppress(psutil.Error):
        head = psutil.Process(pid)
        return _living([head, *head.children(recursive=True)])
    return []


def marked_with(variable: str, value: str) -> list[psutil.Process]:
    """A process whose parent has ended is nobody's descendant, but still has the job's variables."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if process.environ().get(variable) == value:
                found.append(process)
    return found


def _living(processes: Iterable[psutil.Process]) -> list[psutil.Process]:
    found = []
    for process in processes:
        with suppress(psutil.Error):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process)
    return found
