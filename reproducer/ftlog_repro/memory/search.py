"""Looks for the cheapest change that fits: first those that leave the result alone, then those that change it.

The rules state the fixes, and each names the step of this search at which it is tried.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from ftlog.base.sizes import GIB, format_size
from ftlog.diagnosis.findings import Fix
from ftlog.run.settings import Settings
from ftlog_repro.memory import plan
from ftlog_repro.memory.estimate import Estimate, NoEstimateError, estimate
from ftlog_repro.memory.fit import fit_of
from ftlog_repro.memory.remedies import Remedies, batch_of, combined
from ftlog_repro.results import TestedFix
from ftlog_repro.standin.attempts import Attempts

# More than this on the host is the same growth in another place.
_HOST_BYTES = GIB
_GPU_COUNTS, _TRIED_COUNTS = (2, 4, 8, 16, 32, 64), 3
_SHARDED_USES = ("weights", "gradients", "optimizer")


def search(given: Settings, first: Estimate, attempts: Attempts) -> tuple[TestedFix, ...]:
    """On a stand-in. The fixes that were tried, those that fit first and the cheapest of them in front."""

    def measure(fixes: list[Fix]) -> Estimate:
        fix = combined(fixes)
        return estimate(given.changed(fix.change), attempts, f"simulating {fix.id}")

    def is_possible(step: str, fix: Fix, settings: Settings) -> bool:
        return not plan.obstacle(settings.changed(fix.change))

    tried = Search(attempts.facts.complete(given), first, Remedies(attempts.library), measure, is_possible).run()
    return tuple(sorted(tried, key=lambda tested: not tested.passed))


@dataclass
class Search:
    """`measure` may raise NoEstimateError. `is_possible` says whether a step's fix can be tried on such a run."""

    settings: Settings
    first: Estimate
    remedies: Remedies
    measure: Callable[[list[Fix]], Estimate]
    is_possible: Callable[[str, Fix, Settings], bool]

    def run(self) -> Iterator[TestedFix]:
        first = self.first
        if first.verdict == "marginal":  # the same allocations are replayed, so this costs no run
            yield from (result for fix in self._fixes("allocator") if (result := self._tested([fix])).passed)
        grows = first.uses["collected predictions"] > first.peak // 10 or first.host > _HOST_BYTES
        base = self._fixes("growth") if grows else []
        if base:
            yield (result := self._tested(base))
            yield from map(self._moved_to_host, self._fixes("to-host"))
            if result.passed:
                return
        free = self._fixes("free")
        base += free
        if free or fit_of(first.training, first.capacity) == "fits":
            eval_batch = 1 if first.evaluation > first.training else None
            if fixes := self._with_batch(base, batch_of(self.settings), eval_batch):
                yield (result := self._tested(fixes))
                if result.passed:
                    return
        found = False
        for extra in [[], *([slower] for slower in self._fixes("slower"))]:
            base = [*base, *extra]
            if best := self._largest_batch(base, is_same_training=not (free or extra)):
                found |= best.passed
                yield best
        if not found:
            yield from self._changing_the_result(self._with_batch(base, 1))
            yield from self._on_more_gpus(base)

    def _fixes(self, step: str, batch: int | None = None, gpus: int | None = None) -> list[Fix]:
        stated = (self.remedies.stated(fix_id, self.settings, batch, gpus) for fix_id in self.remedies.at(step))
        return [fix for fix in stated if fix and self.is_possible(step, fix, self.settings)]

    def _largest_batch(self, base: list[Fix], is_same_training: bool) -> TestedFix | None:
        """Activations grow with the batch, so the smallest one bounds the others, and a line through two predicts them."""
        full = batch_of(self.settings)
        if not (singly := self._with_batch(base, 1)):
            return None
        smallest = self._tested(singly)
        if not smallest.passed or not smallest.memory or full == 1:
            return smallest
        largest = None if is_same_training else self._tested(self._with_batch(base, full))
        if largest and largest.passed:
            return largest
        low = smallest.memory["peak_allocated_bytes"]
        high = largest.memory["peak_allocated_bytes"] if largest and largest.memory else self.first.training
        sizes = [size for size in range(full - 1, 1, -1) if full % size == 0]
        likely = (
            size
            for size in sizes
            if fit_of(low + (high - low) * (size - 1) / (full - 1), self.first.capacity) == "fits"
        )
        between = self._tested(self._with_batch(base, size)) if (size := next(likely, None)) else None
        return between if between and between.passed else smallest

    def _changing_the_result(self, base: list[Fix]) -> Iterator[TestedFix]:
        for fix_id in self.remedies.at("changes-result"):
            changed = self.settings.changed(combined(base).change)
            if (fix := self.remedies.stated(fix_id, changed)) and self.is_possible("changes-result", fix, changed):
                base = [*(each for each in base if each.id not in self.remedies.replaced_by(fix)), fix]
                yield (result := self._tested(base))
                if result.passed:
                    return

    def _on_more_gpus(self, base: list[Fix]) -> Iterator[TestedFix]:
        """Starts from the fewest GPUs on which a share of the weights and their state would fit."""
        singly = self._with_batch(base, 1)
        least = (self._tested(singly).memory if singly else None) or self.first.to_dict()
        own = self.settings.number("gpu.count") or 1
        shared = sum(least["uses"][use] for use in _SHARDED_USES)
        whole, rest = shared * (own if self.first.sharding else 1), least["peak_allocated_bytes"] - shared
        counts = [
            count for count in _GPU_COUNTS
            if count >= own + bool(self.first.sharding) and fit_of(rest + whole / count, self.first.capacity) == "fits"
        ]  # fmt: skip
        for count in counts[:_TRIED_COUNTS]:
            if not (fixes := self._fixes("cards", gpus=count)):
                return
            result = self._tested([*base, *self._fixes("eval-batch", 1), fixes[0]])
            if not (result.memory and result.memory["sharding"]):
                return  # more GPUs that each hold it all save nothing
            yield result
            if result.passed:
                return

    def _with_batch(self, base: list[Fix], batch: int, eval_batch: int | None = None) -> list[Fix]:
        """Evaluation has a batch size of its own, which would otherwise set the peak."""
        return [*base, *self._fixes("batch", batch), *self._fixes("eval-batch", eval_batch or batch)]

    def _moved_to_host(self, fix: Fix) -> TestedFix:
        tested = self._tested([fix])
        if not tested.memory:
            return tested
        moved = f"It only moves the growth to host RAM, where it reaches {format_size(tested.memory['host_bytes'])}."
        return replace(tested, passed=False, detail=f"{tested.detail} {moved}")

    def _tested(self, fixes: list[Fix]) -> TestedFix:
        fix = combined(fixes)
        try:
            result = self.measure(fixes)
        except NoEstimateError as error:
            return TestedFix(fix, False, f"No figure: {error}.")
        capacity = self.first.capacity
        verdict = result.verdict_on(capacity)
        detail = f"Peak {format_size(result.peak)}" + (f" of {format_size(capacity)}: {verdict}." if capacity else ".")
        memory = result.to_dict() | {"verdict": verdict}
        return TestedFix(fix, verdict == "fits", detail, memory=memory)
