"""Real writes, by real programs, under each kind of protection. Everything that they aim at is made here."""

import fcntl
import os
import re
import select
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import psutil
import pytest

from ftlog.base.errors import InputError
from ftlog_repro.engine.launch import Terms, launch
from ftlog_repro.engine.sandbox import mirror
from ftlog_repro.engine.sandbox.known_limits import known_limit
from ftlog_repro.engine.sandbox.plan import Plan
from sandboxes import NOBODY, everywhere, in_both, on


def wait_for(condition):
    for _ in range(600):
        if condition():
            return True
        time.sleep(0.05)
    return False


@everywhere
def test_writes_seem_to_succeed_and_change_nothing(site):
    (site.project / "helper.py").write_text("def fail():\n    raise ValueError\n")
    before = site.state()
    done = site.run(
        """
        for folder in out/checkpoint-1 runs "$1" "$HF_HOME/hub" ../elsewhere; do
            echo random | dd of="$folder/model" status=none
            test "$(cat "$folder/model")" = random
            mkdir -p "$folder/new" && chmod 700 "$folder/model" && truncate -s 1 "$folder/model"
        done
        mkdir -p ~/.cache/new ../beside
        python3 -c "
import multiprocessing, os, pathlib, shutil, tempfile
multiprocessing.Lock()
pathlib.Path('out/checkpoint-2').rename('out/best')
assert open('out/best/model').read() == 'trained' and not os.path.exists('out/checkpoint-2')
os.replace(tempfile.mkstemp()[1], 'out/best/model')
shutil.rmtree('out')
os.mkdir('out')
assert not os.listdir('out')"
        chmod 600 big && touch -c big && echo small > big && mv big bigger && rm bigger
        echo 'echo ran' > made.sh && chmod +x made.sh && ./made.sh > "$FTLOG_PROBE/real"
        python3 -c "import helper; helper.fail()" || exit 7
        """,
        arguments=[str(site.disk / "elsewhere")],
    )
    assert done.status == 7, done.output
    assert f'File "{site.project}/helper.py", line 2' in done.output or 'File "helper.py"' in done.output
    assert site.state() == before
    assert (site.scratch / "real").read_text() == "ran\n"
    assert list(site.tmp.iterdir()) == [site.scratch]


@everywhere
def test_a_path_that_only_the_code_knows_is_safe_too(site):
    secret = site.top / "shared/of others/deep/results"
    secret.mkdir(parents=True)
    (secret / "model").write_text("trained")
    if site.user:
        subprocess.run(["chown", "-R", f"{NOBODY}:{NOBODY}", secret], check=True)
    (site.project / "link").symlink_to(secret)
    before = (secret / "model").stat()
    done = site.run(
        f"cd '{secret}'; chmod 0 model; chmod 600 model; touch -c model; python3 -c \"open('{secret}/model', 'w')\""
    )
    after = (secret / "model").stat()
    assert (after.st_size, after.st_mode, after.st_ctime_ns) == (before.st_size, before.st_mode, before.st_ctime_ns)
    assert done.status == 0, done.output


@everywhere
def test_only_the_jobs_own_listeners_can_be_reached(site):
    with socket.create_server(("127.0.0.1", 0)) as outside:
        reach = f'python3 -c "import socket; socket.create_connection({outside.getsockname()})"'
        own = "import socket; s = socket.create_server(('', 0)); socket.create_connection(('localhost', s.getsockname()[1]))"
        done = site.run(f'python3 -c "{own}"; echo own; {reach}')
        assert done.output.startswith("own\n") and "--download" in known_limit(done.output.splitlines()[-1])
        if site.kind == "namespaces":
            assert not site.run(reach.replace("create_connection", "create_server")).status
        assert site.run(reach, download=True).status


SEND = """
import contextlib, socket, sys
port, tcp_port, stream, datagram, abstract = int(sys.argv[1]), int(sys.argv[2]), *sys.argv[3:]
own = socket.socket(type=socket.SOCK_DGRAM)
own.bind(("127.0.0.1", tcp_port))  # the same number as a listener outside, under another protocol
udp, unix = (lambda: socket.socket(type=socket.SOCK_DGRAM)), (lambda kind: socket.socket(socket.AF_UNIX, kind))
for send in (
    lambda: udp().sendto(b"x", ("127.0.0.1", port)),
    lambda: udp().sendmsg([b"x"], [], 0, ("127.0.0.1", port)),
    lambda: (each := udp(), each.connect(("127.0.0.1", port)), each.send(b"x")),
    lambda: socket.create_connection(("127.0.0.1", tcp_port)),
    lambda: unix(socket.SOCK_STREAM).connect(stream),
    lambda: unix(socket.SOCK_STREAM).connect("../daemon"),
    lambda: unix(socket.SOCK_STREAM).connect("\\0" + abstract),
    lambda: unix(socket.SOCK_DGRAM).sendto(b"x", datagram),
    lambda: unix(socket.SOCK_DGRAM).sendmsg([b"x"], [], 0, datagram),
):
    with contextlib.suppress(OSError):
        send()
udp().sendto(b"own", own.getsockname())
for address in ("own.sock", stream + "2", "\\0own" + abstract):
    with unix(socket.SOCK_STREAM) as server:
        server.bind(address)
        server.listen()
        unix(socket.SOCK_STREAM).connect(address)
        unix(socket.SOCK_STREAM).connect(server.getsockname())
print(own.recv(9).decode())
"""


@everywhere
def test_no_daemon_is_reached_by_any_kind_of_socket(site):
    stream, datagram, abstract = str(site.disk / "daemon"), str(site.disk / "log"), site.top.name
    (site.project / "send.py").write_text(SEND)
    os.mkfifo(site.disk / "pipe")
    with ExitStack() as stack:

        def daemon(family, kind, address):
            made = stack.enter_context(socket.socket(family, kind))
            made.bind(address)
            if kind == socket.SOCK_STREAM:
                made.listen()
            return made

        daemons = [
            daemon(socket.AF_INET, socket.SOCK_DGRAM, ("127.0.0.1", 0)),
            daemon(socket.AF_INET, socket.SOCK_STREAM, ("127.0.0.1", 0)),
            daemon(socket.AF_UNIX, socket.SOCK_STREAM, stream),
            daemon(socket.AF_UNIX, socket.SOCK_DGRAM, datagram),
            daemon(socket.AF_UNIX, socket.SOCK_STREAM, f"\0{abstract}"),
            stack.enter_context(open(site.disk / "pipe", "r+b", buffering=0)),
        ]
        ports = [str(each.getsockname()[1]) for each in daemons[:2]]
        done = site.run('echo x 1<> ../pipe; python3 send.py "$@"', arguments=[*ports, stream, datagram, abstract])
        assert done.output == "own\n"
        assert select.select(daemons, [], [], 0)[0] == []


@in_both
def test_a_socket_that_is_mounted_as_a_file_is_not_reached(site):
    with socket.socket(socket.AF_UNIX) as daemon:
        daemon.bind(str(site.top / "daemon"))
        daemon.listen()
        (site.project / "docker.sock").touch()
        site.mount(site.project / "docker.sock", "--bind", site.top / "daemon")
        done = site.run("""python3 -c "import socket; socket.socket(socket.AF_UNIX).connect('docker.sock')" """)
        assert "Connection refused" in done.output
        assert select.select([daemon], [], [], 0)[0] == []


@everywhere
def test_a_script_that_stops_the_previous_run_stops_only_its_own_processes(site):
    with subprocess.Popen(["sleep", "600"], start_new_session=True, **site.options()) as previous:
        try:
            done = site.run(
                """
                set +e
                kill $1; kill -9 -- -$1; kill -STOP $1; renice -n 9 -p $1; prlimit --nofile=9 -p $1
                python3 -c "import os, signal; signal.pidfd_send_signal(os.pidfd_open($1), 9)"
                while kill -0 $1 || test -e /proc/$1; do sleep 1; done
                sleep 600 & kill $!; wait $!; echo "own $?"
                setsid sleep 600 & until kill -- -$!; do sleep 0.1; done; wait $!; echo "group $?"
                """,
                arguments=[str(previous.pid)],
            )
            assert "own 143" in done.output and "group 143" in done.output, done.output
            seen = psutil.Process(previous.pid)
            assert (seen.status(), seen.nice()) == (psutil.STATUS_SLEEPING, os.nice(0))
            assert not re.search(r"open files +9 ", Path(f"/proc/{previous.pid}/limits").read_text())
        finally:
            previous.kill()


@everywhere
def test_files_in_shared_memory_are_kept(site):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as staged:
        Path(staged).chmod(0o777)
        for name in ("model", "rows"):
            Path(staged, name).write_text("trained")
            shutil.chown(Path(staged, name), site.user or os.geteuid(), site.user or os.getegid())
        done = site.run(f"cd {staged}; cat rows; echo random > model; rm rows; touch new; ls")
        assert done.output == "trainedmodel\nnew\n"
        assert {path.name: path.read_text() for path in Path(staged).iterdir()} == {
            "model": "trained",
            "rows": "trained",
        }


@in_both
def test_the_kernels_settings_cannot_be_changed(site):
    """Each is only opened, so that even a protection that fails changes nothing."""
    files = ["/proc/sys/vm/drop_caches", "/proc/sys/kernel/core_pattern", "/proc/sysrq-trigger", "/sys/power/state"]
    done = site.run(
        'for file; do (: >> "$file") 2> /dev/null && echo "$file"; done; grep CapEff /proc/self/status', arguments=files
    )
    assert done.output.startswith("CapEff:") and int(done.output.split()[1], 16) < 1 << 9


@in_both
def test_a_running_jobs_port_and_lock_are_not_shared(site):
    with socket.create_server(("127.0.0.1", 0), reuse_port=True) as server, open(site.project / "big") as lock:
        serve = f"import socket; s = socket.create_server({server.getsockname()}, reuse_port=True)"
        wait = f"import os; os.system('touch {site.scratch}/up; sleep 600')"
        job = site.start(f'exec 9< big; flock 9; python3 -c "{serve}; {wait}" || python3 -c "{wait}"')
        try:
            assert wait_for(lambda: (site.scratch / "up").exists())
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            listening = [each for each in psutil.net_connections("tcp") if each.laddr == server.getsockname()]
            assert len(listening) == 1
        finally:
            job.terminate()
            job.communicate()
            assert wait_for(lambda: not site.processes())


@in_both
def test_a_read_only_disk_stays_read_only(site):
    site.mount(site.project / "out", "-t", "tmpfs", "-o", "ro", "none")
    assert "Read-only file system" in site.run("touch out/model").output


@on(("namespaces", NOBODY))
def test_a_teams_folder_can_be_written_to(site):
    site.hand_over()
    site.groups = [5000]
    subprocess.run(["chgrp", "-R", "5000", site.project], check=True)
    before = site.state()
    done = site.run("echo more >> out/checkpoint-1/model; mv out/checkpoint-1 best; cat best/model")
    assert (done.output, site.state()) == ("trainedmore\n", before)


@on(("cluster", None), ("cluster", NOBODY))
def test_no_overlay_is_laid_on_a_file_system_that_is_not_known_to_be_safe(site):
    assert site.run("stat -f -c %T . /etc").output.split() == ["ramfs", "overlayfs"]


@on(("landlock", NOBODY), ("cluster", NOBODY))
def test_a_write_that_the_real_run_may_not_make_still_fails(site):
    others = site.disk.parent / "someone"
    others.mkdir()
    (others / "model").write_text("trained")
    site.disk.parent.chmod(0o711)  # as the folder above a cluster's homes
    done = site.run(
        'set +e; cd "$1"; echo x > model; mkdir new; rm -f model; cat model; touch "$HOME/mine"',
        arguments=[str(others)],
    )
    assert done.output.count("Permission denied") == 3 and done.output.endswith("trained") and not done.status


def test_the_mirror_for_macos_takes_the_jobs_writes(tmp_path, monkeypatch):
    project, private = tmp_path / "project", tmp_path / "private"
    (project / "out").mkdir(parents=True)
    (project / "out/model").write_text("trained")
    (private / "mirror").mkdir(parents=True)
    monkeypatch.chdir(project)
    command = ["sh", "-c", 'cat out/model; echo random > "$0/model"; cat out/model', str(project / "out")]
    plan = mirror.enter(
        Plan(command, {"HOME": str(tmp_path)}, project, tmp_path / "scratch", private, 0, 0, False, False)
    )
    assert subprocess.check_output(plan.command, text=True) == "trainedrandom\n"
    assert (project / "out/model").read_text() == "trained"


ESCAPE = '(setsid sleep 600 &); (env -i HOME="$HOME" sleep 600 &); touch "$FTLOG_PROBE/up"; '


@in_both
def test_no_process_outlives_the_job(site):
    assert site.run(ESCAPE + "kill -SEGV $$").status == -signal.SIGSEGV
    assert not site.processes()
    assert "time limit of 2 s" in site.run(ESCAPE + "sleep 600", seconds=2).stopped
    assert not site.processes()


@in_both
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_nothing_outlives_ftlog(site, number):
    ftlog = site.start(ESCAPE + "sleep 600")
    assert wait_for(lambda: (site.scratch / "up").exists() or ftlog.poll() is not None)
    ftlog.send_signal(number)
    ftlog.communicate()
    assert wait_for(lambda: not site.processes())
    assert list(site.tmp.iterdir()) == ([site.scratch] if number == signal.SIGINT else [])


@in_both
def test_limits(site):
    hog = "python3 -c \"import time; x = b'x' * (100 << 20); time.sleep(60)\""
    assert "of RAM" in site.run(f"{hog} & {hog} & {hog}", memory=250 << 20).stopped
    assert "of scratch files" in site.run("head -c 30M /dev/zero > out/huge; sleep 60", disk=20 << 20).stopped
    output = site.run("echo first; yes | head -c 40M; echo last").output
    assert output.startswith("first") and output.endswith("last\n") and len(output) < 9 << 20


@everywhere
def test_the_probe_survives_a_script_that_sets_pythonpath(site):
    subprocess.run([site.python, "-m", "venv", "--without-pip", site.project / "env"], check=True)
    check = "-c \"import sys; sys.modules['ftlog_probe.core.journal'].observed({'at': __import__('os').getcwd()})\""
    lines = [f"env/bin/python {check}", f"export PYTHONPATH=.; python3 {check}", f". env/bin/activate; python {check}"]
    done = site.run("\n".join(lines))
    assert [values["at"] for values in done.observed] == [str(site.project)] * len(lines), done.output
    assert not list(site.project.rglob("ftlog-probe.pth"))


@on(("nothing", None))
def test_without_protection_it_runs_only_when_told_to(site):
    assert "--unprotected" in site.run("touch ran").errors
    assert not (site.project / "ran").exists()
    assert "Nothing protected" in site.run(ESCAPE + "touch ran", unprotected=True).protection
    assert (site.project / "ran").exists() and not site.processes()


def test_a_command_that_cannot_start_is_bad_input(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "scratch").mkdir()
    Path("train.py").touch()
    Path("run.sh").write_text("#!/bin/bash\r\n")
    Path("run.sh").chmod(0o755)
    for command, words in (
        ("no-such-program", "no such command"),
        ("train.py", "not executable"),
        ("./run.sh", "first line"),
    ):
        with pytest.raises(InputError, match=words):
            launch([command], {}, tmp_path / "scratch", Terms(30, 1 << 30, unprotected=True), lambda: "")


@pytest.mark.parametrize(
    "message",
    [
        "FileNotFoundError: [Errno 2] No such file or directory: 'data.json'",
        "RuntimeError: Connection closed by peer",
        "KeyError: 'text'",
    ],
)
def test_the_users_own_crash_is_no_known_limit(message):
    assert known_limit(message) == ""
