"""A process between ftlog and the job. It outlives ftlog, so that it can clear up even after a SIGKILL.

Its standard input is a socket, which brings the plan and takes the outcome. Anything else from ftlog stops the job.
If it closes before ftlog has said DONE, ftlog has died.
"""

import json
import os
import pickle
import select
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from ftlog_probe.core import swap
from ftlog_repro.engine.sandbox import links, linux, processes, reach
from ftlog_repro.engine.sandbox.outcome import DONE, Outcome, remove
from ftlog_repro.engine.sandbox.plan import Plan
from ftlog_repro.engine.sandbox.protections import Confined, Protection, protections
from ftlog_repro.engine.sandbox.selftest import SelfTest

if TYPE_CHECKING:
    from ftlog_repro.engine.sandbox.gateway import Gateway


class _Stop(Exception):
    pass


def main() -> None:
    ftlog: Connection[Any, Any] = Connection(0)
    plan: Plan = ftlog.recv()
    if sys.platform == "linux":
        linux.adopt_orphans()
    for number in (signal.SIGTERM, signal.SIGHUP):  # a scheduler sends these to every process, and ftlog's end is ours
        signal.signal(number, lambda *_: None)
    outcome, sites, gateway = Outcome(), reach.site_folders(plan), None
    if plan.download:
        from ftlog_repro.engine.sandbox.gateway import Gateway

        gateway = Gateway(plan.scratch)
        outcome.refused_requests = gateway.refused
    try:
        with plan.with_shortcut():
            for protection in protections(plan, sites):
                if not outcome.protection:
                    _attempt(plan, protection, sites, gateway, outcome)
    except _Stop:
        pass
    finally:
        _end_job(plan)
        remove(plan.private)
    try:
        ftlog.send(outcome)
        while ftlog.recv() != DONE:
            pass
    except (EOFError, OSError):
        remove(plan.scratch)


def _attempt(
    plan: Plan, protection: Protection, sites: list[Path], gateway: "Gateway | None", outcome: Outcome
) -> None:
    ours, theirs = socket.socketpair(type=socket.SOCK_DGRAM)
    for folder in (plan.mirror, plan.temporary):
        remove(folder)
        folder.mkdir()
    test = SelfTest(plan)
    if not (child := os.fork()):
        _run_confined(plan, protection, sites, gateway, test, theirs)
    ended, leftovers = False, processes.Leftovers(os.getpid(), plan.private)
    has_passed = False
    while True:
        ready = select.select([0, ours.fileno()], [], [], 0.05)[0]
        if ours.fileno() in ready:
            message, descriptors, _, _ = socket.recv_fds(ours, 1 << 16, 1)
            if gateway and descriptors:
                gateway.open(descriptors[0])
            values = pickle.loads(message)
            if "failure" in values:
                outcome.failures[protection.name] = values.pop("failure")
            vars(outcome).update(values)
            ended, has_passed = ended or "status" in values, values.get("status") == 0
        elif 0 in ready:
            raise _Stop
        elif ended and not (has_passed and leftovers.are_at_work()):
            return
        ended = ended or child in _reap()


def _run_confined(
    plan: Plan,
    protection: Protection,
    sites: list[Path],
    gateway: "Gateway | None",
    test: SelfTest,
    line: socket.socket,
) -> NoReturn:
    def send(**values: object) -> None:
        os.write(line.fileno(), pickle.dumps(values))

    try:
        if sys.platform == "linux":
            linux.prctl(linux.PARENT_DEATH_SIGNAL, signal.SIGKILL)
        confined = protection.enter(plan)
        if not plan.unprotected:
            test.run(confined.prefix)
            for link in links.missing(confined.plan.links):
                if link.is_required:
                    send(unmapped=link.path)
                    raise OSError(f"{link.path} cannot be mapped")
            _swap_files(confined)
            for site in sites if sys.platform == "linux" else ():
                reach.add_probe(site)
        environment = confined.plan.environment
        if gateway:
            entrance = socket.create_server(("127.0.0.1", 0))  # in the job's own network, and the job's to reach
            socket.send_fds(line, [pickle.dumps({})], [entrance.fileno()])
            environment = environment | gateway.variables(entrance.getsockname()[1], plan.command, environment)
        send(protection=protection.description)
        if sys.platform == "linux":
            linux.adopt_orphans()
        try:
            job = subprocess.Popen(
                [*confined.prefix, *confined.plan.command],
                env=environment,
                stdin=subprocess.DEVNULL,
                start_new_session=True,  # a script's `kill 0` must not reach the supervisor
            )
        except OSError as error:
            send(refused=error.strerror)
        else:
            while (ended := os.wait())[0] != job.pid:  # the first process of a namespace inherits its orphans
                pass
            send(status=os.waitstatus_to_exitcode(ended[1]))
            with suppress(ChildProcessError):  # what the job left in the background would die with this process
                while os.wait():
                    pass
    except Exception as error:
        send(failure=getattr(error, "strerror", None) or str(error))
    finally:
        os._exit(0)


def _swap_files(confined: Confined) -> None:
    """In a process of its own, since on macOS only what starts behind the prefix is confined."""
    if confined.plan.files:
        command = [*confined.prefix, sys.executable, "-ISB", swap.__file__]
        done = subprocess.run(command, input=json.dumps(confined.plan.files), capture_output=True, text=True)
        if done.returncode:
            raise OSError(f"a patched file cannot be put there: {done.stderr.strip().rpartition(os.linesep)[2]}")


def _reap() -> list[int]:
    ended = []
    with suppress(ChildProcessError):
        while pid := os.waitpid(-1, os.WNOHANG)[0]:
            ended.append(pid)
    return ended


def _end_job(plan: Plan) -> None:
    end = time.monotonic() + 20  # one that waits on a dead network drive cannot die
    while time.monotonic() < end and (alive := processes.of_job(os.getpid(), plan.private)):
        processes.kill(alive)
        time.sleep(0.01)
        _reap()
