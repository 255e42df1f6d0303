"""Several GPUs: real ranks over gloo, two at most, on this machine. Each holds the whole model, with no sharding."""

import os
from typing import Any

from ftlog_probe.core import journal
from ftlog_probe.device.view import stand_in

_ASKED, _LEFT_OUT = "FTLOG_RANKS_ASKED", "FTLOG_SHARDING"
ZERO = "FTLOG_ZERO"  # the DeepSpeed config of a launcher, which now sets none of its own variables
_SWITCHES = {
    "ACCELERATE_USE_FSDP": "FSDP",
    "ACCELERATE_USE_DEEPSPEED": "DeepSpeed",
    "ACCELERATE_USE_MEGATRON_LM": "Megatron",
    "ACCELERATE_USE_PARALLELISM_CONFIG": "a parallelism config",
}


def ranks_asked() -> int | None:
    """How many ranks the real job has, where fewer run here."""
    return int(os.environ[_ASKED]) if _ASKED in os.environ else None


def capped(ranks: int, machines: int = 1) -> int:
    """Two are enough for ranks to disagree, and one for their memory. Each one more costs its imports and its RAM."""
    most, ranks = 2 if stand_in() == "cpu" else 1, ranks * machines
    if machines > 1:
        journal.skipped("service", "several machines")
    if ranks > most:
        journal.skipped("ranks", f"{ranks} ranks ({most} ran)")
        os.environ[_ASKED] = str(ranks)
    return min(ranks, most)


def gloo(backend: Any) -> Any:
    return "gloo" if "nccl" in str(backend).lower() else backend


def leave_out(engine: str) -> None:
    journal.skipped("sharding" if engine in ("FSDP", "DeepSpeed") else "parallelism", f"sharding by {engine}")
    os.environ[_LEFT_OUT] = engine


def left_out() -> str | None:
    """These engines keep float32 copies of half-precision weights, so a plain scaler would fail where they do not."""
    return os.environ.get(_LEFT_OUT)


def switch_off_sharding() -> None:
    for variable, engine in _SWITCHES.items():
        if os.environ.pop(variable, "").lower() in ("true", "1"):
            leave_out(engine)
