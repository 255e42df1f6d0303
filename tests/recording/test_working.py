"""--kill-on-stall ends a job that hangs, and no job that works or may."""

import json
import os
import socket
import subprocess
import sys
import textwrap
from contextlib import ExitStack

import pytest

from ftlog.diagnosis.stall import Surroundings, judge
from ftlog.sources.probe.polling import is_polling
from ftlog.sources.probe.standing import Frame, Standing

# A job goes on for more rounds of ftlog's questions than it takes to end a hang, however slow the machine.
PRELUDE = """
import ctypes, os, socket, subprocess, sys, threading, time
QUESTION = os.path.join(os.environ["FTLOG_WATCH"], "question")
def goes_on():
    return os.stat(QUESTION).st_size < 7
def steps(pause=0.2):
    while goes_on():
        time.sleep(pause)
        yield
"""
WORKING = {
    "logs to its own file": "for _ in steps(): print('step', file=open('log', 'a'), flush=True)",
    "computes": "while goes_on(): sum(range(3_000_000))",
    "pauses between steps": "for step in range(9999):\n    time.sleep(0.2)\n    if not goes_on(): break",
    "works in a thread": """
        def work():
            for step in range(9999):
                time.sleep(0.2)
                if not goes_on(): break
        thread = threading.Thread(target=work); thread.start(); thread.join()
    """,
    "holds Python's lock": """
        ctypes.PyDLL(None).system(f"while [ $(stat -c %s {QUESTION}) -lt 3 ]; do :; done".encode())
    """,
    "has a child that writes": """
        subprocess.run(f"while [ $(stat -c %s {QUESTION}) -lt 7 ]; do echo >>log; sleep 0.3; done", shell=True)
    """,
    "has an orphan that writes": """
        os.mkfifo("end")
        os.system(f"(while [ $(stat -c %s {QUESTION}) -lt 7 ]; do echo >>log; sleep 0.3; done; echo >end) &")
        open("end").read()
    """,
    "waits for a GPU": "while goes_on(): time.sleep(0.2)",
}
HANGING = {
    "on a lock": "lock = threading.Lock(); lock.acquire(); lock.acquire()",
    "polling": "while not os.path.exists('never'):\n    time.sleep(0.1)",
    "holding Python's lock": "ctypes.PyDLL(None).sleep(600)",
}


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    """The jobs mostly wait, so they run side by side."""
    jobs = {}
    with ExitStack() as stack:
        for name, code in (WORKING | HANGING).items():
            folder = tmp_path_factory.mktemp("job")
            (folder / "train.py").write_text(PRELUDE + textwrap.dedent(code))
            variables = {"CUDA_VISIBLE_DEVICES": ""}
            if "GPU" in name:  # the driver's tool, as it answers for one idle GPU and one at work
                (folder / "nvidia-smi").write_text("#!/bin/sh\necho 0; echo 97\n")
                (folder / "nvidia-smi").chmod(0o755)
                variables = {"CUDA_VISIBLE_DEVICES": "1", "PATH": f"{folder}:{os.environ['PATH']}"}
            options = ["--stall", "1", "--kill-on-stall", "--format", "json", "--output", "report"]
            command = [sys.executable, "-m", "ftlog", "run", *options, "--", sys.executable, "train.py"]
            # In one file with the job's output, where ftlog must not take its own words for the job's.
            log = stack.enter_context((folder / "out").open("w"))
            job = subprocess.Popen(command, cwd=folder, env=os.environ | variables, stdout=log, stderr=log)
            stack.callback(job.kill)
            jobs[name] = job, folder
        return {
            name: (job.wait(600), json.loads((folder / "report").read_text()), (folder / "out").read_text())
            for name, (job, folder) in jobs.items()
        }


@pytest.mark.parametrize("name", WORKING)
def test_a_job_that_works_is_left_running(outcomes, name):
    status, report, said = outcomes[name]
    assert (status, report["status"]) == (0, "ok"), said


@pytest.mark.parametrize("name", HANGING)
def test_a_job_that_hangs_is_ended(outcomes, name):
    status, report, said = outcomes[name]
    assert (status, report["findings"][0]["class"]) == (-15, "process.hang"), said


def test_the_client_of_a_job_that_runs_elsewhere_is_left_running(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        client = f"import socket; socket.create_connection({server.getsockname()}).recv(1)"
        command = ["-m", "ftlog", "run", "--stall", "1", "--kill-on-stall", "--", sys.executable, "-I", "-c", client]
        with subprocess.Popen([sys.executable, *command], stderr=subprocess.PIPE, text=True) as job, server.accept()[0]:
            outlook = next(line for line in job.stderr if line.startswith(("  It is left", "  It will be")))
    assert outlook.strip() == "It is left running."


@pytest.mark.parametrize(
    ("loop", "polls"),
    [
        ("while True:\n    time.sleep(1)", True),
        ("while not ready():\n    sleep(1); tries += 1", True),
        ("while True:\n    sleep(1)\n    if exists(path): break", True),
        ("while not work.is_completed():\n    spin()", True),
        ("for step in steps:\n    sleep(1)", False),
        ("while self.step < 9:\n    sleep(1); self.step += 1", False),
        ("while True:\n    sleep(1); ask(server)", False),
        ("import time\ntime.sleep(600)", False),
    ],
)
def test_a_loop_that_only_waits_is_distinguished_from_one_that_gets_on(tmp_path, loop, polls):
    (tmp_path / "train.py").write_text(loop)
    assert is_polling(str(tmp_path / "train.py"), 2) == polls


BARRIER = (Frame("c10d.py", 1, "", "torch.distributed.distributed_c10d", "barrier", False),)
OWN = (Frame("train.py", 1, "", "__main__", "main", True),)


@pytest.mark.parametrize(
    ("stacks", "around", "kind"),
    [
        ([BARRIER, BARRIER], Surroundings(busy_gpus=2), "silent"),
        ([BARRIER, OWN], Surroundings(busy_gpus=1), "idle"),
        ([BARRIER, OWN], Surroundings(busy_gpus=2), "unclear"),
        ([BARRIER, OWN], Surroundings(busy_gpus=None), "unclear"),
        ([BARRIER], Surroundings(busy_gpus=1, own_ranks={0}), "unclear"),
        ([BARRIER], Surroundings(busy_gpus=1, own_ranks={0, 1}), "silent"),
        ([BARRIER], Surroundings("computing", own_ranks={0, 1}), "unclear"),
    ],
    ids=[
        "all spin",
        "idle rank",
        "its GPU works",
        "no GPU load",
        "rank elsewhere",
        "rank stuck",
        "rank holds the lock",
    ],
)
def test_the_spinning_of_ranks_that_wait_is_no_work(stacks, around, kind):
    ranks = [Standing(rank, 2, rank, stack, None, is_busy=stack == BARRIER) for rank, stack in enumerate(stacks)]
    assert judge(ranks, around).kind == kind
