"""Real jobs that hang, and real jobs that are only quiet."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

KILL = ("--stall", "3", "--kill-on-stall")
# A job prints while it starts, so that slow imports on a busy machine are no stall.
START = """
    import os, threading, time
    started = threading.Event()
    def chatter():
        while not started.wait(0.3):
            print("starting", flush=True)
    threading.Thread(target=chatter, daemon=True).start()
    import torch, torch.distributed as dist
"""
RANKS = """
    dist.init_process_group("gloo")
    rank = dist.get_rank()
    dist.barrier()
"""


def evidence_of(job):
    return {
        item["text"]: item["note"] for item in job.report["findings"][0]["evidence"] if item["source"] == "train.py"
    }


@pytest.fixture
def watched(tmp_path):
    """Runs a script until ftlog has said some words, and then lets it go on."""

    def start(script, words, *options):
        (tmp_path / "train.py").write_text(script)
        command = [sys.executable, "-m", "ftlog", "run", "--stall", "1", *options, "--", sys.executable, "train.py"]
        with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as job:
            said = ""
            while words not in " ".join(said.split()) and (line := job.stderr.readline()):
                said += line
            (tmp_path / "go").touch()
            report = job.stderr.read()
        return job.returncode, " ".join(said.split()), report

    return start


def test_ranks_in_different_collectives_are_a_hang_even_while_a_thread_logs(run):
    job = run(
        START, RANKS, "if rank == 0:\n    dist.all_reduce(torch.ones(1))\ndist.barrier()\n", options=KILL, ranks=2
    )
    cause = job.report["findings"][0]
    assert (job.status != 0, cause["class"], cause["confidence"]) == (True, "process.hang", "high")
    assert "rank 0 in all_reduce #2; rank 1 in barrier #2" in cause["summary"]
    assert evidence_of(job)["dist.barrier()"].startswith("rank 1, in barrier")


def test_the_rank_that_the_others_wait_for_is_named_and_no_rank_is_left(run, tmp_path):
    script = """
        open(f"pid{rank}", "w").write(str(os.getpid()))
        started.set()
        if rank == 1:
            threading.Event().wait()
        dist.all_reduce(torch.ones(1))
    """
    job = run(START, RANKS, script, options=KILL, ranks=2)
    assert job.report["findings"][0]["summary"] == "rank 1 is idle, while rank 0 waits in all_reduce #2"
    assert evidence_of(job)["threading.Event().wait()"].endswith("last collective: barrier #1, done")
    for path in tmp_path.glob("pid*"):
        assert not Path("/proc", path.read_text(), "cwd").exists()


def test_a_rank_that_spins_in_a_collective_is_not_taken_to_work(run):
    script = """
        started.set()
        if rank == 1:
            time.sleep(600)
        work = dist.all_reduce(torch.ones(1), async_op=True)
        while not work.is_completed():
            pass
    """
    job = run(START, RANKS, script, options=KILL, ranks=2)
    assert job.report["findings"][0]["summary"] == "rank 1 is idle, while rank 0 waits in all_reduce #2"


def test_a_stuck_loader_worker_is_shown(run):
    script = """
        def collate(rows):
            if rows == [3]:
                time.sleep(600)
        for _ in torch.utils.data.DataLoader(range(8), num_workers=1, collate_fn=collate):
            started.set()
    """
    job = run(START, script, options=KILL)
    assert job.report["findings"][0]["summary"] == "the job is waiting for an idle DataLoader worker"
    assert evidence_of(job)["time.sleep(600)"] == "its DataLoader worker"


def test_without_the_flag_nothing_is_killed(watched):
    script = "import os, time\nwhile not os.path.exists('go'): time.sleep(0.1)\n"
    status, said, report = watched(script, "the job is idle. train.py:2")
    assert (status, "\nok: " in report, "the job is idle. train.py:2" in said) == (0, True, True)


@pytest.fixture
def store(tmp_path, monkeypatch):
    """A library whose `save_file` works until ftlog has asked so many times where the job stands."""
    library = tmp_path / "site-packages"
    library.mkdir()
    # A system call every millisecond or two could keep the probe's thread from Python's lock for seconds.
    (library / "store.py").write_text(
        "import os, pathlib\n"
        "def work(questions):\n"
        "    question = pathlib.Path(os.environ['FTLOG_WATCH'], 'question')\n"
        "    while question.stat().st_size < questions:\n"
        "        for _ in range(3_000_000): pass\n"
        "def save_file(questions): work(questions)\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(library), prepend=os.pathsep)


def test_a_library_that_saves_is_said_to_and_is_not_killed(run, store):
    # Five rounds of questions are past the patience for a step that is not known.
    job = run("import store; store.save_file(6)", options=("--stall", "1", "--kill-on-stall"))
    assert (job.status, job.report["status"]) == (0, "ok")
    assert "This is a long silent step: the job is saving." in job.said


def test_the_time_of_a_long_save_is_not_held_against_what_follows(run, store):
    script = "import store, subprocess; store.save_file(9)\nsubprocess.run(['sleep', '600'])"
    job = run(script, options=("--stall", "2", "--kill-on-stall"))
    assert job.status == -15
    assert "which is idle. train.py:2" in job.said.partition("the job is saving.")[2]
    assert "It will be ended if nothing moves for" in job.said


def test_a_job_that_waits_for_a_busy_program_is_not_called_idle(watched):
    status, said, _ = watched("import os\nos.system('while [ ! -e go ]; do :; done')\n", "left running")
    assert (status, "waiting for another program" in said) == (0, True)


def test_a_silent_job_that_takes_batches_is_no_stall(run):
    script = "for _ in torch.utils.data.DataLoader(range(50)):\n    started.set(); time.sleep(0.2)\n"
    job = run(START, script, options=KILL)
    assert (job.status, job.report["notes"]) == (0, [])


def test_a_later_crash_is_not_put_down_to_a_stall_that_passed(watched):
    script = "import os, time\nwhile not os.path.exists('go'): time.sleep(0.1)\nimport no_such_package\n"
    status, _, report = watched(script, "left running")
    assert (status, "\nenv.missing-package: " in report, "\nprocess.hang: " in report) == (1, True, False)


def test_a_crash_that_the_kill_brings_about_is_not_offered_to_paste(run):
    script = """
    import signal, time
    def stop(*_):
        raise RuntimeError("asked to stop")
    signal.signal(signal.SIGTERM, stop)
    print("waiting", flush=True)
    time.sleep(600)
    """
    job = run(script, options=KILL)
    assert "asked to stop" in job.errors
    assert (job.report["findings"][0]["class"], job.report.get("to_paste")) == ("process.hang", None)
