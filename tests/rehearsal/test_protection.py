"""Mapped paths under each kind of protection, and machines that offer less than Linux does."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from ftlog.base.errors import CannotRunError, InputError
from ftlog_repro.engine.sandbox import links, mirror
from ftlog_repro.engine.sandbox.plan import Link, Plan
from sandboxes import NOBODY, everywhere, on


@everywhere
def test_a_mapped_path_shows_its_target_and_changes_nothing(site):
    top, closed, locked = Path(f"/absent-{site.top.name}"), site.top / "closed", site.top / "locked"
    closed.mkdir(0o700)
    (locked / "data").mkdir(parents=True)
    if not os.geteuid():
        site.mount(locked / "data", "-t", "tmpfs", "none")
        site.mount(locked, "--rbind", "-o", "ro", locked)
    target, file = str(site.disk / "elsewhere"), str(site.disk / "linked/model")
    folders = [top / "drive/data", closed / "a/b", locked / "data", site.top / "shared/new", site.project / "out"]
    mapped = [*((str(each), target) for each in folders), (f"{top}/base", ""), (f"{top}/drive/data/one.txt", file)]
    before = site.state()
    done = site.run(
        f"""
        test -z "$(ls {top}/base/)" && echo x > {top}/base/config.json && mkdir {top}/drive/out
        test "$(cat {top}/drive/data/one.txt)" = trained && echo changed > {top}/drive/data/one.txt
        last=trained
        for folder; do
            test "$(cat "$folder/model")" = "$last" && test ! -e "$folder/checkpoint-1"
            last=$folder && echo "$last" > "$folder/model" && touch "$folder/new" && echo mapped
        done
        rm -r out/* runs/model
        """,
        arguments=list(map(str, folders)),
        links=mapped,
        disk=1 << 20,  # less than the project holds
    )
    assert (done.status, done.output) == (0, "mapped\n" * len(folders))
    assert site.state() == before
    assert not (top.exists() or list(closed.iterdir()) or list((locked / "data").iterdir()))


def test_a_map_that_cannot_be_made_says_why(tmp_path, monkeypatch):
    (tmp_path / "project/data/sample").mkdir(parents=True)
    (tmp_path / "project/file").touch()
    project, scratch = str(tmp_path / "project"), tmp_path / "scratch"
    scratch.mkdir()
    monkeypatch.chdir(project)
    hosted = Link(f"{tmp_path}/content", project, is_required=False)
    (same,) = links.settled([hosted, Link(f"{hosted.path}/data", f"{project}/data")], scratch)
    assert same.path == hosted.path
    with pytest.raises(InputError, match="would hide"):
        links.settled([hosted, Link(f"{hosted.path}/data", f"{project}/data/sample")], scratch)
    with pytest.raises(InputError, match="file is a file"):
        links.settled([Link(f"{project}/file/data", f"{project}/data")], scratch)
    monkeypatch.setattr(sys, "platform", "darwin")
    assert not links.settled([hosted], scratch)
    with pytest.raises(CannotRunError, match="macOS cannot"):
        links.settled([hosted._replace(is_required=True)], scratch)


def test_the_mirror_for_macos_has_maps_and_room_for_a_socket(tmp_path, monkeypatch):
    project, private = tmp_path / "project", tmp_path / ("long" * 15) / f".ftlog-{os.getpid()}"
    for folder in (project / "data", tmp_path / "sample", private / "mirror", private / "tmp"):
        folder.mkdir(parents=True)
    (tmp_path / "sample/rows").write_text("real")
    monkeypatch.chdir(project)
    script = """
import multiprocess  # datasets.map(num_proc=2) starts this manager
with multiprocess.Manager() as manager, open("data/rows", "r+") as file:
    print(len(manager.address), file.read(), file.write("changed"))
"""
    mapped = (Link(str(project / "data"), str(tmp_path / "sample")),)
    command, variables = [sys.executable, "-c", script], {"HOME": str(tmp_path)}
    plan = Plan(command, variables, project, tmp_path / "scratch", private, 0, 0, False, False, links=mapped)
    with plan.with_shortcut():
        inside = mirror.enter(plan)
        length, text, _ = subprocess.check_output(inside.command, env=inside.environment, text=True).split()
    assert int(length) < 104 and text == "real"
    assert (tmp_path / "sample/rows").read_text() == "real" and not os.path.lexists(plan.shortcut)


@on(("tracing", None), ("tracing", NOBODY))
def test_tracing_alone_refuses_what_landlock_would(site):
    before = site.state()
    done = site.run(
        """
        echo shown > /dev/stdout; echo hidden > /dev/null; mkdir -p /dev/shm/own
        exec 5< out/checkpoint-1/model 6> own.log
        echo kept > /dev/fd/6; cat own.log
        for path in /dev/fd/5 /proc/self/cwd/big "/proc/self/root$PWD/big" /proc/self/comm; do
            (echo random > "$path") 2>&1 | grep -o Read-only
        done
        rm /proc/self/cwd/big 2>&1 | grep -o Read-only
        """
    )
    assert done.output.split() == ["shown", "kept", *["Read-only"] * 5]
    assert site.state() == before
    assert "could not also keep your files read-only" in done.protection and "Landlock" not in done.protection


GVISOR = ["runsc", "--network=none", "--ignore-cgroups", "do", "-quiet"]
JOB = """
import multiprocessing, os, shutil, socket
with multiprocessing.Manager() as manager, socket.create_server(("127.0.0.1", 0)) as own:
    socket.create_connection(own.getsockname())
shutil.rmtree("out")
os.mkdir("out")
shutil.copy("/absent/data/width", "out/model")
print("saved", open("out/model").read())
"""


def test_a_rehearsal_under_gvisor(tmp_path):
    if not shutil.which("runsc") or subprocess.run([*GVISOR, "/bin/true"], capture_output=True).returncode:
        pytest.skip("this needs gVisor's runsc, and the right to run it")
    for name, text in ("out/model", "trained"), ("sample/width", "4"), ("train.py", JOB):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    # gVisor has an overlay of its own, so the files are looked at from within it.
    script = '"$0" -m ftlog rehearse --log log --map /absent/data=sample -- "$0" train.py; cat log out/model'
    done = subprocess.run(
        [*GVISOR, "/bin/sh", "-c", script, sys.executable], cwd=tmp_path, capture_output=True, text=True
    )
    assert "The command ran to its end" in done.stdout and "Landlock" not in done.stdout, done.stdout + done.stderr
    assert "\nsaved 4\n" in done.stdout and done.stdout.endswith("\ntrained")
