"""Finds, weighs and ends the processes of a job."""

import re
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

MARK = "FTLOG_JOB"
_MAY_TRAIN = re.compile(r"i?python[\d.]*|(ba|da|z|k)?sh", re.IGNORECASE).fullmatch
_IDLE_SECONDS, _IDLE_SECONDS_OF_OTHERS, _LEAST_WORK = 12, 0.5, 0.3


def of_job(supervisor: int, private: Path) -> list[psutil.Process]:
    """On Linux an orphan becomes the supervisor's child. Elsewhere only its environment gives it away."""
    found = []
    with suppress(psutil.Error):
        found = psutil.Process(supervisor).children(recursive=True)
    if not _are_orphans_adopted():
        found += [
            each for each in psutil.process_iter(["environ"]) if (each.info["environ"] or {}).get(MARK) == str(private)
        ]
    return list(set(found))


def _are_orphans_adopted() -> bool:
    if sys.platform != "linux":
        return False
    from ftlog_repro.engine.sandbox import linux  # which Windows cannot import

    return linux.can_adopt_orphans()


class Leftovers:
    """What a job leaves in the background is waited for while it works. A monitor or a server idles, and is not."""

    def __init__(self, supervisor: int, private: Path) -> None:
        self._job = supervisor, private
        self._used: dict[int, float] = {}
        self._worked = self._idle_since = 0.0

    def are_at_work(self) -> bool:
        now = time.monotonic()
        # One process may hand over to the next between two looks.
        patience = _IDLE_SECONDS_OF_OTHERS if self._used else 0.0
        for process in of_job(*self._job):
            with suppress(psutil.Error):
                if process.cmdline() != psutil.Process().cmdline():  # ftlog's own are forks of this one
                    self._used[process.pid] = sum(process.cpu_times()[:2])
                    may_train = _MAY_TRAIN(Path(process.exe()).name)
                    patience = max(patience, _IDLE_SECONDS if may_train else _IDLE_SECONDS_OF_OTHERS)
        if not self._idle_since or sum(self._used.values()) - self._worked > _LEAST_WORK:
            self._idle_since, self._worked = now, sum(self._used.values())
        return now - self._idle_since < patience


def kill(processes: list[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.Error):
            process.kill()


def exceed(processes: list[psutil.Process], limit: int) -> bool:
    """A loader's workers share most of their pages. Counting those once is slow, so it comes second."""
    return (
        sum(_memory(each, False) for each in processes) > limit
        and sum(_memory(each, True) for each in processes) > limit
    )


def _memory(process: psutil.Process, exact: bool) -> int:
    with suppress(psutil.Error):
        if exact and sys.platform == "linux":
            return int(process.memory_full_info().pss)
        return int(process.memory_info().rss)
    return 0
