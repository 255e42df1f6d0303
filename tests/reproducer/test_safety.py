"""A case is untrusted, and a run may hang, swell or be interrupted."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from ftlog.diagnosis.rules.library import built_in
from ftlog_repro.proof.reproduce import reproduce
from ftlog_repro.standin.attempts import Attempts
from ftlog_repro.standin.facts import Facts
from ftlog_repro.standin.worker import Worker

SMALL = {
    "model.config.model_type": "gpt2",
    "model.config.vocab_size": 200,
    "model.task": "causal-lm",
    "tokenizer.length": 200,
}
EMPTY = SMALL | {"failure.class": "data.empty-dataset", "data.train_examples": 0}


def test_a_case_cannot_direct_output_or_run_code(reproduced, tmp_path):
    outside = str(tmp_path / "outside")
    code = f"'); open({outside!r}, 'w') #"
    hostile = {f"training.{name}": outside for name in ("output_dir", "logging_dir", "hub_model_id", "run_name")}
    hostile |= {
        "training.push_to_hub": True,
        "training.report_to": "wandb",
        "training.save_strategy": "steps",
        "training.save_steps": 1,
    }
    hostile |= {
        "model.config.auto_map": {"AutoModel": "evil.Model"},
        "model.config.note": code,
        "model.attention": "someone/kernel",
        "model.config.x=open('outside','w'),y": 1,
    }
    best = reproduced(EMPTY | hostile).best
    assert best.fixes[0].passed
    assert best.script.count(outside) == 1, "only within the literal of the config's note"
    assert not list(tmp_path.iterdir())


def test_limits_end_in_a_message_and_the_worker_goes_on(case):
    with Worker(memory=256 << 20) as worker:
        huge = reproduce(
            case(EMPTY | {"model.config.vocab_size": 50_000_000}), Attempts(Facts(worker, built_in()))
        ).best
        assert (huge.verdict, "--memory-limit" in huge.reason) == ("inconclusive", True), huge.reason
        worker.seconds = 0.001
        assert "--timeout" in reproduce(case(EMPTY), Attempts(Facts(worker, built_in()))).best.reason


def workers_in(folder):
    def is_inside(process):
        try:
            return os.readlink(process / "cwd").startswith(str(folder))
        except OSError:
            return False

    return [int(process.name) for process in Path("/proc").glob("[0-9]*") if is_inside(process)]


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize(
    ("target", "sign"), [("ftlog", signal.SIGINT), ("ftlog", signal.SIGTERM), ("worker", signal.SIGKILL)]
)
def test_an_interrupted_run_leaves_nothing_behind(tmp_path, target, sign):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    (tmp_path / "case.yaml").write_text("version: 1\nfailure: {class: data.no-loss}")
    command = [sys.executable, "-m", "ftlog", "repro", tmp_path / "case.yaml"]
    with subprocess.Popen(
        command, env=os.environ | {"TMPDIR": str(scratch)}, stderr=subprocess.PIPE, text=True
    ) as process:
        while not (workers := workers_in(scratch)):
            assert process.poll() is None
            time.sleep(0.05)
        os.kill(process.pid if target == "ftlog" else workers[0], sign)
        error = process.communicate()[1]
    assert process.returncode != 0
    assert "ftlog: " in error
    assert "Traceback" not in error
    assert (workers_in(scratch), list(scratch.iterdir())) == ([], [])


AT_THE_WORST_MOMENT = """
import os, psutil, runpy, sys
from ftlog_repro.engine import fork_server
from ftlog_repro.engine.sandbox import processes

moment, sign = sys.argv.pop(1), int(sys.argv.pop(1))

class Started(psutil.Popen):
    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        os.kill(os.getpid(), sign)

def stop(family, kill=processes.kill):
    os.kill(os.getpid(), sign)
    kill(family)

if moment == "start":
    psutil.Popen = Started
else:
    fork_server._IMPORT_SECONDS, processes.kill = 0, stop
runpy.run_module("ftlog", run_name="__main__")
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("sign", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("moment", ["start", "stop"])
def test_a_signal_as_the_worker_starts_or_stops_leaves_nothing_behind(tmp_path, moment, sign):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    (tmp_path / "case.yaml").write_text("version: 1\nfailure: {class: data.no-loss}")
    command = [sys.executable, "-c", AT_THE_WORST_MOMENT, moment, str(sign.value), "repro", tmp_path / "case.yaml"]
    done = subprocess.run(command, env=os.environ | {"TMPDIR": str(scratch)}, capture_output=True, text=True)
    assert (done.returncode, done.stderr.splitlines()[-1]) == (130, "ftlog: interrupted")
    assert (workers_in(scratch), list(scratch.iterdir())) == ([], [])
