"""Several GPUs: real ranks over gloo, two at most, on this machine."""

import os
from typing import Any

from ftlog_probe.core import journal
from ftlog_probe.device.view import stand_in

_ASKED = "FTLOG_RANKS_ASKED"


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
