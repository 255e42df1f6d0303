"""Looks for an edit after which the user's command fits its card, and trains the same model all the same."""

from collections.abc import Callable, Iterator

from ftlog.diagnosis.findings import Fix
from ftlog.diagnosis.rules.library import Library
from ftlog_repro.engine.rehearsal import Rehearsal
from ftlog_repro.memory.rehearsed import Memory
from ftlog_repro.memory.remedies import BATCH, Remedies, batch_of
from ftlog_repro.patch.candidates import candidates
from ftlog_repro.patch.context import Context
from ftlog_repro.patch.project import Project

Fitted = tuple[Project, list[Fix], Memory]


class Fitting:
    def __init__(
        self, project: Project, run: Rehearsal, library: Library, measure: Callable[[Project, str], Memory]
    ) -> None:
        self._project, self._run, self._remedies, self._measure = project, run, Remedies(library), measure

    def search(self, first: Memory) -> Fitted | None:
        """The smallest batch bounds the others. Where it fits, a line through it and the first says how large it may be."""
        full = batch_of(self._run.settings)
        for base in self._bases(first):
            smallest = self._tried(base, 1)
            if not smallest or smallest[2].verdict != "fits":
                continue
            low, high = smallest[2].peak, first.peak
            sizes = (size for size in range(full, 1, -1) if full % size == 0)
            likely = (size for size in sizes if base or low + (high - low) * (size - 1) / (full - 1) < 0.9 * first.card)
            larger = (self._tried(base, size) for size in likely)
            return next((each for each in larger if each and each[2].verdict == "fits"), smallest)
        return None

    def _bases(self, first: Memory) -> Iterator[list[Fix]]:
        grows = first.estimate and first.estimate.uses["collected predictions"] > first.peak // 10
        base = self._fixes("growth") if grows else []
        yield base
        if slower := self._fixes("slower"):
            yield [*base, *slower]

    def _fixes(self, step: str, batch: int | None = None) -> list[Fix]:
        stated = (self._remedies.stated(fix_id, self._run.settings, batch) for fix_id in self._remedies.at(step))
        return list(filter(None, stated))

    def _tried(self, base: list[Fix], batch: int) -> Fitted | None:
        run, project, made = self._run, self._project, []
        # A trainer that samples its own rows needs whole groups, and a hand-written loop has no accumulation to raise.
        keeps_batch = "trainer.class" not in run.settings or "GRPO" in run.settings.get("trainer.class")
        smaller = [] if keeps_batch or BATCH not in run.settings else self._fixes("batch", batch)
        for fix in (*base, *smaller, *(self._fixes("eval-batch", batch) if run.stages["evaluate"] == "passed" else ())):
            if edited := next(candidates(fix, Context.of_run(project, run)), None):
                project = edited
                made.append(fix)
        return (project, made, self._measure(project, ", ".join(fix.id for fix in made))) if made else None
