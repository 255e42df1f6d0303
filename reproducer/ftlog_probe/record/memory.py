"""The memory in use: every few seconds, so that a kill leaves a recent figure, and as the process ends."""

import atexit
import json
import os
import sys
import time

from ftlog_probe.core import journal
from ftlog_probe.core.calls import safely

_EVERY_SECONDS = 5
_due = 0.0


def note_now_and_then() -> None:
    global _due
    if time.monotonic() > _due:
        _due = time.monotonic() + _EVERY_SECONDS
        _note()


def _note() -> None:
    values = {"rank": journal.rank()}
    if sys.platform != "win32":
        import resource

        values["peak_ram"] = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
            1 if sys.platform == "darwin" else 1024
        )
    cuda = sys.modules["torch"].cuda
    if cuda.is_initialized():  # the allocator counts on the host, so this works after an assert too
        values |= {"allocated": cuda.memory_allocated(), "peak_allocated": cuda.max_memory_allocated()}
    journal.replace(journal.process_name() + journal.MEMORY, json.dumps(values).encode())


def note_at_exit() -> None:
    own = os.getpid()
    atexit.register(lambda: os.getpid() == own and safely(_note))
