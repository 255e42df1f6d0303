"""How far a run can grow on its GPU, and how small a GPU would do."""

from bisect import bisect_left
from collections.abc import Callable, Sequence

from ftlog.base.sizes import parse_size
from ftlog.run import gpus, models
from ftlog.run.settings import Change, Settings
from ftlog_repro.memory.estimate import Estimate, estimate
from ftlog_repro.memory.fit import Fit
from ftlog_repro.memory.remedies import BATCH
from ftlog_repro.standin.attempts import Attempts

LENGTH = "data.max_length"
LENGTHS = (64, 128, 256, 512, 1024, 2048, 4096, 8192, 16384, 32768)
BATCHES = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 256)
# Those that are commonly rented, by size.
_COMMON_GPUS = ("T4", "L4", "RTX 4090", "RTX 5090", "A100 40GB", "L40S", "A100 80GB", "H200", "B200")
_AMPERE = 8


def smallest_gpu(found: Estimate) -> str | None:
    """A GPU older than Ampere has other attention kernels, so it counts only if such a one was simulated."""
    oldest = min(found.capability, _AMPERE)
    for name in _COMMON_GPUS:
        gpu = gpus.find_gpu(name)
        size = parse_size(str(gpu and gpu.memory))
        if gpu and size and gpu.capability >= oldest and found.verdict_on(size.bytes) == "fits":
            return name
    return None


def largest_batch(given: Settings, attempts: Attempts) -> int:
    return _largest(given, BATCH, BATCHES, attempts, "a batch of {:,}")


def longest_rows(given: Settings, attempts: Attempts, limit: int | None = None) -> int:
    return _largest(given, LENGTH, lengths_for(attempts.facts.complete(given), limit), attempts, "rows of {:,} tokens")


def lengths_for(settings: Settings, limit: int | None = None) -> list[int]:
    """Up to `limit`, or else to the model's positions."""
    limit = min(limit or models.usable_positions(settings) or LENGTHS[-1], LENGTHS[-1])
    return [*(length for length in LENGTHS if length < limit), limit]


def last_that_fits(values: Sequence[int], fit_at: Callable[[int], Fit]) -> int:
    """0 if none does."""
    return [0, *values][bisect_left(values, True, key=lambda value: fit_at(value) != "fits")]


def _largest(given: Settings, key: str, values: Sequence[int], attempts: Attempts, words: str) -> int:
    def fit_at(value: int) -> Fit:
        return estimate(given.changed(Change({key: value})), attempts, f"simulating {words.format(value)}").verdict

    return last_that_fits(values, fit_at)
