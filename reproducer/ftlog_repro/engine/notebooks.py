"""A notebook as the command: which Python runs it, and which folders it expects."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import cache

from ftlog.base.errors import InputError
from ftlog_probe.notebook import cells
from ftlog_repro.engine.sandbox.plan import Link

# Where a hosted notebook's kernel starts.
WORKING_FOLDERS = {"Colab": "/content", "Kaggle": "/kaggle/working"}
_HAS_TORCH = "import importlib.util as util; raise SystemExit(not util.find_spec('torch'))"
_LARGEST = 256 << 20


def notebook_in(command: Sequence[str]) -> str | None:
    """The file of `train.ipynb` or of `python train.ipynb`."""
    is_bare = len(command) == 1 or (len(command) == 2 and re.fullmatch(r"python[\d.]*", os.path.basename(command[0])))
    return command[-1] if is_bare and command[-1].lower().endswith(".ipynb") else None


def runnable(command: Sequence[str]) -> list[str]:
    if not (path := notebook_in(command)):
        return list(command)
    return [command[0] if len(command) > 1 else _training_python(), "-m", "ftlog_probe.notebook", path]


@cache
def _training_python() -> str:
    """The one on PATH, unless that has no torch and ftlog's own has."""
    pythons = list(dict.fromkeys(filter(None, [shutil.which("python") or shutil.which("python3"), sys.executable])))
    for python in pythons:
        with suppress(OSError):
            if not subprocess.run([python, "-Bc", _HAS_TORCH], cwd="/", capture_output=True).returncode:
                return python
    return pythons[0]


def hosted_folders(command: Sequence[str]) -> list[Link]:
    """The notebook's folder, under the name that it has on Colab or Kaggle. Refuses what is no Python notebook."""
    if command[0].lower().endswith(".ipynb") and len(command) > 1:
        raise InputError(f"A notebook takes no arguments; put ftlog's options before {command[0]}")
    if not (path := notebook_in(command)):
        return []
    notebook = _read(path)
    code = "\n".join(cell.source for cell in notebook.cells)
    return [
        Link(folder, notebook.folder, is_required=False)
        for service, folder in WORKING_FOLDERS.items()
        if not os.path.exists(folder) and (service == notebook.service or re.search(rf"(?<![\w.]){folder}/", code))
    ]


def _read(path: str) -> cells.Notebook:
    try:
        if os.path.getsize(path) > _LARGEST:
            raise InputError(f"{path} is a notebook of over {_LARGEST >> 20} MiB; clear its outputs")
        notebook = cells.read(path)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not a whole notebook: {error}") from None
    if not str(notebook.language).lower().startswith("python"):
        raise InputError(f"{path} is a notebook in {notebook.language}, and only Python can be rehearsed")
    return notebook
