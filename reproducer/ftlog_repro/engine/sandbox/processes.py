"""Finds, weighs and ends the processes of a job."""

import sys
from contextlib import suppress
from pathlib import Path

import psutil

MARK = "FTLOG_JOB"


def of_job(supervisor: int, private: Path) -> list[psutil.Process]:
    """On Linux an orphan becomes the supervisor's child. Elsewhere only its environment gives it away."""
    found = []
    with suppress(psutil.Error):
        found = psutil.Process(supervisor).children(recursive=True)
    if sys.platform != "linux":
        found += [
            each for each in psutil.process_iter(["environ"]) if (each.info["environ"] or {}).get(MARK) == str(private)
        ]
    return list(set(found))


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
