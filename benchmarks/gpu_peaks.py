"""Simulated against real peaks over a grid of settings. Needs a GPU with 16 GiB free, and no network."""

import statistics
import sys

from ftlog.diagnosis.rules.library import built_in
from ftlog.run.settings import Change, Settings
from ftlog_repro.memory.estimate import estimate
from ftlog_repro.proof.real_gpu import printed_peak
from ftlog_repro.standin.attempts import Attempts
from ftlog_repro.standin.facts import Facts
from ftlog_repro.standin.local_gpu import usable_gpu
from ftlog_repro.standin.worker import Worker

QWEN = {"model.name": "Qwen/Qwen2.5-0.5B-Instruct", "model.task": "causal-lm", "model.dtype": "float16", "lora.r": 16}
GPT2 = {"model.name": "gpt2", "model.task": "causal-lm"}
BERT = {"model.name": "bert-base-uncased", "model.task": "sequence-classification"}
CHECKPOINTED = {"training.gradient_checkpointing": True}
GRID = {
    "GPT-2, float32": GPT2,
    "GPT-2, fp16, eager": GPT2 | {"training.fp16": True, "model.attention": "eager"},
    "GPT-2, 8-bit AdamW": GPT2 | {"training.optim": "adamw_bnb_8bit"},
    "GPT-2, evaluation": GPT2 | {"trainer.compute_metrics": True, "data.eval_examples": 24},
    "BERT, fp16": BERT | {"training.fp16": True},
    "BERT, Adafactor, checkpointed": BERT | CHECKPOINTED | {"training.optim": "adafactor"},
    "T5, float32": {"model.name": "t5-small", "model.task": "seq2seq"},
    "LoRA": QWEN,
    "LoRA, padded": QWEN | {"data.padded": True},
    "LoRA, by hand": QWEN | {"loop": "manual"},
    "LoRA, 8-bit": QWEN | {"quantization.load_in_8bit": True},
    "LoRA, 8-bit, checkpointed": QWEN | CHECKPOINTED | {"quantization.load_in_8bit": True},
    "LoRA, 4-bit, paged": QWEN | {"quantization.load_in_4bit": True, "training.optim": "paged_adamw_8bit"},
}


def main() -> int:
    if not (gpu := usable_gpu()):
        sys.exit("this benchmark needs a GPU and a CUDA build of torch")
    shared = {"gpu.name": gpu.name, "data.max_length": 512, "training.per_device_train_batch_size": 4}
    errors = []
    with Worker() as worker:
        attempts = Attempts(Facts(worker, built_in()))
        simulated = {
            name: estimate(Settings().changed(Change(shared | row)), attempts, name) for name, row in GRID.items()
        }
        for name, found in simulated.items():
            outcome = worker.run(found.script, None)
            if outcome.status or outcome.stopped:
                print(f"{name:<32}failed: {outcome.stopped or outcome.last_line}")
                continue
            real = printed_peak(outcome)
            errors.append(abs(found.peak / real - 1))
            print(
                f"{name:<32}{real >> 20:>7} MiB real {found.peak >> 20:>7} simulated {found.peak / real - 1:+7.1%}",
                flush=True,
            )
    if errors:
        print(f"{gpu.name}: median error {statistics.median(errors):.1%}, worst {max(errors):.1%}")
    return 0 if len(errors) == len(GRID) else 1


if __name__ == "__main__":
    sys.exit(main())
