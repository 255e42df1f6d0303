"""Whatever is in the folder of --record, the job runs and nothing of value is lost."""

import os
import shutil
import socket
import subprocess
import sys

import pytest

from ftlog.job.folder_lock import FolderLock
from ftlog.job.recording import Recording
from ftlog.run.case import load_case
from ftlog.sources.probe.folder import ProbeFolder
from ftlog_probe.core import events
from ftlog_probe.core.config import Config
from support import ftlog_command, report_of, traceback_of


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def record(folder, error="", has_batches=False):
    recording = Recording(folder, watches_stalls=False)
    recording.start()
    if has_batches:
        (recording.folder.path / "rank0-1-1.safetensors").write_text(error)
    recording.seen()
    recording.close(report_of(traceback_of("/job/train.py|main|step()", error=error) if error else "done\n"))
    recording.release()
    return recording


def failures(folder):
    return [load_case(path).get("failure.message") for path in sorted(folder.glob("earlier-*/case.yaml"))]


def test_a_crash_outlives_a_mistyped_script_and_a_resumed_job(run, tmp_path):
    run("raise RuntimeError('in the night')")
    before = contents(tmp_path / "box")
    ftlog_command("run", "--record", "box", "--", sys.executable, "trian.py", cwd=tmp_path)
    assert run("pass").status == 0
    assert contents(tmp_path / "box/earlier-1") == before
    assert ProbeFolder.beside(tmp_path / "box/earlier-1/case.yaml")
    assert "failure.class" not in load_case(tmp_path / "box/case.yaml")


def test_a_job_whose_interpreter_is_missing_moves_nothing(tmp_path):
    record(tmp_path / "box", "ValueError: crash", has_batches=True)
    before = contents(tmp_path / "box")
    (tmp_path / "job").write_text("#!/no/such/python\n")
    (tmp_path / "job").chmod(0o755)
    assert ftlog_command("run", "--record", "box", "--", "./job", cwd=tmp_path)[0] == 127
    assert contents(tmp_path / "box") == before


def test_few_recordings_are_kept_and_failed_starts_push_out_no_crash(tmp_path):
    for number in range(5):
        record(tmp_path, f"ValueError: crash {number}", has_batches=True)
    for error in [*(f"NameError: typo {number}" for number in range(22)), *["NameError: again"] * 3, "", "", ""]:
        record(tmp_path, error)
    kept = failures(tmp_path)
    assert sorted(path.read_text()[-1] for path in tmp_path.rglob("*.safetensors")) == ["2", "3", "4"]
    assert (len(kept), kept.count("NameError: again"), None in kept) == (23, 1, False)


def test_an_earlier_recording_that_the_user_has_added_to_stays(tmp_path):
    for _ in range(2):
        record(tmp_path, "ValueError: the same")
    (tmp_path / "earlier-1/notes.txt").write_text("mine")
    before = contents(tmp_path / "earlier-1")
    for _ in range(2):
        record(tmp_path, "ValueError: the same")
    assert (contents(tmp_path / "earlier-1"), len(failures(tmp_path))) == (before, 2)


@pytest.mark.parametrize("is_after_a_run", [False, True])
@pytest.mark.parametrize("name", ["case.yaml", "recorded/takes.wav"])
def test_the_users_files_stay_where_they_are_and_the_recording_goes_beside_them(tmp_path, name, is_after_a_run):
    if is_after_a_run:
        record(tmp_path)
    (tmp_path / name).parent.mkdir(exist_ok=True)
    with (tmp_path / name).open("a") as file:
        file.write("lora: {r: 4}\n")
    before = contents(tmp_path)
    assert [record(tmp_path).case for _ in range(2)] == [tmp_path / "recording-2/case.yaml"] * 2
    assert before.items() < contents(tmp_path).items()


def test_a_case_whose_batches_were_removed_is_set_aside_like_any_other(tmp_path):
    record(tmp_path, "ValueError: crash")
    shutil.rmtree(tmp_path / "recorded")
    assert (record(tmp_path).case, failures(tmp_path)) == (tmp_path / "case.yaml", ["ValueError: crash"])


def test_a_case_that_the_job_writes_there_itself_is_kept(run, tmp_path):
    job = run("open('box/case.yaml', 'w').write('its own')")
    assert (job.status, (tmp_path / "box/case.yaml").read_text()) == (0, "its own")
    assert "The settings are in box/case.ftlog-1.yaml." in job.report["notes"]


def test_two_jobs_in_one_folder_are_both_recorded(run, tmp_path):
    job = run("""
        import subprocess, sys
        inner = [sys.executable, "-c", "raise KeyError('second')"]
        subprocess.run([sys.executable, "-m", "ftlog", "run", "--record", "box", "--", *inner], capture_output=True)
        raise ValueError("first")
    """)
    messages = [load_case(tmp_path / f"box/{name}case.yaml").get("failure.message") for name in ("", "recording-2/")]
    assert (job.status, messages) == (1, ["ValueError: first", "KeyError: 'second'"])


@pytest.mark.parametrize(
    ("host", "is_fresh", "is_free"),
    [("other", True, False), ("other", False, True), (socket.gethostname(), True, True)],
)
def test_a_lock_file_without_a_flock_holds_only_for_a_living_job_on_another_machine(tmp_path, host, is_fresh, is_free):
    (tmp_path / ".ftlog-lock").write_text(host)
    os.utime(tmp_path / ".ftlog-lock", None if is_fresh else (0, 0))
    assert (record(tmp_path).case.parent == tmp_path) == is_free


def test_a_lock_is_free_again_once_it_is_released(tmp_path):
    lock = FolderLock(tmp_path)
    with pytest.raises(BlockingIOError):
        FolderLock(tmp_path)
    lock.release()
    assert record(tmp_path).case.parent == tmp_path


@pytest.mark.parametrize(("limit", "folder"), [("0", "box"), ("unlimited", "file"), ("unlimited", "file/box")])
def test_a_job_runs_where_no_recording_can_be_made(tmp_path, limit, folder):
    record(tmp_path / "box", "ValueError: crash", has_batches=True)
    (tmp_path / "file").write_text("mine")
    before = contents(tmp_path)
    command = [sys.executable, "-m", "ftlog", "run", "--record", folder, "--stall", "600", "--", "echo", "trained"]
    limited = ["bash", "-c", f'ulimit -f {limit}; exec "$@"', "-", *command]
    done = subprocess.run(limited, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout, "cannot record in" in done.stderr) == (0, "trained\n", True)
    assert contents(tmp_path) == before


def test_no_event_is_lost_that_is_written_while_the_journal_is_read(tmp_path):
    """A long line becomes visible a page at a time."""
    folder, count = ProbeFolder(tmp_path), 3000
    probe = folder.configure(Config())
    script = f"from ftlog_probe.core import events, journal\nfor n in range({count}): journal.emit(events.Fault(f'{{n:20000}}'))"
    with subprocess.Popen([sys.executable, "-c", script], env=os.environ | probe) as job:
        while job.poll() is None:
            folder.read()
    folder.read()
    assert [int(each.what) for each in folder.of(events.Fault)] == list(range(count))
