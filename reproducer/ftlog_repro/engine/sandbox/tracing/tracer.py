"""The process that follows a job with ptrace, and decides each call at which the filter stops it."""

import errno
import os
import platform
import signal
import struct
import traceback
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from ftlog_repro.engine.sandbox import linux, seccomp
from ftlog_repro.engine.sandbox.plan import Link, Plan
from ftlog_repro.engine.sandbox.tracing import paths, signals, sockets
from ftlog_repro.engine.sandbox.tracing.calls import LAYOUTS, Call
from ftlog_repro.engine.sandbox.tracing.copies import Copies, Zone
from ftlog_repro.engine.sandbox.tracing.filter import RULES, TRACED

_CONTINUE, _UNTIL_CALL_ENDS, _SEIZE, _LISTEN = 7, 24, 0x4206, 0x4208
# Marked ends of calls; forks, vforks, threads and execs; the filter's stops; and the job dies with its tracer.
_OPTIONS = 0x1 | 0x2 | 0x4 | 0x8 | 0x10 | 0x80 | 0x100000
_FILTERED, _STOPPED, _CALL_ENDED, _THREADS_TOO = 7, 128, signal.SIGTRAP | 0x80, 0x40000000


def enter(plan: Plan, zones: Mapping[Path, Zone], links: Sequence[Link], is_alone: bool = False) -> None:
    """Returns in a new process, which is traced with all that it starts. This one stays behind as the tracer.

    It `is_alone` where nothing else keeps the real files read-only.
    """
    if platform.machine() not in LAYOUTS:
        raise OSError(f"ftlog cannot trace a job on {platform.machine()}")
    copies = Copies(plan.mirror, {**zones, plan.scratch: Zone.OWN, plan.temporary: Zone.OWN}, is_alone)
    for link in links:
        copies.link(link.path, link.target)
    is_seized, seized = os.pipe()
    if not (child := os.fork()):
        os.close(seized)
        if not os.read(is_seized, 1):
            os._exit(0)
        seccomp.install(RULES)
        return
    linux.call("ptrace", _SEIZE, child, 0, _OPTIONS)
    os.write(seized, b"!")
    try:
        _Tracer(child, copies, plan.for_sockets).follow()
    except Exception:
        traceback.print_exc()
    os._exit(0)


class _Tracer:
    def __init__(self, starter: int, copies: Copies, links: Path) -> None:
        self._starter, self._copies, self._links = starter, copies, links
        self._names = {linux.number_of(name): name for name in TRACED}
        self._changed: dict[int, Call] = {}
        self._stops_twice: bool | None = None

    def follow(self) -> None:
        """Until the last process has ended."""
        with suppress(ChildProcessError):
            while True:
                pid, status = os.waitpid(-1, _THREADS_TOO)
                if os.WIFSTOPPED(status):
                    with suppress(ProcessLookupError):  # it was killed meanwhile
                        self._resume(pid, os.WSTOPSIG(status), event=status >> 16)

    def _resume(self, pid: int, number: int, event: int) -> None:
        request, changed = _CONTINUE, self._changed.pop(pid, None)
        if event == _FILTERED:
            call = Call(pid)
            if (result := self._decide(call)) is not None:
                call.skip(result)
            elif call.is_changed:
                request, self._changed[pid] = _UNTIL_CALL_ENDS, call
        elif number == _CALL_ENDED and changed and self._only_begins(changed):
            request, self._changed[pid] = _UNTIL_CALL_ENDS, changed
        elif number == _CALL_ENDED and changed:
            self._copies.forget_folders()
            changed.restore()
        elif event == _STOPPED and number != signal.SIGTRAP:
            request = _LISTEN  # it stays stopped until a SIGCONT
        linux.call("ptrace", request, pid, 0, 0 if event or number == _CALL_ENDED else number)

    def _only_begins(self, call: Call) -> bool:
        """gVisor, like Linux before 4.8, stops at a call's beginning again after the filter has. The first call shows it."""
        if self._stops_twice is None:
            self._stops_twice = call.is_at_its_beginning()
        is_first, call.has_begun = not call.has_begun, True
        return self._stops_twice and is_first

    def _decide(self, call: Call) -> int | None:
        name = self._names[call.number]
        try:
            if name in signals.CALLS:
                return signals.confine(name, call, self._starter)
            if name not in sockets.CALLS:
                return paths.redirect(name, call, self._copies)
            sockets.confine(name, call, self._copies, self._links)
        except OSError as error:
            return -(error.errno or errno.EIO)
        except (ValueError, OverflowError, struct.error):  # an argument that the kernel would refuse too
            return -errno.EINVAL
        return None
