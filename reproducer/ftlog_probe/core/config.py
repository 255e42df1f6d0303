"""What ftlog asks of the probe. It lies in a folder that an environment variable names."""

import json
import os
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Flag, auto
from typing import Any

# A real job has a variable of its own, so that nothing can ever turn it into a rehearsal.
REHEARSAL_VARIABLE, REAL_VARIABLE = "FTLOG_PROBE", "FTLOG_WATCH"
FILE = "orders.json"  # as recordings have it
IS_REAL = REHEARSAL_VARIABLE not in os.environ
FOLDER = os.environ.get(REAL_VARIABLE if IS_REAL else REHEARSAL_VARIABLE, "")


class Mode(Flag):
    STALL = auto()  # a real job that is only watched for a stall
    RECORD = auto()
    MINIATURE = auto()
    FULL_SIZE = auto()


OBSERVE, PRETEND = Mode.RECORD | Mode.MINIATURE, Mode.MINIATURE | Mode.FULL_SIZE


@dataclass(frozen=True)
class Config:
    # For a real job.
    record: bool = False
    stall: bool = False
    # For a rehearsal. `size` is None in a fork server whose attempts each bring their own config.
    size: str | None = "miniature"
    gpu_name: str = "A100 80GB"
    gpu_capability: float = 8.0
    gpu_memory: int = 80 << 30
    gpu_count: int = 1
    is_gpu_stated: bool = True  # by its name or its count, and not merely by default
    is_count_stated: bool = False
    imitated_releases: Mapping[str, str] = field(default_factory=dict)
    download: bool = False
    is_protected: bool = False  # its writes are thrown away
    mapped: Sequence[str] = ()  # the paths that --map has filled
    mapped_models: Mapping[str, str] = field(default_factory=dict)  # those of them that stand for a hub id
    sweep_seconds: float | None = None  # for a sample of each set of rows; None is all rows
    sweep_deadline: float | None = None  # by the clock, so that what follows the sweep still fits the time limit
    # For a control, which does without one of the rehearsal's changes. Whole loops are not swept ahead either.
    whole_evaluation: bool = False
    whole_loops: bool = False
    real_steps_from: int | None = None  # counted in backward passes
    real_widths: bool = False
    lists_sources: bool = False
    lists_sites: bool = False
    points: Sequence[Mapping[str, str]] = ()
    # For judging a diff. `sized` are statements that may drop rows, each as its file and its first and last line.
    follows_code: bool = False
    sized: Sequence[tuple[str, int, int]] = ()
    # The `sys.argv` of the process that is to be the fork server, and the RAM that each of its attempts may take.
    fork_server: list[str] | None = None
    memory_limit: int | None = None
    # At full size. The batch and the length replace the job's own.
    batch: int | None = None
    length: int | None = None
    eval_batches: int = 0
    logged_request: Sequence[float] | None = None
    has_flash: bool | None = None
    replicas: int | None = None
    layout: tuple[str, Mapping[str, Any]] | None = None
    checkpoints: bool = False
    liger: Mapping[str, Any] | None = None
    # What the miniature saw: its `Batched` events, and for each site whether it repeats and the backward passes before it.
    batched: Sequence[Mapping[str, Any]] = ()
    sites: Mapping[str, tuple[bool, int]] = field(default_factory=dict)
    has_trainer: bool = False
    is_provisional: bool = False  # the miniature still runs, and this file will be replaced


_current: Config | None = None


def get() -> Config:
    if _current is None:
        with open(os.path.join(FOLDER, FILE), encoding="utf-8") as file:
            return use(json.load(file))
    return _current


def final(is_enough: Callable[[Config], bool] = lambda _: False) -> Config:
    """A run at full size may start beside the miniature. It waits here for what that one finds."""
    while get().is_provisional and not is_enough(get()):
        time.sleep(0.05)
        with open(os.path.join(FOLDER, FILE), encoding="utf-8") as file:
            use(json.load(file))
    return get()


def use(values: Mapping[str, Any]) -> Config:
    global _current
    _current = Config(**values)
    return _current


def mode() -> Mode:
    if IS_REAL:
        return Mode.RECORD if get().record else Mode.STALL
    return {"miniature": Mode.MINIATURE, "full": Mode.FULL_SIZE, None: PRETEND}[get().size]
