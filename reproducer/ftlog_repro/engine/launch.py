"""Runs the command where it can change nothing, within limits, and leaves no process behind."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from multiprocessing import Pipe
from pathlib import Path

from ftlog.base.errors import CannotRunError, InputError
from ftlog.base.sizes import format_size
from ftlog_probe.core.config import REHEARSAL_VARIABLE
from ftlog_probe.core.downloads import Refusal
from ftlog_repro.engine import notebooks
from ftlog_repro.engine.cluster import programs, setup
from ftlog_repro.engine.sandbox import links, processes, reach
from ftlog_repro.engine.sandbox.outcome import DONE, STOP, Outcome, remove
from ftlog_repro.engine.sandbox.output import Output
from ftlog_repro.engine.sandbox.plan import Link, Plan

_ALWAYS = {
    "PYTHONUNBUFFERED": "1",
    "PYTHONDONTWRITEBYTECODE": "1",
    "CUDA_VISIBLE_DEVICES": "",
    "HIP_VISIBLE_DEVICES": "",
    "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_XET": "1",
    "HF_HUB_ENABLE_HF_TRANSFER": "0",
    "HF_UPDATE_DOWNLOAD_COUNTS": "0",
    "GIT_DISCOVERY_ACROSS_FILESYSTEM": "1",  # a folder that the job has changed may seem to be on another disk
    "WANDB_MODE": "disabled",  # also for a process that the probe does not reach
}
_OFFLINE = {"HF_HUB_OFFLINE": "1", "HF_DATASETS_OFFLINE": "1", "HF_EVALUATE_OFFLINE": "1", "UV_OFFLINE": "1"}
SCRATCH_PREFIX = ".ftlog-"  # hidden, so that it outlives a job's `rm -rf /tmp/*`
_SPARE_DISK = 256 << 20
_SUPERVISOR = "ftlog_repro.engine.sandbox.supervisor"  # by name, since only Linux and macOS can import it


@dataclass(frozen=True)
class Terms:
    """`files` are texts that the job finds at these paths from the working folder. At None it finds no file."""

    seconds: float
    memory: int
    download: bool = False
    unprotected: bool = False
    disk: int = 20 << 30
    files: Mapping[str, str | None] = field(default_factory=dict)
    links: tuple[Link, ...] = ()
    shares_cores: bool = False  # with another run of ftlog's


@dataclass(frozen=True)
class Launched:
    """`stopped` says why, if ftlog ended the job. `protection` says in a sentence what kept the files safe."""

    status: int
    output: bytes
    stopped: str = ""
    protection: str = ""
    may_download: bool = False
    refused_requests: tuple[Refusal, ...] = ()
    links: tuple[Link, ...] = ()


def time_limit(seconds: float) -> str:
    return f"it passed the time limit of {seconds:g} s, which --timeout raises"


def launch(
    command: Sequence[str], environment: Mapping[str, str], scratch: Path, terms: Terms, watch: Callable[[], str]
) -> Launched:
    """`scratch` is the one folder in which the job's writes are real. If ftlog is killed meanwhile, it is removed.

    `watch` is called a few times a second, and returns a reason to stop the job, or nothing.
    """
    command = notebooks.runnable(command)
    variables = {**os.environ, **_ALWAYS, **({} if terms.download else _OFFLINE), **environment}
    if terms.shares_cores:  # threads that spin while they wait would take the other run's core, and stall their own
        variables.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    is_rehearsal = REHEARSAL_VARIABLE in variables
    is_stood_in = is_rehearsal and os.path.basename(command[0]) in programs.ALWAYS
    if not (is_stood_in or shutil.which(command[0], path=variables.get("PATH"))):
        hint = (
            "It is not executable: put python or bash before it."
            if os.path.isfile(command[0])
            else "There is no such command."
        )
        raise InputError(f"Cannot run {command[0]}. {hint}")
    private = Path(tempfile.mkdtemp(prefix=SCRATCH_PREFIX)).resolve()
    try:
        variables = reach.with_shims(variables, private / "shims") | {processes.MARK: str(private)}
        started, hiding = list(command), list[Link]()
        if is_rehearsal:
            variables, hiding = setup.with_stand_ins(variables, private / "cluster")
            started = setup.as_a_job(command, private / "cluster")
        mapped = () if terms.unprotected else links.settled([*terms.links, *hiding], scratch.resolve())
        plan = Plan(
            started, variables, Path.cwd(), scratch.resolve(), private,
            terms.memory, terms.disk, terms.download, terms.unprotected, dict(terms.files), mapped,
        )  # fmt: skip
        outcome, output, stopped = _supervise(plan, terms, watch)
    finally:
        remove(private)
    if outcome.refused:
        raise InputError(
            f"Cannot run {command[0]}: {outcome.refused}. Check its first line, or put python or bash before it."
        )
    if outcome.unmapped and not outcome.protection:
        raise CannotRunError(
            f"--map cannot put anything at {outcome.unmapped} under the protection that this machine has."
        )
    if not outcome.protection and not stopped:
        reasons = "; ".join(f"{name}: {reason}" for name, reason in outcome.failures.items())
        raise CannotRunError(
            f"Your files cannot be protected here ({reasons}). With --unprotected the command runs all the same, and "
            "saves a random miniature over whatever is in its output folder. Use it only on a copy of your project."
        )
    output, refused = output.replace(bytes(plan.mirror), b""), tuple(dict.fromkeys(outcome.refused_requests))
    return Launched(outcome.status, output, stopped, outcome.protection, terms.download, refused, terms.links)


def _supervise(plan: Plan, terms: Terms, watch: Callable[[], str]) -> tuple[Outcome, bytes, str]:
    line, far_end = Pipe()
    with far_end:
        process = subprocess.Popen(
            [sys.executable, "-Bc", f"from {_SUPERVISOR} import main; main()"],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(os.path.abspath(each) for each in sys.path if each)},
            cwd="/",  # not among the user's modules
            stdin=far_end.fileno(), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, bufsize=0, start_new_session=True,
        )  # fmt: skip
    assert process.stdout
    output, limits, stopped = Output(process.stdout), _Limits(plan, terms, process.pid), ""
    outcome = None
    try:
        with suppress(ConnectionError):
            line.send(plan)
        while not line.poll(0.2) and not (stopped := watch() or limits.passed()):
            pass
    finally:
        with line, suppress(EOFError, ConnectionError):
            line.send(STOP)
            outcome = line.recv()
            line.send(DONE)
        process.wait()
    if outcome is None:
        raise CannotRunError(
            f"The process that guards the job ended early. {output.text()[-500:].decode(errors='replace')}"
        )
    return outcome, output.text(), stopped


class _Limits:
    def __init__(self, plan: Plan, terms: Terms, pid: int) -> None:
        self._plan, self._terms, self._pid = plan, terms, pid
        self._start = self._next_count = time.monotonic()

    def passed(self) -> str:
        plan, terms, now = self._plan, self._terms, time.monotonic()
        if now - self._start > terms.seconds:
            return time_limit(terms.seconds)
        if processes.exceed(processes.of_job(self._pid, plan.private), terms.memory):
            return f"it passed the limit of {format_size(terms.memory)} of RAM, which --memory-limit raises"
        if now < self._next_count:
            return ""
        used = _disk_use(plan.scratch) + _disk_use(plan.private)
        self._next_count = now + 10 * (time.monotonic() - now)  # many files take long to count
        if used > terms.disk:
            return f"it passed the limit of {format_size(terms.disk)} of scratch files"
        if used > _SPARE_DISK > shutil.disk_usage(plan.private.parent).free:
            return f"it nearly filled the disk of {plan.private.parent}, in whose place TMPDIR can name another folder"
        return ""


def _disk_use(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(OSError):
                total += os.lstat(os.path.join(parent, name)).st_blocks * 512
    return total
