"""What was not read is never called ok."""

import gzip
import io
import json
import os
import random
import subprocess
import sys
import tarfile
import zipfile

import pytest

import ftlog
from ftlog.diagnosis.analysis import diagnose
from ftlog.diagnosis.rules.library import built_in
from ftlog.sources.logs import read_logs
from ftlog.triage.runs import examine_runs
from support import FILLER, ftlog_command, report_of, tar_of, zip_of

HEALTHY = "".join(f"Epoch {epoch}/3 loss: 0.5\n" for epoch in (1, 2, 3)).encode()
CRASH = (
    b'Traceback (most recent call last):\n  File "a.py", line 3, in <module>\n    go()\nZeroDivisionError: by zero\n'
)
NOISE = random.Random(0).randbytes(5000)


def notebook(output):
    cell = {"cell_type": "code", "source": ["go()"], "outputs": [output]}
    return json.dumps({"cells": [cell]}, indent=1).encode()


CRASHED = notebook({"output_type": "error", "ename": "ZeroDivisionError", "traceback": CRASH.decode().splitlines()})


def nested(data):
    for _ in range(7):
        data = gzip.compress(data)
    return data


def locked(first):
    data = bytearray(zip_of({"0.log": first, "1.log": CRASH}))
    data[data.rindex(b"PK\1\2") + 8] |= 1
    return bytes(data)


def other_method(first):
    with zipfile.ZipFile(file := io.BytesIO(zip_of({"0.log": first})), "a") as archive:
        archive.writestr("1.log", CRASH, zipfile.ZIP_LZMA)
    return file.getvalue()


def linked(first, name="1.log", target="/scratch/gone.log"):
    with tarfile.open(fileobj=(file := io.BytesIO(tar_of({"0.log": first}))), mode="a") as archive:
        link = tarfile.TarInfo(name)
        link.type, link.linkname = tarfile.SYMTYPE, target
        archive.addfile(link)
    return file.getvalue()


def overwritten(data, at):
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


# Each holds a log that can be read, and then something that cannot.
PARTLY_READ = {
    "nested": lambda first: zip_of({"0.log": first, "1.log.gz": nested(CRASH)}),
    "password": locked,
    "method": other_method,
    "cut gzip": lambda first: gzip.compress(first + FILLER.encode())[:-20],
    "cut member": lambda first: zip_of({"0.log": first, "1.log.gz": gzip.compress(CRASH)[:15]}),
    "tar cut between members": lambda first: tar_of({"0.log": first, "1.log": CRASH})[:1024],
    "tar cut in a header": lambda first: tar_of({"0.log": first, "1.log": CRASH})[:1100],
    "tar with a bad header": lambda first: overwritten(tar_of({"0.log": first, "1.log": CRASH}), 1030),
    "tar with a bad checksum": lambda first: overwritten(tar_of({"0.log": first, "a.bin": NOISE * 200}, "gz"), -6),
    "binary log": lambda first: tar_of({"0.log": first, "slurm-7.out": NOISE}),
    "other archive": lambda first: zip_of({"0.log": first, "more.7z": b"7z\xbc\xaf\x27\x1c" + NOISE}),
    "cut notebook": lambda first: zip_of({"0.log": first, "a.ipynb": CRASHED[:90]}),
    "link": linked,
}


@pytest.mark.parametrize("kind", PARTLY_READ)
def test_with_a_part_unread_only_a_failure_is_reported(kind):
    with pytest.raises(ftlog.InputError, match="cannot tell"):
        report_of(PARTLY_READ[kind](HEALTHY))
    report = report_of(PARTLY_READ[kind](CRASH))
    assert "ZeroDivisionError" in report.cause.summary and report.notes


@pytest.mark.parametrize("kind", PARTLY_READ)
def test_triage_counts_a_partly_read_run_as_unreadable(kind, tmp_path):
    for name, first in (("healthy", HEALTHY), ("crashed", CRASH)):
        (tmp_path / name).mkdir()
        (tmp_path / name / "logs").write_bytes(PARTLY_READ[kind](first))
    verdicts = examine_runs(tmp_path, ["healthy", "crashed"], (), ())
    assert [(each.status, bool(each.problems)) for each in verdicts] == [("unreadable", True), ("failed", True)]


@pytest.mark.parametrize(
    ("name", "data", "status"),
    [
        ("1.log", NOISE, "unreadable"),
        ("1.log.gz", gzip.compress(CRASH)[:15], "unreadable"),
        ("1.log", None, "unreadable"),
        (".1.log", CRASH, "failed"),
        ("a.ipynb", CRASHED, "failed"),
        ("optimizer", NOISE, "ok"),
        ("unrun.ipynb", notebook({}), "ok"),
    ],
    ids=["binary", "cut", "dead link", "hidden", "notebook", "weights", "no outputs"],
)
def test_a_file_beside_a_healthy_log_in_triage(name, data, status, tmp_path):
    (run := tmp_path / "run").mkdir()
    (run / "0.log").write_bytes(HEALTHY)
    (run / name).write_bytes(data) if data else (run / name).symlink_to("nowhere")
    assert examine_runs(tmp_path, ["run"], (), ())[0].status == status


def test_the_command_exits_with_2_and_names_what_was_not_read():
    status, out, error = ftlog_command("analyze", stdin=locked(HEALTHY))
    assert (status, out) == (2, "") and "1.log has a password" in error


def test_a_log_past_the_size_limit_is_not_ok():
    transcripts, _ = read_logs([io.BytesIO(gzip.compress(HEALTHY + FILLER.encode() * 9))], built_in().scanner, 1 << 19)
    with pytest.raises(ftlog.InputError, match="the rest was not read"):
        diagnose(transcripts, built_in())


@pytest.mark.parametrize(
    "data",
    [
        tar_of({"0.log": HEALTHY, "._0.log": NOISE, "optimizer": NOISE, "events.out.tfevents.1": NOISE}, "gz"),
        zip_of({"0.log": HEALTHY, "loss_log.png": NOISE, "unrun.ipynb": notebook({}), "1.log": b""}),
        linked(HEALTHY, "latest.log", "0.log"),
        linked(HEALTHY, "wandb/debug-core.log"),
    ],
    ids=["tar", "zip", "link inside", "wandb"],
)
def test_what_is_no_log_spoils_no_verdict(data):
    assert report_of(data).status == "ok"


def test_a_crashed_notebook_counts_beside_a_healthy_log(tmp_path):
    (log := tmp_path / "run.log").write_bytes(HEALTHY)
    (crashed := tmp_path / "a.ipynb").write_bytes(CRASHED)
    for report in (ftlog.analyze(log, crashed), ftlog.analyze(crashed, log), ftlog.analyze(log, script=crashed)):
        assert "ZeroDivisionError" in report.cause.summary


def test_a_notebooks_saved_crash_yields_to_the_jobs_own_outcome(tmp_path):
    (crashed := tmp_path / "a.ipynb").write_bytes(CRASHED)
    report = report_of(HEALTHY, script=crashed, exit_code=0)
    assert report.status == "ok" and "a.ipynb hold a failure" in report.notes[-1]
    assert "KeyError" in report_of(CRASH.replace(b"ZeroDivision", b"Key"), script=crashed).cause.summary


def test_triage_is_no_success_beside_an_unreadable_run(tmp_path):
    (tmp_path / "healthy.log").write_bytes(HEALTHY)
    (tmp_path / "other.log").write_bytes(NOISE)
    assert ftlog_command("triage", tmp_path, "--workers", "1")[0] == 2
    assert ftlog_command("triage", tmp_path, "--workers", "1", "--exit-zero")[0] == 0


@pytest.mark.parametrize("output", [NOISE, gzip.compress(HEALTHY * 999)[:-20]], ids=["binary", "cut"])
def test_run_says_when_only_the_status_was_read(output, tmp_path):
    (tmp_path / "result").write_bytes(output)
    command = [sys.executable, "-m", "ftlog", "run", "--format", "json", "--", "cat", tmp_path / "result"]
    done = subprocess.run(command, capture_output=True)
    assert (done.returncode, done.stdout) == (0, output)
    assert "rests on its exit status" in json.loads(done.stderr)["notes"][0]


def test_output_that_tee_passed_on_unread_is_not_ok(tmp_path):
    os.mkfifo(script := tmp_path / "train.py")  # the analysis waits for it, while the output flows
    command = [sys.executable, "-m", "ftlog", "analyze", "--tee", "--script", script]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as tee:
        tee.stdin.write(HEALTHY + FILLER.encode() * 40 + CRASH)
        tee.stdin.close()
        script.write_text("print(1)")
        assert b"cannot tell" in tee.stderr.read()
    assert tee.returncode == 2


def test_a_finished_job_whose_caught_traceback_comes_last_is_ok_under_run():
    job = f"import traceback\nprint({HEALTHY.decode()!r})\ntry: raise ConnectionError('chat is down')\nexcept OSError: traceback.print_exc()"
    assert "ok: no failure found" in ftlog_command("run", "--", sys.executable, "-c", job)[2]
