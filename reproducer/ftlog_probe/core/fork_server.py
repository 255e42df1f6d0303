"""Imports the libraries once, then forks the training process anew for each attempt.

This runs while Python starts up. A child returns from here, and Python goes on to run the script in it.
"""

import gc
import importlib
import json
import os
import shutil
import signal
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ftlog_probe.core import adapter, config, events, journal, swap

REQUEST, OUTPUT = "request.json", "output.log"
_PARENT = os.getppid()


@dataclass(frozen=True)
class Request:
    """`modules` are imported before the fork, since what a child imports is lost with it."""

    config: Mapping[str, Any]
    arguments: Sequence[str]
    files: Mapping[str, str]
    modules: Sequence[str]


def serve() -> None:
    before: set[str] = set()
    while True:
        request = _next_request()
        _import_ahead(request.modules)
        before = before or set(_entries())
        for path in set(_entries()) - before:  # a script may refuse, or resume from, an earlier attempt's output
            with suppress(OSError):
                shutil.rmtree(path) if os.path.isdir(path) and not os.path.islink(path) else os.remove(path)
        swap.write(request.files)
        sys.stdout.flush()
        sys.stderr.flush()
        journal.emit(events.Forked())
        if not (child := os.fork()):
            return _become_attempt(request)
        journal.emit(events.Ended(_status_of(child)))


def _next_request() -> Request:
    path = journal.path_of(REQUEST)
    while not os.path.exists(path):
        _pause()
    with open(path, encoding="utf-8") as file:
        request = Request(**json.load(file))
    os.remove(path)
    return request


def _import_ahead(modules: Sequence[str]) -> None:
    gc.disable()  # the imports make millions of objects, and no garbage
    for name in modules:
        with suppress(Exception):  # the script meets the error again, if it matters
            importlib.import_module(name)
    gc.freeze()  # spares each child a walk over them
    gc.enable()


def _status_of(child: int) -> int:
    try:
        while not (ended := os.waitpid(child, os.WNOHANG))[0]:
            _pause()
        return os.waitstatus_to_exitcode(ended[1])
    finally:
        with suppress(OSError):
            os.killpg(child, signal.SIGKILL)


def _pause() -> None:
    """Even a parent that is killed outright leaves no run behind."""
    if os.getppid() != _PARENT:
        raise SystemExit(1)
    time.sleep(0.005)


def _become_attempt(request: Request) -> None:
    os.setpgid(0, 0)
    file = os.open(journal.path_of(OUTPUT), os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
    os.dup2(file, 1)
    os.dup2(file, 2)
    sys.argv[1:] = request.arguments
    if limit := config.use(request.config).memory_limit:
        _limit_memory(limit)
    journal.skipped.cache_clear()
    journal.emit_start()
    adapter.activate(config.mode())


def _limit_memory(size: int) -> None:
    import resource

    with suppress(OSError, ValueError), open("/proc/self/statm") as file:  # a lower limit may be in force already
        in_use = int(file.read().split()[5]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_DATA, (in_use + size, resource.getrlimit(resource.RLIMIT_DATA)[1]))


def _entries() -> list[str]:
    """In the working folder and the folders in it, where outputs mostly go."""
    top = [entry.path for entry in os.scandir()]
    folders = (path for path in top if os.path.isdir(path) and not os.path.islink(path) and os.access(path, os.R_OK))
    return top + [entry.path for path in folders for entry in os.scandir(path)]
