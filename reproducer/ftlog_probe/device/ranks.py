"""Several GPUs: real ranks over gloo, two at most, on this machine."""

import os
from collections.abc import Mapping
from typing import Any

from ftlog_probe.core import journal
from ftlog_probe.device.view import stand_in

JOB = "FTLOG_SLURM_JOB"  # the options of the pretend Slurm job that this process is part of
MACHINES = "FTLOG_MACHINES"  # how many the next launcher stands for
_ASKED, _TASKS = "FTLOG_RANKS_ASKED", "FTLOG_TASKS"


def ranks_asked() -> int | None:
    """How many ranks the real job has, where fewer run here."""
    return int(os.environ[_ASKED]) if _ASKED in os.environ else None


def capped(ranks: int, machines: int = 1) -> int:
    """Two are enough for ranks to disagree, and one for their memory. Each one more costs its imports and its RAM."""
    machines = max(machines, int(os.environ.get(MACHINES, 1)))
    most, ranks = 2 if stand_in() == "cpu" else 1, ranks * machines
    if machines > 1:
        journal.skipped("service", "several machines")
    if ranks > most:
        journal.skipped("ranks", f"{ranks} ranks ({most} ran)")
        os.environ[_ASKED] = str(ranks)
    return min(ranks, most)


def told_to_tasks(asked: int, running: int, variables: Mapping[str, str]) -> dict[str, str]:
    """For srun's tasks. Their batch script has worked out the world's size from the whole allocation."""
    if asked == running:
        return {}
    world = {"WORLD_SIZE": str(running)} if variables.get("WORLD_SIZE") == str(asked) else {}
    return world | {_ASKED: str(asked), _TASKS: str(running)}


def world_size(stated: Any) -> Any:
    """A task may have been given the real size as an argument, and would wait for ranks that never come."""
    return int(os.environ[_TASKS]) if _TASKS in os.environ and stated == ranks_asked() else stated


def leave_to_the_first_task() -> None:
    """For a launcher. Where srun has started two, that of its first task starts both ranks."""
    if JOB in os.environ and os.environ.get("SLURM_PROCID", "0") != "0":
        raise SystemExit


def gloo(backend: Any) -> Any:
    return "gloo" if "nccl" in str(backend).lower() else backend
