"""What `ftlog run --record --stall` adds to a training step: python benchmarks/recording.py

One job takes its batches in turn with and without the probe's wrappers, and trains on each. A step's own time varies by
far more than 1%, so the fetches are timed apart, and their difference is set against the step.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import fmean, median

from measure import FTLOG, report

STEPS, WARM_UP, ROWS, TOKENS = 400, 20, 8, 512


def job(result: Path) -> None:
    import torch
    from torch.utils.data.dataloader import _BaseDataLoaderIter as Iterator
    from transformers import LlamaConfig, LlamaForCausalLM

    torch.set_num_threads(1)
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 1}
    model = LlamaForCausalLM(LlamaConfig(vocab_size=256, **sizes))
    optimizer = torch.optim.AdamW(model.parameters())
    tokens = torch.randint(256, (STEPS * ROWS, TOKENS))
    rows = [{"input_ids": row, "attention_mask": torch.ones_like(row), "labels": row} for row in tokens]
    batches = iter(torch.utils.data.DataLoader(rows, ROWS, shuffle=True))
    wrappers = {name: getattr(Iterator, name) for name in ("__next__", "_next_index")}
    fetches: dict[bool, list[float]] = {True: [], False: []}
    steps = []
    others = time.process_time() - time.thread_time()
    for step in range(STEPS):
        is_watched = step % 2 == 0
        for name, wrapper in wrappers.items():
            setattr(Iterator, name, wrapper if is_watched else wrapper.__wrapped__)
        # CPU time, the kernel's too, so that other programs on the machine do not count.
        start = time.thread_time()
        batch = next(batches)
        fetched = time.thread_time()
        model(**batch).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        if step >= WARM_UP:
            fetches[is_watched].append(fetched - start)
            steps.append(time.thread_time() - fetched)
    thread = (time.process_time() - time.thread_time() - others) / STEPS
    result.write_text(
        f"{fmean(fetches[True]) - fmean(fetches[False])} {thread} {median(steps) + median(fetches[False])}"
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        result = Path(scratch, "result")
        watch = ["run", "--record", f"{scratch}/box", "--stall", "600", "--"]
        subprocess.run([*FTLOG, *watch, sys.executable, __file__, str(result)], check=True, capture_output=True)
        keeping, thread, step = map(float, result.read_text().split())
    print(
        f"A step takes {step * 1e3:.0f} ms. Keeping its batch takes {keeping * 1e6:.0f} us, and the thread {thread * 1e6:.0f} us."
    )
    sys.exit(not report("Recording and watching, against a step", 100 * (keeping + thread) / step, 1, "%"))


if __name__ == "__main__":
    job(Path(sys.argv[1])) if sys.argv[1:] else main()
