"""FSDP and DeepSpeed run for real on the miniature's ranks. At full size they are left out, and their memory is modelled."""

import os
from importlib.util import find_spec

from ftlog_probe.core import events, journal
from ftlog_probe.device.view import stand_in

ZERO = "FTLOG_ZERO"  # a launcher's DeepSpeed config
_LEFT_OUT = "FTLOG_SHARDING"
_SWITCHES = {
    "ACCELERATE_USE_FSDP": "FSDP",
    "ACCELERATE_USE_DEEPSPEED": "DeepSpeed",
    "ACCELERATE_USE_MEGATRON_LM": "Megatron",
    "ACCELERATE_USE_PARALLELISM_CONFIG": "a parallelism config",
}
running: set[str] = set()


def can_run(engine: str) -> bool:
    return stand_in() == "cpu" and (engine == "FSDP" or (engine == "DeepSpeed" and bool(find_spec("deepspeed"))))


def note_running(engine: str) -> None:
    if engine not in running:
        running.add(engine)
        journal.emit(events.Sharded(engine))


def leave_out(engine: str) -> None:
    why = ", which is not installed here" if engine == "DeepSpeed" and not find_spec("deepspeed") else ""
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
