"""The reproducer's time against that of its imports, and the simulator's memory. Linux only."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from measure import FTLOG, measure, report

CORPUS = Path(__file__).parents[1] / "corpus/index/token-id"
IMPORTS = [sys.executable, "-c", "import torch, transformers, peft"]
LLAMA_8B = {
    "version": 1,
    "model": {"name": "meta-llama/Llama-3.1-8B-Instruct", "task": "causal-lm", "dtype": "float16"},
    "quantization": {"load_in_8bit": True},
    "lora": {"r": 16},
    "training": {"per_device_train_batch_size": 4, "gradient_accumulation_steps": 8, "eval_strategy": "steps"},
    "data": {"max_length": 512, "padded": True},
    "failure": {"class": "memory.train-step"},
}
LLAMA_70B = {
    "version": 1,
    "model": {"name": "meta-llama/Llama-3.1-70B-Instruct", "task": "causal-lm", "dtype": "bfloat16"},
    "training": {
        "per_device_train_batch_size": 1,
        "gradient_checkpointing": True,
        "bf16": True,
        "deepspeed": {"zero_optimization": {"stage": 3}},
    },
    "data": {"max_length": 4096},
    "gpu": {"name": "H100", "count": 32},
}


def largest_process(command: list[str]) -> float:
    """In MB. The worker is killed rather than waited for, so its figures are read while it runs."""
    process, most = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL), 0
    while process.poll() is None:
        time.sleep(0.05)
        for folder in Path("/proc").glob("[0-9]*"):
            try:
                if b"ftlog_repro.standin" in (folder / "cmdline").read_bytes():
                    most = max(most, int((folder / "status").read_text().partition("VmHWM:")[2].split()[0]))
            except (OSError, IndexError):
                continue
    return most / 1024


def main() -> int:
    imports = measure(IMPORTS).wall
    print(f"imports: {imports:.1f} s")
    with tempfile.TemporaryDirectory() as folder:
        case = Path(folder, "case.yaml")
        case.write_text(json.dumps(LLAMA_8B))
        sharded = Path(folder, "sharded.yaml")
        sharded.write_text(json.dumps(LLAMA_70B))
        typical = [*FTLOG, "repro", str(CORPUS / "run.log"), "--script", str(CORPUS / "train.py")]
        once, search = ([*FTLOG, "repro", str(case), "--gpu-memory", size] for size in ("80GiB", "12GiB"))
        results = [
            report("a typical case, fixes included", measure(typical).wall / imports, 3),
            report("one simulation of an 8B model", measure(once).wall / imports, 3),
            report("its largest process", largest_process(once), 1000, "MB"),
            report("a whole fix search for it", measure(search, runs=1).wall / imports, 15),
            report("a check of a sharded 70B model", measure([*FTLOG, "check", str(sharded)]).wall / imports, 10),
        ]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
