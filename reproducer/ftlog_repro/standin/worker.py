"""The child process. It imports the libraries once, then runs each job in a fork of itself.

A job is one line of JSON on standard input; the answer is its exit status on standard output.
"""

import gc
import json
import os
import signal
import sys
import threading
import time
import traceback
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

from ftlog_repro.standin.engines import ENGINES
from ftlog_repro.standin.runner.spec import Spec


def main() -> None:
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # libraries print while they are imported
    _exit_with_parent()
    gc.disable()  # the imports make millions of objects, and no garbage
    import transformers

    from ftlog_repro.standin import locate, replay, rows
    from ftlog_repro.standin.runner import training

    def run(spec: dict[str, Any], engine: str) -> dict[str, Any]:
        module, name = ENGINES[engine]
        return training.run(getattr(import_module(module), name)(Spec.of(spec)), Path.cwd())

    _ = transformers.Trainer, transformers.AutoTokenizer  # imported lazily, and most of the cost
    jobs = {"locate": locate.locate, "rows": rows.survey, "run": run, "replay": replay.replay, "retry": replay.retry}
    gc.freeze()
    gc.enable()
    print("ready", file=answers)
    for line in sys.stdin:
        job = json.loads(line)
        _import_ahead(job["arguments"].get("spec", {}).get("facts", {}))
        if not job["fork"]:
            print(_perform(jobs[job["kind"]], job), file=answers)
        elif child := os.fork():
            print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), file=answers)
        else:
            os._exit(_perform(jobs[job["kind"]], job))


def _import_ahead(facts: dict[str, Any]) -> None:
    """What a fork imports is lost with it. A failure here is left for the job to meet."""
    import transformers

    with suppress(Exception):
        if "model.config.model_type" in facts:
            _ = transformers.MODEL_MAPPING[transformers.CONFIG_MAPPING[facts["model.config.model_type"]]]
        if facts.get("trainer.class") == "SFTTrainer":
            _ = import_module("trl").SFTTrainer
    gc.freeze()  # spares each fork a walk over the libraries' objects


def _limit_memory(size: int) -> None:
    import resource

    in_use = int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
    with suppress(ValueError):  # a lower limit is already in force
        resource.setrlimit(resource.RLIMIT_DATA, (in_use + size, resource.getrlimit(resource.RLIMIT_DATA)[1]))


def _perform(function: Any, job: dict[str, Any]) -> int:
    import torch

    os.chdir(job["folder"])
    with open("output.log", "wb") as log:
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
    torch.set_num_threads(1)  # a thread pool does not survive a fork
    if job["memory"] and sys.platform == "linux":
        _limit_memory(job["memory"])
    try:
        Path("result.json").write_text(json.dumps(function(**job["arguments"]), default=str))
    except BaseException:
        traceback.print_exc()
        return 1
    finally:
        sys.stdout.flush()
        sys.stderr.flush()
    return 0


def _exit_with_parent() -> None:
    """Even a parent that is killed outright leaves no run behind."""
    parent = os.getppid()

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os.killpg(0, signal.SIGKILL)

    if os.name == "posix" and os.getpgrp() == os.getpid():
        threading.Thread(target=watch, daemon=True).start()


if __name__ == "__main__":
    main()
