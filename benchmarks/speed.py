"""The analyzer's speed: speed.py [--only large|real|ranks] [--big LOG --flood LOG --literals FILE] [--real LOG...].

Large logs are held against ripgrep, real-looking ones against a small one, and many rank files against few.
Without files it writes its own.
"""

import argparse
import random
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from measure import FTLOG, measure, report
from samples import KINDS, crashed_rank, real_looking, timed_out_rank

from ftlog.diagnosis.rules.library import built_in

SMALL = Path(__file__).parents[1] / "corpus/index/token-id/run.log"
GIB = 1 << 30
REAL_BYTES = 5_000_000


def crash() -> str:
    kernel = (
        "Loss.cu:250: nll_loss_forward: block: [{},0,0], thread: [{},0,0] Assertion `t >= 0 && t < n_classes` failed."
    )
    stack = ["Traceback (most recent call last):", '  File "train.py", line 80, in <module>', "    trainer.train()"]
    prefix = f"[rank{random.randrange(512)}]: "
    lines = [kernel.format(random.randrange(999), thread) for thread in range(32)]
    return "\n".join(
        [
            "",
            *lines,
            *(prefix + line for line in (*stack, "RuntimeError: CUDA error: device-side assert triggered")),
            "",
        ]
    )


def training() -> Iterator[str]:
    for step in range(0, 10**9, 10):
        bars = "".join(
            f"\r 12%|##        | {step + index}/1000000000 [10:21<10:21:33, 2.41it/s]" for index in range(10)
        )
        yield f"{bars}\r{{'loss': {random.uniform(0.5, 2):.4f}, 'epoch': 0.5}}\nnode01:12:34 [0] NCCL INFO opCount {step:x}\n"


def written(path: Path, pieces: Iterator[str]) -> Path:
    with path.open("w") as file:
        size = 0
        while size < GIB:
            size += file.write(next(pieces))
        file.write(crash())
    return path


def megabytes_from_pipe(log: Path, size: int) -> float:
    with subprocess.Popen(["tail", "-c", str(size), log], stdout=subprocess.PIPE) as source:
        assert source.stdout
        return measure([*FTLOG, "analyze"], 1, source.stdout.fileno()).megabytes


def cpu_of(*logs: Path, runs: int = 5) -> float:
    return min(measure([*FTLOG, "analyze", *map(str, logs)], 1).cpu for _ in range(runs))


def real_logs(options: argparse.Namespace) -> Iterator[bool]:
    with tempfile.TemporaryDirectory() as folder:
        logs = options.real or [Path(folder, kind.__name__) for kind in KINDS]
        for log, kind in () if options.real else zip(logs, KINDS, strict=True):
            log.write_bytes(real_looking(kind, REAL_BYTES))
        for log in logs:
            name = f"{log.name[-24:]}, {log.stat().st_size / 1e6:.1f} MB, against a small log"
            yield report(name, cpu_of(log) / cpu_of(SMALL), 4)


def rank_files(options: argparse.Namespace) -> Iterator[bool]:
    with tempfile.TemporaryDirectory() as folder:
        logs = [Path(folder, f"rank{rank}.log") for rank in range(4000)]
        for name, ending in (("a crash", crashed_rank), ("a timeout", timed_out_rank)):
            for rank, log in enumerate(logs):
                log.write_text(f"step 10/900 loss: 1.9\nstep 20/900 loss: 1.{rank}\n{ending(rank)}")
            yield report(f"4,000 rank files with {name}, against 400", cpu_of(*logs, runs=2) / cpu_of(*logs[:400]), 12)


def large_logs(options: argparse.Namespace) -> list[bool]:
    if not shutil.which("rg"):
        sys.exit("this benchmark needs ripgrep")
    with tempfile.TemporaryDirectory() as folder:
        big = options.big or written(Path(folder, "big.log"), training())
        flood = options.flood or written(Path(folder, "flood.log"), iter(crash, None))
        literals = options.literals or Path(folder, "literals.txt")
        if not options.literals:
            literals.write_text(
                "\n".join([max(rule.literals(), key=len) for rule in built_in() if rule.literals()][:56])
            )
        grep = measure(["rg", "-a", "-n", "-F", "-f", str(literals), str(big)]).cpu
        plain, flooded = (measure([*FTLOG, "analyze", str(log)]) for log in (big, flood))
        piped = [megabytes_from_pipe(log, size) for log in (big, flood) for size in (GIB // 10, 2 * GIB)]
        same_size = big.stat().st_size / flood.stat().st_size
    imports = measure([sys.executable, "-c", "import click, yaml, regex"], 10).wall
    print(
        f"ripgrep: {grep:.2f} s of CPU; from a pipe, a tenth and all of each log: {[round(each) for each in piped]} MB"
    )
    return [
        report("a large log, CPU time against ripgrep", plain.cpu / grep, 3),
        report("a flood, against the same", flooded.cpu * same_size / grep, 100),
        report("most memory, from a file or a pipe", max(plain.megabytes, flooded.megabytes, *piped), 150, "MB"),
        report(
            "a small log, against importing click, yaml and regex",
            measure([*FTLOG, "analyze", str(SMALL)], 10).wall / imports,
            4,
        ),
    ]


def main() -> int:
    parts = {"large": large_logs, "real": real_logs, "ranks": rank_files}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--real", type=Path, nargs="+")
    for name in ("--big", "--flood", "--literals"):
        parser.add_argument(name, type=Path)
    options = parser.parse_args()
    results = [met for name, part in parts.items() if options.only in (None, name) for met in part(options)]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
