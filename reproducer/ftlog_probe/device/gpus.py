"""How many GPUs the job has, and which one a process uses."""

import os

from ftlog_probe.core import config, journal
from ftlog_probe.core.calls import fail_as_on_a_gpu
from ftlog_probe.device.ranks import ranks_asked

_LAUNCHED = "FTLOG_RANKS_OF_THIS_MACHINE"
_INVALID = "CUDA error: invalid device ordinal\nGPU device may be out of range, do you have enough GPUs?"


class Current:
    index: int | None = None


def _visible() -> int:
    """The job's own choice. ftlog starts it with none, which hides this machine's."""
    return sum(each.strip() not in ("", "-1") for each in os.environ.get("CUDA_VISIBLE_DEVICES", "").split(","))


def gpu_count() -> int:
    """Under a launcher there is one GPU a rank."""
    count = int(os.environ.get("LOCAL_WORLD_SIZE") or config.get().gpu_count)
    return min(count, _visible() or count)


def current() -> int:
    """Until the job chooses, that of its rank."""
    of_the_rank = max(int(os.environ.get("LOCAL_RANK") or 0), 0) % max(gpu_count(), 1)
    return of_the_rank if Current.index is None else Current.index


def note_launch(ranks: int) -> None:
    os.environ[_LAUNCHED] = str(ranks)


def check_launch() -> None:
    """For ranks that take a GPU each. Those that would find none may not be among the two that run."""
    if config.get().is_count_stated and int(os.environ.get(_LAUNCHED, 1)) > config.get().gpu_count:
        fail_as_on_a_gpu(_INVALID)


def checked(index: int, message: str = _INVALID, kind: type[Exception] = RuntimeError) -> int:
    """The index, if there is such a GPU."""
    told = config.get()
    if told.is_count_stated:
        count = min(told.gpu_count, _visible() or told.gpu_count)
    else:
        count = _visible() or max(gpu_count(), ranks_asked() or 0)
    if index >= max(count, 1):
        if not (told.is_gpu_stated or _visible()):
            journal.give_up(f"The job uses cuda:{index}. Say with --gpus how many GPUs it will have.")
        fail_as_on_a_gpu(message, kind)
    return index
