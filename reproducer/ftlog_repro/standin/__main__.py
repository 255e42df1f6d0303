"""The worker's process. It runs the stand-in script, or with an argument calls that function of this package."""

import json
import os
import runpy
import sys
import traceback
from importlib import import_module
from pathlib import Path

from ftlog_repro.standin.worker import ARGUMENTS, NEEDED, RESULT, SCRIPT


def _call(name: str) -> None:
    module, _, function = name.rpartition(".")
    for library in NEEDED:
        import_module(library)
    try:
        result = getattr(import_module(f"{__package__}.{module}"), function)(**json.loads(Path(ARGUMENTS).read_bytes()))
    except Exception as error:
        result = {"problem": f"{type(error).__name__}: {error}"[:200]}
    Path(RESULT).write_text(json.dumps(result, default=str))


status = 0
try:
    _call(sys.argv[1]) if sys.argv[1:] else runpy.run_path(SCRIPT, run_name="__main__")
except SystemExit as ending:
    status = ending.code if isinstance(ending.code, int) else 1
except Exception as error:
    traceback.print_exception(error.with_traceback(error.__traceback__ and error.__traceback__.tb_next))
    status = 1
os._exit(status)  # taking the libraries apart would take longer than the run
