"""Whether a run's allocations fit a GPU."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

from ftlog.base.sizes import GIB
from ftlog_probe.device.meta.allocator import Replay, replay
from ftlog_repro.memory.lengths import with_lengths

Fit = Literal["fits", "marginal", "exceeds", "unknown"]
# The CUDA context, at its least and as it usually is.
_LEAST_CONTEXT, USUAL_CONTEXT = 0.3 * GIB, 0.6 * GIB
# What the allocator often adds to the peak. It stands in only where there is no trace to replay.
_USUAL_RESERVE = 1.15
# Room for the simulator's own error, which is larger where the sharding is worked out.
_MARGIN, _SHARDED_MARGIN = 1.05, 1.15


def fit_of(peak: float, capacity: int | None) -> Fit:
    """From the peak alone."""
    if capacity is None:
        return "unknown"
    if peak + _LEAST_CONTEXT > capacity:
        return "exceeds"
    return "fits" if peak * _USUAL_RESERVE + USUAL_CONTEXT <= capacity else "marginal"


@dataclass(frozen=True)
class Allocations:
    """`unseen` is what the peak has beyond the trace, where a long evaluation was extrapolated.

    `in_transit` is the part of the peak that a full GPU would wait for, and then reuse. `steps` and `shares` are for
    `with_lengths`, and `guesses_lengths` says that the shares are not the run's own.
    """

    trace: Sequence[int] = field(default=(), repr=False)
    unseen: int = 0
    expandable: bool = False
    is_sharded: bool = False
    in_transit: int = 0
    steps: Sequence[int] = ()
    shares: Sequence[float] = ()
    guesses_lengths: bool = False
    _replays: dict[float, Replay] = field(default_factory=dict, init=False, compare=False, repr=False)

    def fit(self, peak: int, capacity: int | None) -> Fit:
        by_peak = fit_of(peak - self.in_transit, capacity)
        if capacity is None or by_peak == "exceeds" or not self.trace:
            return by_peak
        room = (capacity - USUAL_CONTEXT) / (_SHARDED_MARGIN if self.is_sharded else _MARGIN)
        return "fits" if peak - self.in_transit <= room and not self._within(room).failed else "marginal"

    def fails_in_pieces(self, peak: int, capacity: int) -> bool:
        room = capacity - USUAL_CONTEXT
        return peak <= room and self._within(room).failed

    def reserved(self, peak: int, capacity: int | None) -> int:
        """On the GPU if the run gets through there, and else on one without a limit."""
        if self.guesses_lengths and not capacity:  # only a full GPU would end the growth
            return self.reserved_at_one_length(peak, capacity)
        room = (capacity or 0) - USUAL_CONTEXT
        held = self._within(room) if peak <= room else self._unlimited
        return max((self._unlimited if held.failed else held).reserved + self.unseen, peak)

    def reserved_at_one_length(self, peak: int, capacity: int | None) -> int:
        return replace(self, shares=(), guesses_lengths=False).reserved(peak, capacity)

    def _within(self, room: float) -> Replay:
        room -= self.unseen
        if self._unlimited.reserved <= room:
            return self._unlimited
        if room not in self._replays:
            self._replays[room] = replay(self._whole_trace, self.expandable, room)
        return self._replays[room]

    @cached_property
    def _unlimited(self) -> Replay:
        return replay(self._whole_trace, self.expandable)

    @cached_property
    def _whole_trace(self) -> Sequence[int]:
        return with_lengths(self.trace, self.steps, self.shares)
