"""Whether this machine has a GPU for the `cuda` engine."""

import os
import shutil
import subprocess
from dataclasses import dataclass
from importlib import metadata


@dataclass(frozen=True)
class LocalGpu:
    name: str
    total_bytes: int
    free_bytes: int


def local_gpu() -> LocalGpu | None:
    """The first visible GPU. Asks the driver's own tool, since torch takes seconds to import."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", "0").partition(",")[0]
    if not visible or visible.startswith("-") or not (tool := shutil.which("nvidia-smi")):
        return None

    def ask(fields: str) -> str:
        command = [tool, f"--id={visible}", f"--query-gpu={fields}", "--format=csv,noheader,nounits"]
        return subprocess.run(command, capture_output=True, text=True, timeout=20, check=True).stdout.splitlines()[0]

    try:
        if ask("mig.mode.current").strip() == "Enabled":
            return None  # the figures would be the whole GPU's, and a process gets only a slice
        name, total, free = ask("name,memory.total,memory.free").rsplit(",", 2)
        return LocalGpu(name.strip(), int(total) << 20, int(free) << 20)
    except (OSError, subprocess.SubprocessError, ValueError, IndexError):
        return None


def usable_gpu() -> LocalGpu | None:
    """The same, if torch is built for it."""
    return None if metadata.version("torch").endswith("+cpu") else local_gpu()
