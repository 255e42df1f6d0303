"""A crash is found however the command hides it. These jobs import no library, and so are quick."""

import sys

import pytest

from ftlog.diagnosis.rules.library import built_in
from ftlog_probe.core.config import Config
from ftlog_repro.engine.launch import Terms
from ftlog_repro.engine.rehearsal import rehearse

WORKS = "import os, sys, traceback\nfrom ftlog_probe.observe.state import mark\nmark('train', True)\n"
CRASH = "{}.absent\n"
HIDDEN = {
    "a pipe": (CRASH, "JOB 2>&1 | tee log"),
    "no output": (CRASH, "JOB > /dev/null 2>&1; echo done"),
    "a later crash": (CRASH, "JOB; PYTHON -c 1/0"),
    "the background": (f"import time; time.sleep(1)\n{CRASH}", "nohup JOB > log 2>&1 &"),
    "a child": (f"import multiprocessing as m\np = m.Process(target=lambda: {CRASH}); p.start(); p.join()", "JOB"),
    "a hook of its own": (f"sys.excepthook = lambda *_: None\n{CRASH}", "JOB | cat"),
    "a raise after printing": (f"try: {CRASH}except Exception as e: raise SystemExit(str(e))", "JOB | cat"),
    "an exit after printing": (f"try: {CRASH}except Exception: traceback.print_exc(); sys.exit(1)", "JOB | cat"),
}
NONE = {
    "printed": (f"try: {CRASH}except Exception: traceback.print_exc(); sys.excepthook(*sys.exc_info())", "JOB | cat"),
    "a caught exit": ("try: sys.exit(2)\nexcept SystemExit: pass", "JOB | cat"),
    "a caught raise": ("try: raise SystemExit(2)\nexcept SystemExit as e: assert e.code == 2", "JOB | cat"),
    "a caught refusal": ("import argparse\ntry: argparse.ArgumentParser().error('no')\nexcept SystemExit: pass", "JOB"),
    "a status of 0": ("raise SystemExit(0)", "JOB | cat"),
    "a thread's exit": (
        "import threading\nt = threading.Thread(target=sys.exit, args=[1]); t.start(); t.join()",
        "JOB",
    ),
    "a question": ("", "PYTHON -c 'exit(1)' || JOB"),
    "a monitor": ("", "tail -f /dev/null & JOB"),
}


@pytest.fixture
def rehearsed(tmp_path, monkeypatch):
    def run(script, shell):
        (tmp_path / "train.py").write_text(WORKS + script)
        line = shell.replace("JOB", "PYTHON train.py").replace("PYTHON", sys.executable)
        return rehearse(["bash", "-c", line], Config(), Terms(60, 1 << 30), built_in())

    monkeypatch.chdir(tmp_path)
    return run


@pytest.mark.parametrize(("script", "shell"), HIDDEN.values(), ids=HIDDEN)
def test_a_hidden_crash_is_a_finding_with_its_line(rehearsed, script, shell):
    (finding,) = rehearsed(script, shell).findings
    assert "absent" in finding.summary
    assert "train.py" in [each.source for each in finding.evidence]


@pytest.mark.parametrize(("script", "shell"), NONE.values(), ids=NONE)
def test_what_only_looks_like_a_crash_is_none(rehearsed, script, shell):
    result = rehearsed(script, shell)
    assert (result.findings, result.settings.get("seen.finished")) == ((), True)


@pytest.mark.parametrize("ending", ["sys.exit(4)", "exit(4)", "raise SystemExit(4)", "os._exit(4)"])
def test_an_error_status_behind_a_pipe_is_a_finding(rehearsed, ending):
    assert rehearsed(ending, "JOB | cat").status == "failed"


def test_a_signal_behind_a_pipe_is_a_finding_if_it_is_a_fault_and_else_no_pass(rehearsed):
    assert "segmentation" in rehearsed("os.kill(os.getpid(), 11)", "JOB | cat").findings[0].summary
    killed = rehearsed("os.kill(os.getpid(), 9)", "JOB | cat")
    assert (killed.status, "was killed" in killed.doubts[0]) == ("inconclusive", True)
