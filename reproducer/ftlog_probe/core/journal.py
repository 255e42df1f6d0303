"""The way out: one journal that all of a job's processes append to, and further files beside it."""

import json
import os
import sys
from functools import cache
from typing import NoReturn

from ftlog_probe.core import config, events
from ftlog_probe.core.frames import users_line

JOURNAL = "journal.jsonl"
FATAL = "fatal.log"  # where Python stood when a signal such as SIGSEGV killed it
MIRROR = "FTLOG_MIRROR"  # what stands before the user's own paths, where the job works in a mirror of them
# A real job's further files: how their names end, and the key of its notes within a batch.
BATCH, MEMORY, STANDING, ABOUT = ".safetensors", ".memory", ".standing", "ftlog"
MOVED, QUESTION = "moved", "question"


def emit(event: events.Event) -> None:
    entry = {"kind": event.kind(), **vars(event), "pid": os.getpid(), "rank": rank()}
    with open(path_of(JOURNAL), "ab", buffering=0) as file:  # one write, so lines never mix
        file.write(json.dumps(entry, default=str).replace(os.environ.get(MIRROR, ""), "").encode() + b"\n")


def rank() -> int:
    """A job that spawns its own ranks sets no variable."""
    group = sys.modules.get("torch.distributed.distributed_c10d")
    if "RANK" not in os.environ and hasattr(group, "get_rank") and group and group.is_initialized():
        return int(group.get_rank())
    return int(os.environ.get("RANK") or 0)


def process_name() -> str:
    """Ranks on other machines may have the same pid."""
    return f"rank{rank()}-{os.getpid()}"


def path_of(name: str) -> str:
    return os.path.join(config.FOLDER, name)


def write(path: str, data: bytes) -> None:
    """For the owner's eyes only."""
    with open(path, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(data)


def replace(name: str, data: bytes) -> None:
    """A reader finds the old file or the new one, never a part."""
    write(path_of(f".{name}"), data)
    os.replace(path_of(f".{name}"), path_of(name))


def emit_start() -> None:
    """A real job's arguments are not kept, since they may hold a secret."""
    emit(events.Started() if config.IS_REAL else events.Started(sys.argv, sys.path, sys.version.split()[0]))


def observed(values: events.Values) -> None:
    emit(events.Observed(values, users_line()))


@cache
def skipped(feature: events.Feature, what: str) -> None:
    """Something of the real run that this one does not exercise, as a short phrase."""
    emit(events.Skipped(feature, what))


def give_up(reason: str) -> NoReturn:
    """Ends a rehearsal with no verdict. `reason` is a whole sentence."""
    emit(events.GaveUp(reason))
    os._exit(3)
