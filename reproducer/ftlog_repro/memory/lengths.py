"""The allocations of a run whose batches change in length, from those of two steps on its largest batch."""

from collections import defaultdict
from collections.abc import Sequence

from ftlog_probe.device.meta.allocator import BLOCK, STREAMS, rounded

# For lengths that are not known. A batch that is longer than all before it fits none of the segments that they left.
RISING = (0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 1.0)
_SMALL = 1 << 20  # these have a pool of their own, which is full after two steps


def with_lengths(trace: Sequence[int], steps: Sequence[int], shares: Sequence[float]) -> Sequence[int]:
    """`steps` are where training begins and its two steps end. Each of `shares` becomes a step on a batch of that size."""
    if len(steps) < 3 or len(shares) < 2:
        return trace
    begin, start, end = steps
    run = _Run()
    run.play(trace[:begin], 1)
    run.play(trace[begin:start], shares[0])
    step, before = trace[start:end], run.played
    run.play(step, shares[1])
    heirs = _heirs(trace, step, before)
    for share in shares[2:]:
        # What the last step left behind is freed where the second step freed what the first had left.
        left = {number: run.live.pop(number) for number in heirs.values() if number in run.live}
        run.live |= {old: left[number] for old, number in heirs.items() if number in left}
        run.played = before
        run.play(step, share, least=_SMALL)
    run.play(trace[end:], 1)
    return run.trace


class _Run:
    def __init__(self) -> None:
        self.trace: list[int] = []
        self.live: dict[int, int] = {}  # from an allocation's number in the measured trace to that in this one
        self.played = self._count = 0

    def play(self, events: Sequence[int], share: float, least: int = 0) -> None:
        for event in events:
            if event <= 0:
                self._free(-event)
                continue
            self.played += 1
            if event > least:
                self._free(self.played)
                power, stream = divmod(event % BLOCK, STREAMS)
                self.trace.append(rounded(max(int((event - event % BLOCK) * share**power), 1)) + stream)
                self.live[self.played] = self._count = self._count + 1

    def _free(self, number: int) -> None:
        if number in self.live:
            self.trace.append(-self.live.pop(number))


def _heirs(trace: Sequence[int], step: Sequence[int], before: int) -> dict[int, int]:
    """For each earlier allocation that the step frees, one of the same size that it leaves behind."""
    sizes, freed = [0, *(event for event in trace if event > 0)], {-event for event in step if event < 0}
    left = defaultdict(list)
    for number in range(before + 1, before + 1 + sum(event > 0 for event in step)):
        if number not in freed:
            left[sizes[number]].append(number)
    return {old: left[sizes[old]].pop(0) for old in sorted(freed) if old <= before and left[sizes[old]]}
