"""unsloth, on its path for a GPU. It is shown the GPU as the job is, and only its kernels are replaced."""

import sys
from typing import Any

from ftlog_probe.core.adapter import Adapter
from ftlog_probe.core.calls import replace

adapter = Adapter("unsloth", oldest="2025.6", newest="2026.10")


def put_in_place(stand_ins: dict[str, Any], packages: tuple[str, ...] = ("unsloth", "unsloth_zoo")) -> None:
    """Its modules copy each other's functions, and no release has all of them."""
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] in packages:
            replace(module, **{each: stand_ins[each] for each in stand_ins.keys() & vars(module).keys()})


from ftlog_probe.adapters.unsloth import loading, saving, start  # noqa: E402, F401
