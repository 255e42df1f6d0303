"""Keeps a job from stopping, or slowing, a process that is not its own."""

import errno
import os
from contextlib import suppress
from pathlib import Path

import psutil

from ftlog_repro.engine.sandbox.tracing.calls import Call

# The argument that holds the signal. The first is the process.
_SIGNAL_AT = {"kill": 1, "tkill": 1, "tgkill": 2, "rt_sigqueueinfo": 1, "rt_tgsigqueueinfo": 2}
# The value of the first argument by which the second is one process, and not a group or a user.
_ONE_PROCESS = {"setpriority": 0, "ioprio_set": 1}
CALLS = (*_SIGNAL_AT, *_ONE_PROCESS, "prlimit64", "sched_setaffinity", "sched_setscheduler", "sched_setattr")


def confine(name: str, call: Call, starter: int) -> int | None:
    """The call's result, or None if the kernel is to do it. `starter` is the traced process that starts the job."""
    if name in _ONE_PROCESS and call.integer(0) != _ONE_PROCESS[name]:
        return 0
    pid = call.integer(1 if name in _ONE_PROCESS else 0)
    if name == "kill":
        with suppress(PermissionError):
            os.kill(pid, 0)  # sends nothing, and raises if there is no such process or group
    if pid == 0 or (pid != starter and is_traced(pid)) or (pid < -1 and _is_jobs_group(-pid, starter)):
        return None
    # A script that stops the previous run goes on as if it had, and on asking hears that the run has ended.
    return 0 if name in _SIGNAL_AT and call.integer(_SIGNAL_AT[name]) else -errno.ESRCH


def is_traced(pid: int) -> bool:
    with suppress(OSError):
        return b"\nTracerPid:\t%d\n" % os.getpid() in Path(f"/proc/{pid}/status").read_bytes()
    return False


def _is_jobs_group(group: int, starter: int) -> bool:
    """The job has a session of its own, so a group with one of its processes has no others."""
    for pid in psutil.pids():
        with suppress(OSError):
            if os.getpgid(pid) == group and pid != starter and is_traced(pid):
                return True
    return False
