"""Runs small programs on a real GPU and on the pretend one, and lists where they differ.

It needs only torch, transformers and peft, and no network. Without a GPU it runs the pretended half, and holds that
against what each program is expected to do.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from importlib.metadata import version
from pathlib import Path

from conformance.table import peak_rows, program_rows, show

ROOT = Path(__file__).resolve().parents[1]
BOOT = ROOT / "reproducer/ftlog_probe/boot"


def run(part, pretended=None):
    """The worker's results by name. `pretended` is the probe's config."""
    with tempfile.TemporaryDirectory() as scratch:
        folder, first_gpu = Path(scratch), os.environ.get("CUDA_VISIBLE_DEVICES", "0").partition(",")[0]
        variables = {"PYTHONPATH": [str(ROOT), os.environ.get("PYTHONPATH", "")], "CUDA_VISIBLE_DEVICES": first_gpu}
        variables["TMPDIR"] = scratch  # a forked program does not clean up after itself
        if pretended is not None:
            (folder / "orders.json").write_text(json.dumps(pretended))
            variables["PYTHONPATH"].insert(0, str(BOOT))
            variables |= {"FTLOG_PROBE": scratch, "CUDA_VISIBLE_DEVICES": ""}
        variables |= {"PYTHONPATH": os.pathsep.join(filter(None, variables["PYTHONPATH"])), "HF_HUB_OFFLINE": "1"}
        command = [sys.executable, "-m", "conformance.worker", part, folder / "results.jsonl"]
        done = subprocess.run(command, cwd=folder, env=os.environ | variables, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"{done.stderr[-3000:]}\nThe {part} ended with status {done.returncode}.")
        results = defaultdict(dict)
        for name, values in read(folder / "results.jsonl"):
            results[name] |= values
        peaks = {each["pid"]: each["training"] for each in read(folder / "journal.jsonl") if each["kind"] == "measured"}
    for values in (each for each in results.values() if pretended is not None and "pid" in each):
        values["peak"] = peaks.get(values["pid"])
    return results


def read(path):
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()] if path.exists() else []


def main():
    parser = argparse.ArgumentParser(prog="python -m conformance", description=__doc__)
    parser.add_argument("--only", choices=["programs", "peaks"])
    only = parser.parse_args().only
    gpu = run("gpu").get("gpu", {})
    releases = ", ".join(f"{name} {version(name)}" for name in ("torch", "transformers", "peft"))
    print(f"{gpu.get('gpu_name', 'No GPU, so only the pretended half runs')}; {releases}", flush=True)
    wrong = 0
    for part, size, rows in ("programs", "miniature", program_rows), ("peaks", "full", peak_rows):
        if only in (None, part):
            wrong += show(part, list(rows(run(part) if gpu else None, run(part, gpu | {"size": size}))), bool(gpu))
    return int(wrong > 0)


if __name__ == "__main__":
    sys.exit(main())
