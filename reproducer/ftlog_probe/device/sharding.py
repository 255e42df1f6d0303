"""FSDP and DeepSpeed run for real on the miniature's ranks. At full size they are left out, and their memory is modelled."""

import os
from functools import cache

from ftlog_probe.core import events, journal
from ftlog_probe.core.releases import is_older
from ftlog_probe.device.view import stand_in

ZERO = "FTLOG_ZERO"  # a launcher's DeepSpeed config
DEEPSPEED_SINCE = "0.14.4"  # until about then, its CPU backend needed Intel's extensions
_LEFT_OUT = "FTLOG_SHARDING"
_SWITCHES = {
    "ACCELERATE_USE_FSDP": "FSDP",
    "ACCELERATE_USE_DEEPSPEED": "DeepSpeed",
    "ACCELERATE_USE_MEGATRON_LM": "Megatron",
    "ACCELERATE_USE_PARALLELISM_CONFIG": "a parallelism config",
}
running: set[str] = set()


@cache
def obstacle_to_deepspeed() -> str:
    """As the end of a phrase."""
    from importlib import metadata

    release = next((each.version for each in metadata.distributions(name="deepspeed")), None)
    if release is None:
        return ", which is not installed here"
    return f", which cannot run on a CPU before {DEEPSPEED_SINCE}" if is_older(release, DEEPSPEED_SINCE) else ""


def can_run(engine: str) -> bool:
    return stand_in() == "cpu" and (engine == "FSDP" or (engine == "DeepSpeed" and not obstacle_to_deepspeed()))


def note_running(engine: str) -> None:
    if engine not in running:
        running.add(engine)
        journal.emit(events.Sharded(engine))


def leave_out(engine: str) -> None:
    why = obstacle_to_deepspeed() if engine == "DeepSpeed" else ""
    journal.skipped("sharding" if engine in ("FSDP", "DeepSpeed") else "parallelism", f"sharding by {engine}{why}")
    os.environ[_LEFT_OUT] = engine


def left_out() -> str | None:
    """These engines keep float32 copies of half-precision weights, so a plain scaler would fail where they do not."""
    return os.environ.get(_LEFT_OUT)


def switch_off_what_cannot_run() -> None:
    for variable, engine in _SWITCHES.items():
        if os.environ.get(variable, "").lower() in ("true", "1") and not can_run(engine):
            del os.environ[variable]
            leave_out(engine)
