"""A thread that shows ftlog when a batch has been taken, and says where the process stands when ftlog asks."""

import _thread
import json
import linecache
import os
import signal
import socket
import sys
import time
from contextlib import suppress
from types import FrameType
from typing import Any

from ftlog_probe.core import events, journal
from ftlog_probe.core.calls import safely
from ftlog_probe.core.frames import is_users
from ftlog_probe.observe.state import run

_TICK_SECONDS = 0.5
_MOST_FRAMES, _MOST_THREADS = 200, 64
_LAST_CALLS = 64
# The pickled dumps name source lines, but import parts of torch to do so. The stack gives the line.
_RECORDERS = ("_dump_nccl_trace_json", "_dump_fr_trace_json")


def start() -> None:
    _start_thread()
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=lambda: safely(_start_thread))


def _start_thread() -> None:
    """Not through `threading`, so that a job which counts or joins its threads does not find this one."""
    main = _thread.get_ident(), _thread.get_native_id()
    _thread.start_new_thread(safely, (_serve, main, time.time()))


def _serve(main: tuple[int, int], born: float) -> None:
    if hasattr(signal, "pthread_sigmask"):  # signals must go on waking the job's own threads
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
    moved, asked = journal.path_of(journal.MOVED), journal.path_of(journal.QUESTION)
    taken, answered, rank = run.batches_taken, 0, None
    while True:
        time.sleep(_TICK_SECONDS)
        try:
            if taken != run.batches_taken:
                taken = run.batches_taken
                os.utime(moved)
            if rank is None and (known := safely(_known_rank)) is not None:
                journal.emit(events.Rank(rank := known))
            # A question is one more byte in its file, so that looking for one is a single call.
            if (question := os.stat(asked).st_size) != answered:
                answered = question
                safely(_answer, main, {"question": question, "born": born})
        except FileNotFoundError:  # ftlog has gone
            return
        except OSError:
            pass


def _known_rank() -> int | None:
    group: Any = sys.modules.get("torch.distributed.distributed_c10d")
    if hasattr(group, "get_world_size") and group.is_initialized():
        return int(group.get_rank())
    return journal.rank() if {"RANK", "LOCAL_RANK"} <= os.environ.keys() else None


def _answer(main: tuple[int, int], about: dict[str, Any]) -> None:
    standing = _standing(*main) | about
    name = f"rank-{standing['host']}-{os.getpid()}{journal.STANDING}"
    if standing["ranks"]:  # the stack goes first, in case a broken GPU holds up the recorder
        journal.replace(name, json.dumps(standing).encode())
        standing["recorder"] = safely(_recorder)
    journal.replace(name, json.dumps(standing | {"is_whole": True}).encode())


def _standing(main: int, native: int) -> dict[str, Any]:
    group: Any = sys.modules.get("torch.distributed.distributed_c10d")
    workers: Any = sys.modules.get("torch.utils.data._utils.worker")
    is_worker = getattr(workers, "_worker_info", None) is not None
    has_group = not is_worker and hasattr(group, "get_world_size") and group.is_initialized()
    times = os.times()
    return {
        "host": socket.gethostname(),
        "pid": os.getpid(),
        "parent": os.getppid(),
        "rank": group.get_rank() if has_group else journal.rank(),
        "ranks": group.get_world_size() if has_group else 0,
        "is_worker": is_worker,
        "batches": run.batches_taken,
        "clock": time.monotonic(),
        "cpu": time.process_time() - time.thread_time() + times.children_user + times.children_system,
        "bytes": _moved_bytes("self") - _moved_bytes("thread-self"),
        "stack": _stack(sys._current_frames().get(main)),
        "threads": _threads(main, native),
    }


def _threads(main: int, native: int) -> list[dict[str, Any]]:
    """The main thread, and others that run the user's code. Each stack ends at the user's deepest line."""
    threads = list(getattr(sys.modules.get("threading"), "_active", {}).values())  # with no lock, which a fork may hold
    natives = {thread.ident: thread.native_id for thread in threads} | {main: native}
    stacks = {ident: _stack(frame) for ident, frame in sys._current_frames().items() if ident in natives}
    found: list[dict[str, Any]] = []
    for ident, stack in sorted(stacks.items(), key=lambda item: item[0] != main):
        depth = next((index + 1 for index, frame in enumerate(stack) if frame["is_users"]), None)
        if (depth or ident == main) and len(found) < _MOST_THREADS:
            task = f"self/task/{natives[ident]}"
            counts = {"switches": _count(f"{task}/status", "ctxt_switches"), "written": _count(f"{task}/io", "wchar")}
            found.append({"id": natives[ident], "stack": stack[:depth], **counts})
    return found


def _moved_bytes(whose: str) -> int:
    return _count(f"{whose}/io", "char")


def _count(name: str, ending: str) -> int:
    """The sum of the counters in a file of /proc whose names end so."""
    with suppress(OSError, ValueError), open(f"/proc/{name}", "rb") as file:
        counters = (line.partition(b":") for line in file.read().splitlines())
        return sum(int(value) for key, _, value in counters if key.endswith(ending.encode()))
    return 0


def _stack(frame: FrameType | None) -> list[dict[str, Any]]:
    """Deepest first."""
    stack: list[dict[str, Any]] = []
    while frame and len(stack) < _MOST_FRAMES:
        path, module, line = frame.f_code.co_filename, str(frame.f_globals.get("__name__")), frame.f_lineno or 0
        if not module.startswith("ftlog_probe.") and not path.startswith("<frozen"):
            place = {"path": path, "line": line, "text": linecache.getline(path, line).strip()}
            stack.append(place | {"module": module, "function": frame.f_code.co_name, "is_users": is_users(path)})
        frame = frame.f_back
    return stack


def _recorder() -> dict[str, Any]:
    """The flight recorder's last calls, and all that are still open."""
    library = sys.modules["torch"]._C._distributed_c10d
    dumps = [json.loads(getattr(library, name)()) for name in _RECORDERS if hasattr(library, name)]
    entries = [entry for dump in dumps for entry in dump.get("entries") or ()]
    last_of_groups = {str(entry.get("process_group")): index for index, entry in enumerate(entries)}.values()
    wanted = {*last_of_groups, *range(len(entries))[-_LAST_CALLS:]}
    return {
        "entries": [entry for index, entry in enumerate(entries) if index in wanted or not entry.get("retired")],
        "pg_config": {name: group for dump in dumps for name, group in (dump.get("pg_config") or {}).items()},
    }
