"""The same job, with and without ftlog, has the same bytes, status, signals and files."""

import os
import pty
import shlex
import signal
import subprocess
import sys
import termios
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from fcntl import ioctl
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ftlog.job.sidecar import read_some

FTLOG = [sys.executable, "-m", "ftlog"]
RUN = [*FTLOG, "run", "--format", "json", "--"]
TEE = shlex.join([*FTLOG, "analyze", "--tee", "--format", "json"])
PRELUDE = """
import os, resource, signal, subprocess, sys, time
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
def note(name, text=""):
    with open(name, "a") as file: file.write(text)
def until(name):
    while not os.path.exists(name): time.sleep(0.02)
"""
# It is silent for longer than ftlog would wait for a job that has ended, and a second signal would show in its file.
SAVER = """
signal.signal({number}, lambda *_: note("signals", "x"))
print("ready", flush=True)
until("signals"); print("saving", flush=True); time.sleep(1.5); print("saved", flush=True); note("checkpoint"); sys.exit(5)
"""


def python(code):
    return [sys.executable, "-u", "-c", PRELUDE + code]


def without_report(output):
    before, found, rest = output.partition(b'\n{\n  "schema"')
    return before + rest.partition(b"\n}\n")[2] if found else output


def default_signals():
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)


def files_in(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def outcome(command, act=None, stdin=b"", **options):
    """`act` is called with the process and its folder, once the job has printed "ready"."""
    options = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE) | options
    with TemporaryDirectory() as folder:
        job = subprocess.Popen(
            command, cwd=folder, bufsize=0, start_new_session=True, preexec_fn=default_signals, **options
        )
        try:
            if act:
                assert job.stdout.readline() == b"ready\n"
                act(job, Path(folder))
            out, error = job.communicate(stdin, timeout=120)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(job.pid, signal.SIGKILL)
        out, error = out or b"", error or b""
        if "--tee" in command[-1] or options["stderr"] == subprocess.STDOUT:
            out = without_report(out)
        return {"out": out, "error": without_report(error), "status": job.returncode, "files": files_in(folder)}


def same_under_run(command, act=None, **options):
    alone = outcome(command, act, **options)
    assert outcome([*RUN, *command], act, **options) == alone
    return alone


def in_shell(line):
    return ["bash", "-c", f"trap : INT TERM HUP QUIT USR1; {line}; exit ${{PIPESTATUS[0]}}"]


WRITES = st.lists(
    st.tuples(st.sampled_from([1, 2]), st.binary(max_size=30), st.sampled_from([1, 1, 20_000])), max_size=8
)
ENDINGS = st.integers(0, 255) | st.sampled_from([-signal.SIGTERM, -signal.SIGKILL, -signal.SIGINT, -signal.SIGPIPE])


def writer(writes, ending):
    return python(f"""
note("input", sys.stdin.buffer.read().hex())
for stream, data, times in {writes!r}:
    with open(stream, "wb", closefd=False) as file: file.write(data * times)
for number in (signal.SIGINT, signal.SIGPIPE): signal.signal(number, signal.SIG_DFL)
os._exit({ending}) if {ending} >= 0 else os.kill(os.getpid(), -{ending})
""")


@settings(max_examples=20, deadline=None)
@given(WRITES, ENDINGS, st.binary(), st.sampled_from([subprocess.PIPE, subprocess.STDOUT]))
def test_run_changes_no_byte_status_or_file(writes, ending, stdin, stderr):
    alone = same_under_run(writer(writes, int(ending)), stdin=stdin, stderr=stderr)
    assert (alone["status"], alone["files"]) == (ending, {"input": stdin.hex().encode()})


@settings(max_examples=10, deadline=None)
@given(WRITES, st.integers(0, 255))
def test_tee_changes_no_byte_status_or_file(writes, status):
    job = shlex.join(writer(writes, status))
    assert outcome(in_shell(f"{job} 2>&1 | {TEE} 2>/dev/null")) == outcome(in_shell(f"{job} 2>&1"))


def to_pid(pid, number):
    os.kill(pid, number)


def to_each(pid, number):
    """As Slurm and systemd do."""
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    for each in (pid, *map(int, children)):
        os.kill(each, number)


@pytest.mark.parametrize(
    ("send", "name"),
    [(os.killpg, "TERM"), (os.killpg, "INT"), (os.killpg, "RTMIN"), (to_each, "TERM"), (to_pid, "TERM"), (to_pid, "INT"),
     (to_pid, "HUP"), (to_pid, "USR1"), (to_pid, "XCPU")],
)  # fmt: skip
def test_run_delivers_a_signal_once(send, name):
    number = int(getattr(signal, f"SIG{name}"))
    alone = same_under_run(python(SAVER.format(number=number)), lambda job, _: send(job.pid, number))
    assert (alone["status"], alone["files"]) == (5, {"signals": b"x", "checkpoint": b""})


def test_run_delivers_each_of_several_signals():
    def act(job, _):
        for send in (os.killpg, to_pid, to_pid, os.killpg, to_pid):
            send(job.pid, signal.SIGUSR1)
            assert job.stdout.readline() == b"heard\n"
            time.sleep(0.5)

    code = "signal.signal(signal.SIGUSR1, lambda *_: print('heard')); print('ready'); sys.stdin.read()"
    assert same_under_run(python(code), act)["out"] == b""


def test_a_job_that_makes_its_own_group_still_hears_the_groups_signal():
    code = "os.setpgid(0, 0) if os.getpgrp() != os.getpid() else None" + SAVER.format(number=15)
    assert same_under_run(python(code), lambda job, _: os.killpg(job.pid, 15))["files"]["signals"] == b"x"


@pytest.mark.parametrize("send", [to_pid, os.killpg])
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_signal_that_the_job_does_not_handle_ends_it(send, number):
    alone = same_under_run(python("print('ready'); time.sleep(600)"), lambda job, _: send(job.pid, number))
    assert alone["status"] == -number


def test_an_ignored_signal_stays_ignored():
    job = python("print(signal.getsignal(signal.SIGHUP) == signal.SIG_IGN)")
    assert outcome(["nohup", *RUN, *job])["out"] == b"True\n"


def test_a_crash_of_ftlog_spares_the_job():
    def act(job, folder):
        job.send_signal(signal.SIGSEGV)
        job.wait()
        (folder / "go").touch()

    command = ["sh", "-c", 'ulimit -c 0; exec "$@"', "-", *RUN, *python("print('ready'); until('go'); print('done')")]
    assert outcome(command, act)["out"] == b"done\n"


@pytest.mark.parametrize("name", ["TERM", "INT", "HUP", "QUIT", "USR1"])
def test_tee_lets_a_job_save(name):
    number = int(getattr(signal, f"SIG{name}"))
    job = shlex.join(python(SAVER.format(number=number)))
    alone, teed = (
        outcome(in_shell(line), lambda shell, _: os.killpg(shell.pid, number)) for line in (job, f"{job} | {TEE}")
    )
    assert teed == alone
    assert "checkpoint" in alone["files"]


def test_tee_lets_a_job_save_when_the_signal_ends_its_reader():
    line = f"{shlex.join(python(SAVER.format(number=2)))} | {TEE} --output report | cat"
    assert {"checkpoint", "report"} < outcome(in_shell(line), lambda job, _: os.killpg(job.pid, 2))["files"].keys()


def test_a_signal_while_tee_starts_lets_the_job_save_too():
    tee = python("""
from ftlog.cli import main, streams
start = streams.Relay
streams.Relay = lambda *args, **options: (start(*args, **options), signal.raise_signal(2), note("started"))[0]
main(["analyze", "--tee"])
""")
    job = python('until("started"); print("saving"); time.sleep(1.5); print("saved"); note("checkpoint")')
    assert "checkpoint" in outcome(in_shell(f"{shlex.join(job)} | {shlex.join(tee)} | true"))["files"]


@pytest.mark.parametrize("meanwhile", ["time.sleep(0.02)", "print(end='.', file=sys.stderr); time.sleep(0.02)"])
def test_a_child_outlives_the_job_and_prints(meanwhile):
    def act(job, folder):
        job.wait(120)
        (folder / "go").touch()

    code = f"""
print("ready")
if not os.fork():
    while not os.path.exists("go"): {meanwhile}
    print("uploading " * 50_000); print("late", file=sys.stderr); note("uploaded")
"""
    alone, wrapped = (outcome([*prefix, *python(code)], act) for prefix in ([], RUN))
    for each in (alone, wrapped):
        each["error"] = each["error"].lstrip(b".")
    assert wrapped == alone
    assert "uploaded" in alone["files"]


def test_a_slow_reader_gets_all_of_the_jobs_output_before_the_report():
    with subprocess.Popen(
        [*RUN, *python("print('x' * 120_000)")], stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    ) as job:
        job.stdout.peek()
        time.sleep(2)
        assert job.stdout.read().startswith(b"x" * 120_000 + b"\n\n{")


def test_a_reader_that_takes_nothing_does_not_keep_a_terminated_job():
    def act(job, _):
        time.sleep(0.5)
        job.terminate()
        job.wait(120)

    assert outcome([*RUN, *python("print('ready')\nwhile True: print('x' * 999)")], act)["status"] == -signal.SIGTERM


@pytest.mark.parametrize(("ending", "status"), [("exit 0", 0), ("exit 7", 7), ("kill $$", -15)])
@pytest.mark.parametrize("trouble", ["full disk", "closed pipe"])
def test_the_status_is_kept_where_nothing_can_be_printed(trouble, ending, status):
    reader, writer = os.pipe()
    os.close(reader)
    command = [*FTLOG, "run", "--output", "report", "--", "sh", "-c", f"echo a; echo b >&2; {ending}"]
    with open(writer, "wb") as closed, open("/dev/full", "wb") as full:
        target = full if trouble == "full disk" else closed
        result = outcome(command, stdout=target, stderr=target)
    assert (result["status"], [*result["files"]]) == (status, ["report"])


def on_terminal(command, act=None):
    """What the screen is sent, the status and the files. `act` is called once the job has made the file "ready"."""

    def take_terminal():
        default_signals()
        ioctl(0, termios.TIOCSCTTY, 0)

    keyboard, terminal = pty.openpty()
    resize(keyboard, 31, 93)
    with TemporaryDirectory() as folder, ThreadPoolExecutor() as pool, open(keyboard, "rb"):
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
        job = subprocess.Popen(command, cwd=folder, start_new_session=True, preexec_fn=take_terminal, **streams)
        os.close(terminal)
        screen = pool.submit(lambda: b"".join(iter(lambda: read_some(keyboard), b"")))
        try:
            while act and not Path(folder, "ready").exists() and job.poll() is None:
                time.sleep(0.02)
            if act:
                act(keyboard)
            job.wait(120)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(job.pid, signal.SIGKILL)
        return screen.result().partition(b'\r\n{\r\n  "schema"')[0], job.returncode, files_in(folder)


def resize(keyboard, rows, columns):
    ioctl(keyboard, termios.TIOCSWINSZ, b"".join(each.to_bytes(2, sys.byteorder) for each in (rows, columns, 0, 0)))


@pytest.mark.parametrize(
    ("code", "act", "expected"),
    [
        ("print([os.isatty(n) for n in range(3)], *os.get_terminal_size(2), end='\\r\\t\\n')", None, b"[True, True, True] 93 31"),
        ("for n in range(2000): print(n, file=(sys.stdout, sys.stderr)[n % 2])", None, b"1998\r\n1999\r\n"),
        ("note('ready'); print(input()[::-1], open('/dev/tty').readline())", lambda keys: os.write(keys, b"abc\nd\n"), b"cba d"),
        ("signal.signal(2, lambda *_: note('heard', 'x')); note('ready'); until('heard'); time.sleep(1); print(open('heard').read())",
         lambda keys: os.write(keys, b"\x03"), b"^Cx\r\n"),
        ("signal.signal(signal.SIGWINCH, lambda *_: os.get_terminal_size() == (120, 50) and note('new'))\n"
         "note('ready'); until('new'); print('redrawn')", lambda keys: resize(keys, 50, 120), b"redrawn"),
    ],
    ids=["size", "order", "typing", "ctrl-c", "resize"],
)  # fmt: skip
def test_on_a_terminal_the_job_still_has_one(code, act, expected):
    alone = on_terminal(python(code), act)
    assert on_terminal([*RUN, *python(code)], act) == alone
    assert expected in alone[0]


def test_a_redirected_stream_stays_apart_from_the_terminal():
    job = python("print(os.isatty(1)); print(os.isatty(2), file=sys.stderr)")
    result = on_terminal(["sh", "-c", 'exec "$@" 2>errors', "-", *RUN, *job])
    assert (result[:2], without_report(result[2]["errors"])) == ((b"True\r\n", 0), b"False\n")


def redirected(redirection, command):
    return ["bash", "-c", f'echo before >out; "$@" {redirection}', "-", *command]


@pytest.mark.parametrize("redirection", [">out", ">>out", "1<>out", "2>>out >&2"])
def test_a_redirected_job_has_the_file_itself(redirection):
    job = python("""
print("a long first line"); os.fsync(1); size = sys.stdout.tell()
sys.stdout.seek(2); print(size, os.fstat(1).st_size); os.ftruncate(1, 15)
""")
    alone, wrapped = (outcome(redirected(redirection, [*prefix, *job])) for prefix in ([], RUN))
    if "2>" in redirection:
        wrapped["files"]["out"] = without_report(wrapped["files"]["out"])
    assert wrapped == alone
    assert (alone["status"], len(alone["files"]["out"])) == (0, 15)


def test_a_job_meets_a_full_device_as_it_would_alone():
    alone, wrapped = (outcome(redirected(">/dev/full", [*prefix, "seq", "99999"])) for prefix in ([], RUN))
    assert (wrapped, alone["status"]) == (alone, 1)


def test_a_logger_that_swallows_the_error_of_a_full_device_still_fails_the_job(monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    job = [sys.executable, "-c", "import logging, sys; logging.basicConfig(stream=sys.stdout); logging.error('step')"]
    assert [outcome(redirected(">/dev/full", [*prefix, *job]))["status"] for prefix in ([], RUN)] == [120, 120]


def test_output_that_is_cut_short_without_an_error_is_no_success():
    job = [*RUN, *python("os.write(1, b'x' * 2_000_000)")]
    result = outcome(["bash", "-c", 'ulimit -f 1024; "$@" >out', "-", *job])
    assert (result["status"], b"output was lost" in result["error"]) == (74, True)


def test_tee_says_that_output_was_lost_whatever_becomes_of_the_report():
    result = outcome(redirected(">/dev/full", shlex.split(f"{TEE} --exit-zero")), stdin=b"step 1\n")
    assert (result["status"], b"output was lost: No space left" in result["error"]) == (2, True)


def test_a_script_with_no_first_line_starts_and_a_broken_program_does_not(tmp_path):
    for name, text in {"true": '[[ $1 == "a b" ]] && echo "$NAME"; exit 4', "program": "\0\necho ran"}.items():
        (tmp_path / name).write_text(text)
        (tmp_path / name).chmod(0o755)
    script = outcome([*RUN, "NAME=x=1", f"PATH={tmp_path}:{os.environ['PATH']}", "true", "a b"])
    program = outcome([*RUN, str(tmp_path / "program")])
    assert (script["status"], script["out"], program["status"], program["out"]) == (4, b"x=1\n", 126, b"")


def test_the_status_is_kept_where_the_parent_ignores_its_children():
    parent = python("signal.signal(signal.SIGCHLD, signal.SIG_IGN); os.execv(sys.argv[1], sys.argv[1:])")
    assert outcome([*parent, *RUN, "sh", "-c", "exit 7"])["status"] == 7
