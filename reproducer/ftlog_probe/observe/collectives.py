"""Says when this rank has long stood idle in a collective. If all ranks do, they wait for each other."""

import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from types import FrameType

from ftlog_probe.core import events, journal
from ftlog_probe.core.frames import users_line

_PATIENCE_SECONDS = 8
_IDLE_SHARE = 0.05
_WAITING_PLACES = ("torch.distributed", "torch.nn.parallel", "torch.autograd")


def start_watching(ranks: int) -> None:
    journal.observed({"gpu.count": ranks})
    if ranks > 1:
        threading.Thread(target=_keep_watch, args=(threading.get_ident(), ranks), daemon=True).start()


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
