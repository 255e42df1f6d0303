"""`%ftlog rehearse`: rehearses the notebook that it stands in, in a process of its own."""

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Container
from pathlib import Path
from typing import Any

_USAGE = "Use %ftlog rehearse [OPTIONS] [NOTEBOOK], or %%ftlog rehearse [OPTIONS] at the top of the cell that trains."
_OWN_CELL = re.compile(r"\s*%%ftlog\b")


def run_magic(shell: Any, failed: Container[str], line: str, cell: str | None = None) -> None:
    """As a cell magic it rehearses the cells run so far and then its own, which is not run for real.

    `failed` has the sources of the cells that raised an error.
    """
    words = shlex.split(line)
    if words[:1] != ["rehearse"]:
        print(_USAGE, file=sys.stderr)
    elif words[-1].lower().endswith(".ipynb") and "--" not in words:
        _run([*words[:-1], "--", sys.executable, words[-1]])
    elif "--" in words or "--help" in words:
        _run(words)
    elif cell is None and (saved := _saved_notebook(shell)):
        print(f"Rehearsing {saved.name} as it was last saved.")
        _run([*words, "--", sys.executable, str(saved)], saved.parent)
    else:
        print(f"Rehearsing the cells run so far{'' if cell is None else ', and then this one'}. Cell N is In[N].")
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "session.ipynb")
            path.write_text(json.dumps(_session(shell, failed, cell)), "utf-8")
            _run([*words, "--", sys.executable, str(path)], Path(shell.starting_dir))


def _saved_notebook(shell: Any) -> Path | None:
    """VS Code and Jupyter each tell the kernel its file. Colab and Kaggle have none on the disk."""
    name = shell.user_ns.get("__vsc_ipynb_file__") or os.environ.get("JPY_SESSION_NAME") or ""
    paths = (Path(shell.starting_dir, each) for each in (name, os.path.basename(name)))
    return next((path for path in paths if path.suffix == ".ipynb" and path.is_file()), None)


def _session(shell: Any, failed: Container[str], own: str | None) -> dict[str, Any]:
    """A cell that failed for real may have been mended in a later one, so only the last such may end the rehearsal."""
    earlier = ["" if _OWN_CELL.match(source) else source for source in shell.history_manager.input_hist_raw[1:]]
    last = [source for source in earlier if source and "%ftlog" not in source][-1:] if own is None else []
    mended = [source for source in earlier if source in failed and source not in last]
    cells = [
        {"cell_type": "code", "source": source, "metadata": {"tags": ["raises-exception"] * (source in mended)}}
        for source in earlier
    ]
    if own is not None:
        cells[-1:] = [{"cell_type": "code", "source": f"\n{own}"}]
    return {"cells": cells, "metadata": {"ftlog": {"folder": shell.starting_dir}}, "nbformat": 4}


def _run(words: list[str], folder: Path | None = None) -> None:
    """A kernel shows only what goes through its own `sys.stdout`."""
    command = [sys.executable, "-m", "ftlog", *words]
    pipes: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, cwd=folder, text=True, errors="replace", **pipes) as child:
        try:
            for text in child.stdout or ():
                print(text, end="", flush=True)
        except KeyboardInterrupt:
            child.terminate()
            raise
