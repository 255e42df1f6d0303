"""Logs to measure on: small ones, and large ones that look like real jobs'."""

import math
import random
from collections.abc import Callable
from itertools import count
from pathlib import Path

SIZE = 10_000
_WORDS = """the of and to a in that it was he she for on with as at by from they we his her not but had which river morning
question answer first because city director film before between through model company house
letter nothing window country train model value found without expected another people should could would""".split()  # noqa: SIM905
_ALARMING = (
    "killed",
    "failed",
    "unknown",
    "command",
    "status",
    "terminated",
    "can't find",
    "doesn't exist",
    "loss",
    "passed",
    "secret",
    "key",
)
_FIGURES = ("mean", "min", "max", "std", "mean_terminated", "min_terminated", "max_terminated")


def small_logs() -> list[bytes]:
    """Each of the corpus's failures after a stretch of training, in 10 KB."""
    steps = (
        f"{{'loss': 1.{step}, 'grad_norm': 0.5, 'learning_rate': 5e-05, 'epoch': 0.{step}}}\n" for step in range(1, 200)
    )
    training = "".join(steps).encode()
    paths = sorted(Path(__file__).parents[1].glob("corpus/*/*/run.log"))
    return [(training + path.read_bytes())[-SIZE:] for path in paths]


def _prose(chance: random.Random, words: int) -> str:
    """Printed rows are English, and so hold words that rules look for too."""
    common = chance.choices(_WORDS, k=words)
    return " ".join(word if chance.random() > 0.002 else chance.choice(_ALARMING) for word in common).capitalize() + "."


def _bar(step: int, postfix: str = "") -> str:
    return (
        f"\r{step // 1000:3d}%|██▍       | {step}/100000 [{step // 60:02d}:{step % 60:02d}<9:21:33,  1.41it/s{postfix}]"
    )


def _step(chance: random.Random, step: int, **more: float) -> str:
    figures = {"loss": round(chance.uniform(0.5, 2), 4), "grad_norm": chance.random(), "learning_rate": step * 1e-9}
    return f"{figures | more | {'epoch': round(step / 5000, 2)}}\n"


def books(chance: random.Random, step: int) -> str:
    """A trainer that prints whole training rows, in short lines."""
    return "".join(_prose(chance, chance.randrange(14)) + "\n" for _ in range(300)) + _bar(step) + _step(chance, step)


def rollouts(chance: random.Random, step: int) -> str:
    """Each row of a reinforcement run as one line of a few KB."""
    turns = [part for _ in range(8) for part in ("<step>\n", _prose(chance, 60), "</step>\n")]
    return f"{ {'id': step, 'user': _prose(chance, 12), 'assistant': turns} }\n"


def rewards(chance: random.Random, step: int) -> str:
    """GRPO's wide steps, whose loss is often 0, between tables of completions."""
    names = (f"{kind}/{figure}" for kind in ("completions", "rewards/format", "clip_ratio") for figure in _FIGURES)
    figures = {name: chance.choice([0.0, chance.uniform(-1, 1)]) for name in names}
    table = "".join(f"│ {_prose(chance, 8):<60.60} │ {_prose(chance, 8):<60.60} │ 0.00 │\n" for _ in range(30))
    loss = chance.choice([0.0, round(chance.uniform(-0.1, 0.1), 4)])
    return _step(chance, step, loss=loss, num_tokens=step * 512.0, reward=chance.random(), **figures) + table


def bars(chance: random.Random, step: int) -> str:
    """A bar with the loss in it, and hardly a line feed."""
    return _bar(step, f", loss={chance.uniform(0.5, 2):.3g}, lr=0.0002") + ("" if step % 5000 else "\n")


def nan_steps(chance: random.Random, step: int) -> str:
    """Eight ranks, whose loss soon turns NaN and stays so."""
    losses = (chance.uniform(0.5, 2) if step < 1200 else math.nan for _ in range(8))
    return "".join(f"[rank{rank}]: step {step}/100000 loss: {loss:.4f}\n" for rank, loss in enumerate(losses))


def warnings(chance: random.Random, step: int) -> str:
    """Libraries that warn at every step, one of them with the row in its message."""
    return (
        f"node01:71:92 [0] NCCL INFO Channel {step % 24:02d}/0 : 0[0] -> 1[1] via P2P/IPC\n"
        f"[INFO] [/env/site-packages/deepspeed/runtime/engine.py:96] [Rank 0] step={step}, skipped=0\n"
        f"UserWarning: Could not find response key `### Answer:` in the following instance: {_prose(chance, 150)}\n"
        f"{_step(chance, step)}"
    )


def timed_out_rank(rank: int) -> str:
    prefix = f"[rank{rank}]:[E922 03:32:06.115 ProcessGroupNCCL.cpp:607] [Rank {rank}]"
    work = "WorkNCCL(SeqNum=875, OpType=ALLREDUCE, NumelIn=1, NumelOut=1, Timeout(ms)=1800000)"
    frames = "".join(f"frame #{n}: <unknown function> + 0x{n + 4096:x} (0x7f{n:010x} in libc10.so)\n" for n in range(6))
    return f"{prefix} Watchdog caught collective operation timeout: {work} ran for 1800021 milliseconds.\n{frames}"


def crashed_rank(rank: int) -> str:
    return (
        'Traceback (most recent call last):\n  File "/job/train.py", line 80, in <module>\n    loss = model(batch)\n'
        f"torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB. GPU {rank % 8} has a total capacity of 80 GiB\n"
    )


def real_looking(kind: Callable[[random.Random, int], str], size: int) -> bytes:
    """Output of this kind up to `size` bytes, and then seven ranks that time out."""
    chance, ending = random.Random(0), ("\n" + "".join(map(timed_out_rank, range(1, 8)))).encode()
    log = bytearray(b"***** Running training *****\n")
    for step in count(1):
        piece = kind(chance, step).encode()
        if len(log) + len(piece) + len(ending) > size:
            break
        log += piece
    return bytes(log + ending)


KINDS = (books, rollouts, rewards, bars, nan_steps, warnings)
