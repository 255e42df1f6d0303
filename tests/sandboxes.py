"""A user's disk, on which a script runs under one kind of protection."""

import ctypes
import json
import os
import subprocess
import sys
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

NOBODY = 65534
# Takes the kernel's features away as a container does, with a filter, and then stands for ftlog.
DRIVER = """
import errno, json, sys
from pathlib import Path
from ftlog.sources.probe.folder import ProbeFolder
from ftlog_probe.core.config import Config
from ftlog_probe.core.events import Observed
from ftlog_repro.engine.launch import Terms, launch
from ftlog_repro.engine.sandbox import seccomp
from ftlog_repro.engine.sandbox.plan import Link

kind, scratch, terms, script = sys.argv[1:]
no_landlock = "unshare landlock_create_ruleset"
denied = {"landlock": "unshare", "tracing": no_landlock, "nothing": no_landlock + " ptrace"}.get(kind)
if denied:
    seccomp.install(seccomp.rules(denied, seccomp.FAIL | errno.EPERM))
terms = json.loads(terms)
arguments = terms.pop("arguments", [])
terms["links"] = [Link(*each) for each in terms.get("links", [])]
journal = ProbeFolder(Path(scratch))
done = launch(["bash", "-ec", script, "job", *arguments], journal.configure(Config()), Path(scratch), Terms(**terms), lambda: "")
journal.read()
print(json.dumps(vars(done) | {"output": done.output.decode(), "observed": [each.values for each in journal.of(Observed)]}))
"""


@cache
def _has_own_mounts():
    """So that no other process sees what a test mounts."""
    new_mount_namespace = 0x20000
    return not ctypes.CDLL(None).unshare(new_mount_namespace) and not subprocess.call(["mount", "--make-rprivate", "/"])


class Site:
    """A user's disk: a project, a linked folder, an output folder elsewhere, a cache."""

    def __init__(self, top, kind, user):
        self.top, self.kind, self.user, self.disk = top, kind, user, top / "shared/of others/me"
        self.project, self.tmp, self.scratch = self.disk / "pro,ject", top / "tmp", top / "tmp/scratch"
        self._mounted, self.variables, self.groups = [], {}, []
        if kind == "cluster":  # like GPFS, ramfs accepts an overlay, and is not known to be safe under one
            self.disk.parent.mkdir(parents=True)
            self.mount(self.disk.parent, "-t", "ramfs", "none")
        for folder in ("pro,ject/out/checkpoint-1", "pro,ject/out/checkpoint-2", "linked", "elsewhere", "hf/hub"):
            (self.disk / folder).mkdir(parents=True)
            (self.disk / folder / "model").write_text("trained")
        (self.project / "big").write_bytes(b"x" * (2 << 20))
        (self.project / "runs").symlink_to(self.disk / "linked")
        self.scratch.mkdir(parents=True)
        top.chmod(0o755)
        self.python = sys.executable
        if user:
            self.python = next(filter(self.can_run, [sys.executable, "/usr/bin/python3"]), None)

    def mount(self, point, *words):
        if not _has_own_mounts() or subprocess.run(["mount", *words, point], capture_output=True).returncode:
            pytest.skip("this needs the right to mount")
        self._mounted.append(point)

    def unmount(self):
        for point in reversed(self._mounted):
            subprocess.run(["umount", "--lazy", point], check=True)

    def can_run(self, python):
        try:
            check = [python, "-Bc", "import ftlog_repro.engine.launch"]
            return not subprocess.run(check, capture_output=True, **self.options()).returncode
        except OSError:
            return False

    def options(self):
        variables = {
            "PYTHONPATH": os.pathsep.join(filter(None, sys.path)),
            "TMPDIR": str(self.tmp),
            "HOME": str(self.disk),
            "LC_ALL": "C",
        }
        variables |= self.variables | {
            "HF_HOME": str(self.disk / "hf"),
            "PATH": f"{Path(self.python).parent}:/usr/bin:/bin",
        }
        who = {"user": self.user, "group": self.user, "extra_groups": self.groups} if self.user else {}
        return {"cwd": self.project, "env": variables, **who}

    def hand_over(self):
        if self.user:
            owner = str(self.user) if self.groups else f"{self.user}:{self.user}"
            subprocess.run(["chown", "-hR", owner, self.disk, self.tmp], check=True)

    def start(self, script, **terms):
        self.hand_over()
        terms = json.dumps({"seconds": 60, "memory": 2 << 30} | terms)
        command = [self.python, "-Bc", DRIVER, self.kind, self.scratch, terms, script]
        return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **self.options())

    def run(self, script, **terms):
        out, errors = self.start(script, **terms).communicate()
        if "cannot be protected" in errors and "self-test" not in errors and self.kind != "nothing":
            pytest.skip("this kernel offers no protection")
        done = SimpleNamespace(**json.loads(out or "{}"), errors=errors)
        assert out or self.kind == "nothing", errors
        if self.kind in ("namespaces", "cluster") and "overlay" not in done.protection:
            assert subprocess.run(["unshare", "-Urmpf", "--mount-proc", "true"], **self.options()).returncode
            pytest.skip("namespaces are forbidden here")
        return done

    def state(self):
        return {
            path: (path.lstat().st_mode, path.lstat().st_mtime_ns, path.is_file() and path.read_bytes())
            for path in self.disk.rglob("*")
        }

    def processes(self):
        found = psutil.process_iter(["environ"])
        return [each for each in found if (each.info["environ"] or {}).get("HOME", "").endswith(str(self.disk))]


def on(*cases):
    return pytest.mark.parametrize(
        "site", cases, indirect=True, ids=[f"{kind}-{user or 'self'}" for kind, user in cases]
    )


everywhere = on(
    *((kind, user) for kind in ("namespaces", "landlock", "cluster") for user in (None, NOBODY)), ("tracing", None)
)
in_both = on(("namespaces", None), ("landlock", None))
