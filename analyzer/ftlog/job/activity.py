"""Signs of work in a job that show from outside, and so also in a process that has no probe."""

import os
import shutil
import subprocess
import time
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from ftlog.sources.probe.standing import BUSY_BYTES_A_SECOND, BUSY_SHARE

# A tracker's service writes and talks to its server for as long as the job lives, hung or not.
_TRACKERS = ("wandb", "gpu_stats")
_QUERY_SECONDS = 20


class _Counters(NamedTuple):
    """All but `switches` take in the children that have ended."""

    cpu: float = 0
    switches: int = 0
    read: int = 0
    written: int = 0


class Activity:
    def __init__(self) -> None:
        self._counters: dict[psutil.Process, _Counters] = {}
        self._looked_at = time.monotonic()

    def look(self, processes: Iterable[psutil.Process], answering: Collection[int], ranks: Collection[int]) -> str:
        """What the processes that did not answer have done since the last look, as words after "is". Empty for nothing.

        `answering` and `ranks` are pids. A rank's connections are to the other ranks, and say nothing.
        """
        before, self._counters, signs = self._counters, {}, []
        seconds, self._looked_at = time.monotonic() - self._looked_at, time.monotonic()
        statuses = set()
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                try:
                    self._counters[process] = now = _count(process)
                    statuses.add(process.status())
                    if process.pid not in answering and not process.name().startswith(_TRACKERS):
                        signs.append(_sign(process, before.get(process, _Counters()), now, seconds))
                        if process.pid not in ranks and _is_client(process):
                            signs.append("connected to a program that ftlog cannot see")
                except psutil.AccessDenied:
                    signs.append("running as another user")
        return "paused" if statuses == {psutil.STATUS_STOPPED} else next(filter(None, signs), "")


def _count(process: psutil.Process) -> _Counters:
    times = process.cpu_times()
    cpu = times.user + times.system + times.children_user + times.children_system
    switches = process.num_ctx_switches().voluntary
    if not hasattr(process, "io_counters"):  # macOS
        return _Counters(cpu, switches)
    io = process.io_counters()
    return _Counters(
        cpu, switches, getattr(io, "read_chars", io.read_bytes), getattr(io, "write_chars", io.write_bytes)
    )


def _sign(process: psutil.Process, before: _Counters, now: _Counters, seconds: float) -> str:
    if now.cpu - before.cpu > BUSY_SHARE * seconds or process.status() == psutil.STATUS_RUNNING:
        return "computing"
    if now.written > before.written:
        return "writing"
    if now.read - before.read > BUSY_BYTES_A_SECOND * seconds or process.status() == psutil.STATUS_DISK_SLEEP:
        return "reading"
    return "running now and then" if now.switches != before.switches else ""


def _is_client(process: psutil.Process) -> bool:
    """As docker, srun and ssh are, whose work is done by processes that are not theirs."""
    if any(each.status == psutil.CONN_ESTABLISHED for each in process.net_connections("tcp")):
        return True
    sockets = [each.fd for each in process.net_connections("unix") if each.fd > 2]
    inherited = {each.fd for each in psutil.Process().net_connections("unix")} if sockets else set()
    return bool(set(sockets) - inherited)


def busy_gpus() -> int | None:
    """How many of the GPUs that the job may use are at work, for whomever. None if the driver does not say."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible in ("", "-1"):
        return 0
    try:
        loads = [path.read_text() for path in Path("/sys/class/drm").glob("card*/device/gpu_busy_percent")]  # AMD
        if program := shutil.which("nvidia-smi"):
            # CUDA and the driver may number the GPUs differently, so all of them count.
            query = [program, "--query-gpu=utilization.gpu", "--format=csv,noheader,nounits"]
            done = subprocess.run(
                query, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=_QUERY_SECONDS
            )
            if done.returncode and os.path.exists("/dev/nvidiactl"):
                return None
            loads += [] if done.returncode else done.stdout.splitlines()
        return sum(int(load) > 0 for load in loads)
    except (OSError, ValueError, subprocess.SubprocessError):
        return None
