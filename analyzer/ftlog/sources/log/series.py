"""A run's losses in their order, in bounded memory."""

import math
from dataclasses import dataclass, field
from typing import Literal

from ftlog.sources.log.events import Metrics

# Where a loss stands: beside a counter, in a table, alone on a line, in a progress bar, or under a loop's own name.
Form = Literal["step", "table", "bare", "bar", "named", "evaluation"]
_FIRST, _LAST = 20, 200


@dataclass
class Series:
    """What one rank printed in one form: the first steps, the last ones, and where each figure last turned."""

    form: Form
    rank: int | None
    heading: str = ""
    steps: list[Metrics] = field(default_factory=list)

    @property
    def source(self) -> str:
        return self.steps[0].line.source

    def add(self, step: Metrics) -> None:
        self.steps.append(step)
        if len(self.steps) > 2 * (_FIRST + _LAST):
            middle_end = len(self.steps) - _LAST
            around_turns = {index + offset for index in self._last_turns(middle_end) for offset in (-1, 0)}
            kept = {*range(_FIRST), *around_turns, *range(middle_end, len(self.steps))}
            self.steps = [self.steps[index] for index in sorted(kept)]

    def _last_turns(self, end: int) -> list[int]:
        """For each way to be bad, the last step up to `end` that differs from the one before."""
        turns = []
        for states in zip(*map(_faults, self.steps[: end + 1]), strict=True):
            turns += [index for index in range(1, len(states)) if states[index] != states[index - 1]][-1:]
        return turns


def is_healthy(step: Metrics) -> bool:
    """Trainer logs a NaN as 0, so a 0 does not show that the weights are alive."""
    return step.loss != 0 and math.isfinite(step.loss)


def _faults(step: Metrics) -> tuple[bool, ...]:
    return step.loss == 0, *(not math.isfinite(figure or 0) for figure in (step.loss, step.grad_norm, step.margin))
