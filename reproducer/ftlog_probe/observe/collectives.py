"""What the ranks do together. If all have long stood idle in a collective, they wait for each other."""

import sys
import threading
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from types import FrameType
from typing import Any

from ftlog_probe.core import events, journal
from ftlog_probe.core.frames import users_line

_PATIENCE_SECONDS = 8
_SECONDS_FOR_AN_ANSWER = 60
_IDLE_SHARE = 0.05
_WAITING_PLACES = ("torch.distributed", "torch.nn.parallel", "torch.autograd")
_begun: Counter[str] = Counter()


def start_watching(ranks: int) -> None:
    journal.observed({"gpu.count": ranks})
    if ranks > 1:
        threading.Thread(target=_keep_watch, args=(threading.get_ident(), ranks), daemon=True).start()


class Agreement:
    """Rank 0 decides how long a loop runs, so that all ranks take the same number of batches.

    Through the store and not a collective, since a loop may run on one rank alone.
    """

    def __init__(self, loop: str) -> None:
        _begun[loop] += 1
        self._name, self._asked = f"ftlog/{loop}/{_begun[loop]}", 0
        group: Any = sys.modules.get("torch.distributed.distributed_c10d")
        is_shared = group and group.is_initialized() and group.get_world_size() > 1
        self._store: Any = group._get_default_store() if is_shared else None
        self._decides = not (is_shared and group.get_rank())

    def on(self, own: bool) -> bool:
        if self._store is None:
            return own
        self._asked += 1
        key, deadline = f"{self._name}/{self._asked}", time.monotonic() + _SECONDS_FOR_AN_ANSWER
        if self._decides:
            self._store.set(key, str(int(own)))
            return own
        while not self._store.check([key]):
            if (self._store.check([self._name]) or time.monotonic() > deadline) and not self._store.check([key]):
                self._store = None  # rank 0 is not in this loop
                return own
            time.sleep(0.001)
        return bool(int(self._store.get(key)))

    def close(self) -> None:
        if self._store is not None and self._decides and not sys.is_finalizing():
            with suppress(RuntimeError):  # the job may have closed its group
                self._store.set(self._name, "ended")


def wait_for_gloo() -> None:
    """Until its threads have been asleep for a while. On a loaded machine one may wait long for its turn."""
    quiet, deadline = 0, time.monotonic() + _PATIENCE_SECONDS
    while quiet < 10 and time.monotonic() < deadline:
        time.sleep(0.02)
        quiet = 0 if _is_gloo_running() else quiet + 1


def _is_gloo_running() -> bool:
    for task in Path("/proc/self/task").glob("*/stat"):
        with suppress(OSError):
            name, _, rest = task.read_text().rpartition(") ")
            if "gloo" in name and not rest.startswith("S"):
                return True
    return False


def _keep_watch(thread: int, ranks: int) -> None:
    idle_seconds, used, last = 0, time.process_time(), None
    while frame := sys._current_frames().get(thread):
        is_idle = time.process_time() - used < _IDLE_SHARE and frame is last and _collective(frame)
        if is_idle and idle_seconds == _PATIENCE_SECONDS:
            journal.emit(events.Waiting(ranks, _collective(frame), users_line(frame)))
        elif not is_idle and idle_seconds > _PATIENCE_SECONDS:
            journal.emit(events.Waiting(ranks, "", None))
        idle_seconds, used, last = idle_seconds + 1 if is_idle else 0, time.process_time(), frame
        time.sleep(1)


def _collective(deepest: FrameType) -> str:
    """The outermost function of torch in which the rank stands, if it is one that can wait for others."""
    frame: FrameType | None = deepest
    name = ""
    while frame and (module := frame.f_globals.get("__name__", "")).startswith(("torch.", "ftlog_probe.")):
        if module.startswith(_WAITING_PLACES) and frame.f_code.co_name != "wrapper":
            name = frame.f_code.co_name
        frame = frame.f_back
    return name
