"""`python -m ftlog_probe.notebook FILE`."""

import os
import sys
import traceback
from importlib.util import find_spec
from typing import NoReturn

from ftlog_probe.core import events, journal
from ftlog_probe.core.frames import is_users
from ftlog_probe.device.meta import measurement
from ftlog_probe.notebook import cells
from ftlog_probe.observe import endings
from ftlog_probe.observe.state import run


def main(path: str) -> None:
    if not find_spec("IPython"):
        journal.give_up(f"A notebook needs IPython. Install it with: {sys.executable} -m pip install ipython")
    from ftlog_probe.notebook.shell import LeavesCell, Shell

    path, notebook = os.path.abspath(path), cells.read(path)
    os.chdir(notebook.folder)
    sys.path[0] = ""  # as in a kernel, where imports follow %cd
    sys.argv[:] = ["ipykernel_launcher.py"]
    if notebook.service:
        journal.emit(events.Hosted(notebook.service))
    try:
        shell, left = Shell.start(), ""
    except Exception as own:
        journal.give_up(f"ftlog cannot adapt this release of IPython: {own!r}.")
    for cell in notebook.cells:
        backwards = run.backwards
        error = shell.run_numbered(cells.without_observers(cell.source), f"{path}, cell {cell.number}")
        if isinstance(error, LeavesCell):
            journal.skipped("service", f"the rest of cell {cell.number}, which {error}")
            left = f"Cell {cell.number} {error}, which a rehearsal cannot do, and a later cell needs what it leaves."
        elif isinstance(error, NameError) and left:
            journal.give_up(left)
        elif error and "raises-exception" in cell.tags and run.backwards == backwards:
            journal.skipped(
                "service", f"the rest of cell {cell.number}, which may fail and did ({type(error).__name__})"
            )
        elif error and not measurement.goes_on_after(error):
            _end_with(error)


def _end_with(error: BaseException) -> NoReturn:
    """Python's own printer would show IPython's frames above the cell, and none of the cell's lines."""
    if not isinstance(error, Exception):
        raise error
    frames = error.__traceback__
    while frames and not is_users(frames.tb_frame.f_code.co_filename):
        frames = frames.tb_next
    endings.emit_crash(error.with_traceback(frames))
    traceback.print_exception(error)
    sys.exit(1)


main(sys.argv[1])
