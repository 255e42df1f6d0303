"""The engines, and whether this machine has a GPU for the real one."""

import os
import shutil
import subprocess
from dataclasses import dataclass
from importlib import metadata

# Each engine's machine, as a module and a class. Only the worker imports them.
ENGINES = {
    "cpu": ("ftlog_repro.standin.runner.machine", "Machine"),
    "emulated": ("ftlog_repro.standin.runner.emulation", "EmulatedMachine"),
    "cuda": ("ftlog_repro.standin.runner.cuda", "CudaMachine"),
    "simulated": ("ftlog_repro.standin.simulated", "SimulatedMachine"),
}
# Starts the line with which the simulator declines to give numbers.
REFUSAL = "The simulator cannot run here: "


@dataclass(frozen=True)
class PresentCard:
    name: str
    total_bytes: int
    free_bytes: int


def present_card() -> PresentCard | None:
    """The first visible GPU. Asks the driver's own tool, since torch takes seconds to import."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", "0").partition(",")[0]
    if not visible or visible.startswith("-") or not (tool := shutil.which("nvidia-smi")):
        return None

    def ask(fields: str) -> str:
        command = [tool, f"--id={visible}", f"--query-gpu={fields}", "--format=csv,noheader,nounits"]
        return subprocess.run(command, capture_output=True, text=True, timeout=20, check=True).stdout.splitlines()[0]

    try:
        if ask("mig.mode.current").strip() == "Enabled":
            return None  # the figures would be the whole card's, and a process gets only a slice
        name, total, free = ask("name,memory.total,memory.free").rsplit(",", 2)
        return PresentCard(name.strip(), int(total) << 20, int(free) << 20)
    except (OSError, subprocess.SubprocessError, ValueError, IndexError):
        return None


def usable_card() -> PresentCard | None:
    """The same, if torch is built for it."""
    return None if metadata.version("torch").endswith("+cpu") else present_card()
