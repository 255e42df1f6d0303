"""--tee and `ftlog run`, with real processes and pipes."""

import json
import os
import signal
import subprocess
import sys

import pytest

from support import CORPUS, ftlog_command

FTLOG = [sys.executable, "-m", "ftlog"]
CRASH = (CORPUS / "index/token-id/run.log").read_bytes()
BAR = b"\r 10%|#   | 1/10 [00:01<00:09, 1.00it/s]"
pytestmark = pytest.mark.skipif(os.name != "posix", reason="sends signals")


def started(*arguments, program=FTLOG):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen([*program, *map(str, arguments)], bufsize=0, start_new_session=True, **pipes)


def test_a_bar_is_passed_on_before_the_input_ends():
    with started("analyze", "--tee") as tee:
        tee.stdin.write(BAR)
        assert tee.stdout.read(len(BAR)) == BAR
        out, _ = tee.communicate()
    assert (tee.returncode, b"incomplete" in out) == (1, True)


def test_a_real_trainer_crash_shows_its_progress_and_then_its_cause(tmp_path):
    script = CORPUS / "index/label/train.py"
    job = subprocess.Popen([sys.executable, script], cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    with job:
        done = subprocess.run([*FTLOG, "analyze", "--tee"], stdin=job.stdout, capture_output=True, text=True)
    assert done.returncode == 1
    assert done.stdout.index("%|") < done.stdout.index("Traceback") < done.stdout.index("index.label:")


FAULTY = [
    sys.executable,
    "-c",
    "import ftlog.diagnosis.analysis as a; a.read_logs = None; from ftlog.cli import main; main()",
]


@pytest.mark.parametrize(
    ("program", "options", "start"),
    [
        (FTLOG, ["--script", "missing.py"], b""),
        (FTLOG, ["--no-such-option"], b""),
        (FTLOG, [], bytes(range(256)) * 20),
        (FAULTY, [], b""),
    ],
    ids=["bad script", "bad option", "binary", "a bug"],
)
def test_no_fault_stops_the_pass_through(program, options, start):
    data = start + b"a line of training\n" * 2_000_000
    with started("analyze", "--tee", *options, program=program) as tee:
        out, error = tee.communicate(data)
    assert (tee.returncode, out == data, bool(error)) == (2, True, True)


@pytest.mark.parametrize("sign", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_under_tee_the_diagnosis_takes_in_what_follows_a_signal(sign):
    with started("analyze", "--tee") as tee:
        for _ in range(3):
            tee.stdin.write(b".\n")
            assert tee.stdout.read(2) == b".\n"
            tee.send_signal(sign)
        out, _ = tee.communicate(CRASH)
    assert (tee.returncode, out.startswith(CRASH), b"index.token-id:" in out) == (1, True, True)


INTERRUPTED_AT_ONCE = """
import signal
from ftlog.cli import main
from ftlog.job.relay import Relay
start = Relay.__init__
Relay.__init__ = lambda *args, **options: start(*args, **options) or signal.raise_signal(signal.SIGINT)
main()
"""


def test_an_interrupt_while_the_input_is_opened_is_not_lost():
    reader, writer = os.pipe()
    with open(reader, "rb") as stdin, open(writer, "wb", buffering=0) as job:
        job.write(CRASH)
        command = [sys.executable, "-c", INTERRUPTED_AT_ONCE, "analyze"]
        done = subprocess.run(command, stdin=stdin, capture_output=True, timeout=60)
    assert (done.returncode, b"Interrupted" in done.stdout) == (1, True)


def test_a_closed_pipe_ends_quietly():
    done = subprocess.run(f"yes | {sys.executable} -m ftlog analyze --tee | head -n 1", shell=True, capture_output=True)
    assert (done.stdout, done.stderr) == (b"y\n", b"")


def test_run_writes_its_files_after_its_reader_has_left(tmp_path):
    command = f"{sys.executable} -m ftlog run --output report.txt -- sh -c 'seq 100000; exit 7' | head -n 1"
    done = subprocess.run(command, shell=True, capture_output=True, cwd=tmp_path)
    assert (done.stdout, b"status 7" in done.stderr, b"lost" in done.stderr) == (b"1\n", True, False)
    assert "status 7" in (tmp_path / "report.txt").read_text()


def test_run_keeps_the_status_and_the_streams_apart():
    status, out, error = ftlog_command("run", "--", "sh", "-c", "echo one; echo two >&2; exit 7")
    assert (status, out, error.splitlines()[0]) == (7, "one\n", "two")
    assert "status 7" in error


@pytest.mark.parametrize("redirection", [">>log 2>&1", ">>log 2>errors", ">>log", "2>>log", ">/dev/null 2>&1"])
def test_run_diagnoses_what_the_job_prints_into_a_file_and_nothing_older(redirection, tmp_path):
    (tmp_path / "log").write_bytes(CRASH)
    (tmp_path / "train.py").write_text("print('a bar', end='\\rwith no end')\nprint()\nimport no_such_package\n")
    command = f"{sys.executable} -m ftlog run --format json --output report -- {sys.executable} train.py {redirection}"
    status = subprocess.run(command, shell=True, cwd=tmp_path, capture_output=True).returncode
    findings = json.loads((tmp_path / "report").read_text())["findings"]
    assert (status, [each["class"] for each in findings]) == (1, ["env.missing-package"])


@pytest.mark.parametrize(
    ("name", "status", "expected"), [("KILL", -9, "memory.host-ram"), ("SEGV", -11, "system.segfault")]
)
def test_run_names_a_death_that_prints_nothing(name, status, expected):
    got, _, out = ftlog_command("run", "--format", "json", "--", "sh", "-c", f"kill -{name} $$")
    assert (got, json.loads(out)["findings"][0]["class"]) == (status, expected)


def test_run_finds_the_script_and_its_arguments(tmp_path):
    (tmp_path / "train.py").write_text(
        "import argparse\nparser = argparse.ArgumentParser()\nparser.add_argument('--size', default=1)\n"
        "args = parser.parse_args()\nTrainingArguments('out', per_device_train_batch_size=args.size)\n"
    )
    status, _, out = ftlog_command(
        "run", "--case", "case.yaml", "--", sys.executable, "train.py", "--size", "24", cwd=tmp_path
    )
    assert (status, "script.undefined-name" in out) == (1, True)
    assert "per_device_train_batch_size: 24" in (tmp_path / "case.yaml").read_text()


def test_run_does_not_wait_for_a_helper_that_the_job_leaves():
    with started("run", "--", "sh", "-c", "exec 3<&0; cat <&3 & echo done") as wrapper:
        assert wrapper.wait() == 0


def test_run_says_when_the_command_does_not_exist():
    status, _, error = ftlog_command("run", "--", "no-such-program")
    assert (status, "cannot start" in error) == (127, True)


def test_the_shell_can_complete_a_class():
    asking = {"_FTLOG_COMPLETE": "bash_complete", "COMP_WORDS": "ftlog explain index.l", "COMP_CWORD": "2"}
    assert ftlog_command(env=os.environ | asking)[1].split() == ["plain,index.label"]


def test_run_starts_the_job_where_no_pseudo_terminal_is_left(tmp_path):
    code = "import os; from ftlog.cli import main; os.openpty = lambda: open('absent'); main()"
    keyboard, terminal = os.openpty()
    command = [sys.executable, "-c", code, "run", "--", "touch", "ran"]
    status = subprocess.run(command, stdout=terminal, stderr=terminal, cwd=tmp_path).returncode
    os.close(keyboard)
    os.close(terminal)
    assert (status, (tmp_path / "ran").exists()) == (0, True)
