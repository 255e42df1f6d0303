"""Runs the programs or the peaks, and does not know whether its GPU is real. Each result is a line of the given file."""

import json
import multiprocessing
import os
import sys

import torch


def record(name, value):
    with open(sys.argv[2], "a", encoding="utf-8") as file:
        print(json.dumps([name, value]), file=file)


def outcome(function):
    """torch has made subclasses of RuntimeError for some errors, and a loader wraps that of its worker."""
    try:
        return str(function())
    except Exception as error:
        kind = RuntimeError if isinstance(error, RuntimeError) else type(error)
        lines = str(error).strip().splitlines() or [""]
        return lines[-1] if lines[0].startswith("Caught ") else f"{kind.__name__}: {lines[0]}"


def run_programs():
    from conformance import devices, libraries, precision  # noqa: F401
    from conformance.expected import PROGRAMS

    for name, program in PROGRAMS.items():
        record(name, {"expected": program.expected})
    for name, program in PROGRAMS.items():
        record(name, {"outcome": outcome(program.run)})


def run_peak(name):
    from conformance.peaks import PEAKS

    record(name, {"pid": os.getpid()})  # the simulator ends the process, and leaves its peak in the journal
    record(name, {"outcome": outcome(PEAKS[name]), "peak": torch.cuda.max_memory_allocated()})


def run_peaks():
    from conformance.peaks import PEAKS

    # Each gets a fresh allocator. A real GPU does not survive a fork.
    context = multiprocessing.get_context("fork" if "FTLOG_PROBE" in os.environ else "spawn")
    for name in PEAKS:
        process = context.Process(target=run_peak, args=[name])
        process.start()
        process.join()


def describe_gpu():
    if torch.cuda.is_available():
        gpu = torch.cuda.get_device_properties(0)
        capability = gpu.major + gpu.minor / 10
        record("gpu", {"gpu_name": gpu.name, "gpu_capability": capability, "gpu_memory": gpu.total_memory})


if __name__ == "__main__":
    {"programs": run_programs, "peaks": run_peaks, "gpu": describe_gpu}[sys.argv[1]]()
