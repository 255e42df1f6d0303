"""The commands start with what Windows has of the standard library."""

import shutil
import subprocess
import sys

import pytest

from support import CORPUS

LOG = CORPUS / "index/token-id/run.log"
# Python's own modules and psutil choose by the platform's name, so they are loaded while it is still true.
AS_ON_WINDOWS = """
import asyncio, concurrent.futures.process, errno, multiprocessing, os, select, signal, socket, subprocess, sys
import psutil
multiprocessing.set_start_method("spawn")
sys.modules.update(dict.fromkeys(["fcntl", "termios", "resource", "pwd", "grp", "pty", "tty"]))
kept = "SIGABRT SIGFPE SIGILL SIGINT SIGSEGV SIGTERM SIG_DFL SIG_IGN".split()
absent = {
    signal: [name for name in dir(signal) if name.startswith(("SIG", "pthread_", "sig")) and name not in [*kept, "signal"]],
    os: '''fork forkpty killpg getuid geteuid getgid getpgid getpgrp setsid setpgid sysconf uname sched_getaffinity statvfs
        openpty pread mkfifo wait4 register_at_fork O_NOFOLLOW O_NONBLOCK O_PATH O_DIRECTORY O_CLOEXEC WNOHANG'''.split(),
    select: ["poll", "epoll", "POLLIN", "PIPE_BUF"],
    socket: ["AF_UNIX"],
}
for module, names in absent.items():
    for name in names:
        vars(module).pop(name, None)
from ftlog.cli import main
main()
"""


@pytest.mark.parametrize(
    ("words", "status", "said"),
    [
        (["--help"], 0, "rehearse"),
        (["analyze", LOG, "--case", "case.yaml", "--output", "report"], 1, "index.token-id"),
        (["analyze", "--tee"], 1, "index.token-id"),
        (["triage", ".", "--workers", "1"], 1, "index.token-id"),
        (["explain", "index.token-id"], 0, "resize_token_embeddings"),
        (["rehearse", "--", "python", "train.py"], 3, "Windows"),
    ],
    ids=["help", "analyze", "tee", "triage", "explain", "rehearse"],
)
def test_a_command_needs_nothing_that_only_posix_has(tmp_path, words, status, said):
    shutil.copy(LOG, tmp_path)
    command = [sys.executable, "-c", AS_ON_WINDOWS, *words]
    done = subprocess.run(command, input=LOG.read_bytes(), cwd=tmp_path, capture_output=True)
    assert (done.returncode, said.encode() in done.stdout + done.stderr) == (status, True), done.stderr.decode()
