"""Where each stand-in starts. It runs in ftlog's own Python, inside the job's protection and without the probe."""

import os
import signal
import sys
from collections.abc import Callable, Sequence
from functools import partial

from ftlog_probe.core import journal
from ftlog_repro.engine.cluster import nvidia_smi, slurm

NOT_HERE = ", which this machine could not do"
_ASKS = ("squeue", "sinfo", "sacct", "sstat", "seff", "sprio", "sshare")
_ACTS = ("scancel", "sbcast", "sacctmgr", "scrontab", "strigger")


def _not_here(words: Sequence[str]) -> int:
    """For a step that sets up the job's environment. It goes on in the one that ftlog was started in."""
    journal.skipped("service", f"`{' '.join(words)}`{NOT_HERE}")
    return 0


def _module(name: str, words: Sequence[str]) -> int:
    named = [word for word in words if not word.startswith("-")]
    loads = named[1:] and named[0] in ("load", "add", "restore", "swap", "switch", "try-load")
    is_short = name == "ml" and named and named[0] not in ("list", "purge", "reset", "av", "avail", "unload", "use")
    return _not_here([name, *words]) if loads or is_short else 0


def _conda(name: str, words: Sequence[str]) -> int:
    action, *rest = words or [""]
    if action == "run":
        while rest and rest[0].startswith("-"):
            rest = rest[2 if rest[0] in ("-n", "--name", "-p", "--prefix", "--cwd") else 1 :]
        _not_here([name, *words[: len(words) - len(rest)]])
        if rest:
            os.execvp(rest[0], rest)
    if action == "info" and "--base" in rest:
        print("/opt/conda")
    return _not_here([name, *words]) if {action, *rest[:1]} & {"activate", "create", "install", "update"} else 0


def _nvcc(words: Sequence[str]) -> int:
    if not {"-V", "--version"} & set(words):
        print("nvcc: command not found", file=sys.stderr)
        return 127
    print(
        f"nvcc: NVIDIA (R) Cuda compiler driver\nCuda compilation tools, release {nvidia_smi.CUDA}, V{nvidia_smi.CUDA}.0"
    )
    return 0


Program = Callable[[Sequence[str]], int]
# These hide the real ones.
ALWAYS: dict[str, Program] = {
    "nvidia-smi": nvidia_smi.main,
    "sbatch": slurm.sbatch,
    "srun": slurm.srun,
    "salloc": slurm.salloc,
    "scontrol": slurm.scontrol,
    **dict.fromkeys(_ASKS, lambda _: 0),
    **{name: partial(lambda name, _: slurm.does_nothing(name), name) for name in _ACTS},
}
IF_MISSING: dict[str, Program] = {name: partial(_module, name) for name in ("module", "ml")}
# Only a shell gets these, since a library that finds one would rely on it.
FOR_BASH: dict[str, Program] = {"nvcc": _nvcc} | {
    name: partial(_conda, name) for name in ("conda", "mamba", "micromamba")
}
_OWN: dict[str, Program] = {
    "not-here": _not_here,
    "under-its-header": slurm.under_its_header,
    "sbatch-as-command": partial(slurm.sbatch, is_the_command=True),
}


def main() -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # as in `nvidia-smi | head -1`
    name, *words = sys.argv[1:]
    try:
        sys.exit((ALWAYS | IF_MISSING | FOR_BASH | _OWN)[name](words))
    except OSError as error:
        print(f"{name}: error: {error.filename}: {error.strerror}", file=sys.stderr)
        sys.exit(127)
