"""Where writes go to copies by tracing, a job must see just what it would have seen on the real files."""

import subprocess
from pathlib import Path

import pytest

from sandboxes import NOBODY, on

traced = on(("landlock", None), ("landlock", NOBODY), ("cluster", None), ("cluster", NOBODY))
LAUNCH_SCRIPT = r"""
here=$PWD
mkdir -p "$here/new/logs"; mkdir -p "$here/new/logs/deeper"; cd "$here/new/logs"; /bin/pwd -P
echo one > a; echo two >> "$here/new/logs/a"; cat ../../new/./logs/a; cd "$here"
printf '#!/bin/sh\ncd "$(dirname "$0")" && /bin/pwd\n' > new/run.sh; chmod +x new/run.sh; "$here/new/run.sh"
echo x > deep/new; find deep | wc -l; chmod -R g+r deep; du -s deep > /dev/null
ln -s /bin/sh new/sh; printf '#!%s -e\necho "$0" "$@"\n' new/sh > new/own; chmod +x new/own; new/own a 'b c'
mv start.sh moved.sh; ./moved.sh; chmod +x tool; ./tool; rm tool
cp /bin/true new/program; new/program
echo more >> out/checkpoint-1/model; cat out/checkpoint-1/model
mv out/checkpoint-2 out/best; cat out/best/model; ls out out/best; ls out/checkpoint-2 || true
ln -s best out/last; ln out/best/model hard; echo linked >> hard; cat out/last/model; realpath out/last
sed -i s/trained/edited/ runs/model; cat ../linked/model
cp -r deep copy; tar cf deep.tar deep; rm -rf deep; ls deep || true; tar xf deep.tar; diff -r deep copy
rmdir ../elsewhere || true; mkdir out || true; cat big/x || true; rm -r "$here/copy" "$HF_HOME"
truncate -s 5 big; stat -c %s big
timeout 1 sleep 9 || echo "timed out"
sleep 9 & kill -STOP $!; kill -CONT $!; kill $!; wait $! || echo "ended $?"
find .. -printf '%y %m %p\n' | sort
"""
PYTHON = """
import concurrent.futures, multiprocessing, os, pathlib, shutil, sqlite3, tempfile
from multiprocessing import shared_memory
here = pathlib.Path(os.environ["PWD"])
with sqlite3.connect(here / "study.db") as study:
    study.execute("pragma journal_mode=wal")
    study.execute("insert into trials values (1)")
print(sqlite3.connect("study.db").execute("select count(*) from trials").fetchone())
print([path.name for path in sorted((here / "out").iterdir(), key=os.path.getmtime)])
(here / "out/tmp-checkpoint-3").mkdir()
os.rename(here / "out/tmp-checkpoint-3", "out/checkpoint-3")
os.rename("deep/a", "moved")
shutil.rmtree(here / "moved/b/c")
os.chdir("moved/b")
print(os.getcwd(), os.listdir(), os.access(here / "big", os.W_OK), shutil.disk_usage(".").total >= 0)
with tempfile.NamedTemporaryFile(dir=here, delete=False) as file:
    file.write(b"new")
os.replace(file.name, here / "big")
print((here / "big").read_bytes(), [(each.name, each.is_symlink()) for each in sorted(os.scandir(here), key=lambda e: e.name)])
with multiprocessing.Manager() as manager, concurrent.futures.ProcessPoolExecutor(2) as pool:
    print(manager.list([1])[0], list(pool.map(abs, [-1, -2])))
block = shared_memory.SharedMemory(create=True, size=9)
block.unlink()
with concurrent.futures.ThreadPoolExecutor(4) as threads:
    list(threads.map(lambda index: (here / f"out/{index % 3}/{index}").mkdir(parents=True), range(30)))
print(sorted(str(path) for path in (here / "out").rglob("*")))
"""
DATABASE = "import sqlite3; s = sqlite3.connect('study.db'); s.executescript('create table trials (v); insert into trials values (zeroblob(2e6))')"


@traced
@pytest.mark.parametrize("script", [LAUNCH_SCRIPT, "python3 job.py"], ids=["shell", "python"])
def test_the_job_sees_what_the_real_run_sees(site, script):
    (site.project / "job.py").write_text(PYTHON)
    (site.project / "start.sh").write_text('#!/bin/sh\necho "$0"')
    (site.project / "start.sh").chmod(0o755)
    (site.project / "tool").write_bytes(Path("/bin/true").read_bytes() + bytes(2 << 20))
    (site.project / "deep/a/b/c/d/e/f/g").mkdir(parents=True)
    (site.project / "deep/a/b/c/d/e/f/g/rows").write_text("rows")
    subprocess.run([site.python, "-c", DATABASE], cwd=site.project, check=True)
    subprocess.run(["touch", "-d", "2020-01-01", site.project / "out/checkpoint-2"], check=True)
    site.hand_over()
    before = site.state()
    rehearsed = site.run(script)
    assert site.state() == before
    real = subprocess.run(
        ["bash", "-ec", script, "job"], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **site.options()
    )
    assert real.returncode == 0, real.stdout
    assert rehearsed.output == real.stdout
    assert rehearsed.status == 0


@on(("cluster", None))
def test_git_finds_its_repository_from_below_a_changed_folder(site):
    subprocess.run(["git", "init", "-q", site.project], check=True)
    assert site.run("touch new; cd out; git rev-parse --show-prefix").output == "out/\n"


@on(("landlock", None))
def test_clearing_the_temporary_folder_leaves_the_job_its_files(site):
    assert site.run('rm -rf "$TMPDIR"/.ftlog-* 2> /dev/null || true; cat runs/model').output == "trained"
