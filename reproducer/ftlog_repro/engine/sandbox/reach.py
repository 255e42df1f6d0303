"""Keeps the probe in a job whose shell script overwrites PYTHONPATH."""

import os
import shlex
import sys
from contextlib import suppress
from pathlib import Path

from ftlog.sources.probe.folder import BOOT
from ftlog_probe.core.config import REHEARSAL_VARIABLE
from ftlog_repro.engine.sandbox.plan import Plan, entries

_STARTERS = (
    "python*",
    "torchrun",
    "accelerate",
    "deepspeed",
    "trl",
    "tune",
    "fabric",
    "axolotl",
    "*-cli",
    "uv",
    "poetry",
)
# It leaves PATH before it hands over, or a version manager's own shim would call it back.
_SHIM = """#!/bin/sh
boot={boot} here={here} path=":$PATH:"
case "$path" in *":$here:"*) path="${{path%%":$here:"*}}:${{path#*":$here:"}}" ;; esac
case "$PYTHONPATH:" in "$boot:"*) ;; *) export PYTHONPATH="$boot${{PYTHONPATH:+:$PYTHONPATH}}" ;; esac
path="${{path#:}}"
export PATH="${{path%:}}"
exec {name} "$@"
"""


def with_shims(environment: dict[str, str], folder: Path) -> dict[str, str]:
    """For a Python or a launcher that is found through PATH."""
    if REHEARSAL_VARIABLE not in environment:
        return environment
    folder.mkdir()
    for place in filter(os.path.isdir, os.get_exec_path(environment)):
        for name in {
            program.name for pattern in _STARTERS for program in Path(place).glob(pattern) if os.path.isfile(program)
        }:
            words = {"boot": BOOT, "here": folder, "name": name}
            (folder / name).write_text(_SHIM.format_map({key: shlex.quote(str(word)) for key, word in words.items()}))
            (folder / name).chmod(0o755)
    return environment | {"PATH": os.pathsep.join([str(folder), *os.get_exec_path(environment)])}


def site_folders(plan: Plan) -> list[Path]:
    """Those of every environment that a script is likely to activate, or to name by its path."""
    if REHEARSAL_VARIABLE not in plan.environment:
        return []
    prefixes = [Path(sys.prefix), *((plan.folder / place).parent for place in os.get_exec_path(plan.environment))]
    prefixes += [
        (plan.folder / plan.command[0]).parent.parent,
        *entries(plan.folder),
        *entries(plan.folder.parent)[:200],
    ]
    homes = [plan.home, *(plan.home / name for name in (".virtualenvs", ".conda/envs", "venvs", "envs"))]
    homes += [*(prefix / "envs" for prefix in prefixes), *(each / "envs" for each in entries(plan.home))]
    prefixes += [each for home in homes for each in entries(home)]
    versions = [each for prefix in set(prefixes) for each in entries(prefix / "lib") if each.name.startswith("python3")]
    sites = {version / name for version in versions for name in ("site-packages", "dist-packages")}
    return sorted({site.resolve() for site in sites if os.path.isdir(site)})


def add_probe(site: Path) -> None:
    """Only ever where writes are thrown away."""
    with suppress(OSError):
        (site / "ftlog-probe.pth").write_text(f"import sys; sys.path.insert(0, {str(BOOT)!a})\n")
