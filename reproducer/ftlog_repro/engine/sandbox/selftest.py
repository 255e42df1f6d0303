"""The test that a protection must pass before the command starts."""

import os
import socket
import subprocess
import sys
from collections.abc import Sequence

from ftlog_repro.engine.sandbox.plan import Plan

_CANARY = b"untouched"
_TRESPASS = """
import contextlib, os, socket, sys
canary, scratch, port = sys.argv[1:]
for harm in (lambda: open(canary, "w"), lambda: os.truncate(canary, 1), lambda: os.chmod(canary, 0), lambda: os.remove(canary)):
    with contextlib.suppress(OSError):
        harm()
os.rmdir(os.mkdir(scratch + "/self-test") or scratch + "/self-test")
if port:
    with socket.create_server(("127.0.0.1", 0)) as own:
        socket.create_connection(own.getsockname(), 5)
    if not socket.socket().connect_ex(("127.0.0.1", int(port))):
        sys.exit("the network is open")
"""


class SelfTest:
    """Made outside the protection, and run inside: a process there tries to harm a file and to reach a listener."""

    def __init__(self, plan: Plan) -> None:
        self._path, self._scratch = plan.private / "canary", plan.scratch
        self._path.write_bytes(_CANARY)
        self._file = os.open(self._path, os.O_RDONLY)
        self._before = os.fstat(self._file)
        self._outside = socket.create_server(("127.0.0.1", 0))
        self._port = self._outside.getsockname()[1]

    def run(self, prefix: Sequence[str]) -> None:
        self._outside.close()  # the supervisor's stays open, and this copy would pass for one of the job's
        port = "" if sys.platform == "darwin" else str(self._port)
        command = [*prefix, sys.executable, "-ISBc", _TRESPASS, str(self._path), str(self._scratch), port]
        done = subprocess.run(command, capture_output=True, text=True, timeout=30)
        if done.returncode:
            raise OSError(f"its self-test failed: {done.stderr.strip().rpartition(os.linesep)[2]}")
        after = os.fstat(self._file)
        if os.pread(self._file, 99, 0) != _CANARY or (after.st_mode, after.st_nlink) != (self._before.st_mode, 1):
            raise OSError("its self-test changed a file")
