"""The search for a fit, on the user's own command. Only edits that train the same model take part."""

from collections.abc import Callable

from ftlog.diagnosis.findings import Fix
from ftlog.diagnosis.rules.library import Library
from ftlog.run.settings import Settings
from ftlog_repro.engine.rehearsal import Rehearsal
from ftlog_repro.memory.estimate import Estimate, NoEstimateError
from ftlog_repro.memory.forecast import Forecast
from ftlog_repro.memory.remedies import BATCH, Remedies, combined
from ftlog_repro.memory.search import Search
from ftlog_repro.patch.candidates import candidates
from ftlog_repro.patch.context import Context
from ftlog_repro.patch.project import Project


def fitted(
    project: Project, run: Rehearsal, first: Estimate, library: Library, measure: Callable[[Project, str], Forecast]
) -> tuple[Project, list[Fix]] | None:
    # A trainer that samples its own rows needs whole groups, and a hand-written loop has no accumulation to raise.
    splits_batch = BATCH in run.settings and "GRPO" not in run.settings.get("trainer.class", "GRPO")
    steps = {"growth": True, "slower": True, "batch": splits_batch, "eval-batch": run.stages["evaluate"] == "passed"}
    tried: dict[str, tuple[Project, list[Fix], Forecast]] = {}

    def edited(*fixes: Fix) -> Project | None:
        result: Project | None = project
        for fix in fixes:
            result = result and next(candidates(fix, Context.of_run(result, run)), None)
        return result

    def is_possible(step: str, fix: Fix, _: Settings) -> bool:
        return bool(steps.get(step) and edited(fix))

    def estimate(fixes: list[Fix]) -> Estimate:
        whole = combined(fixes)
        if repr(whole) not in tried and (changed := edited(*fixes)):
            tried[repr(whole)] = changed, fixes, measure(changed, whole.id)
        memory = tried[repr(whole)][2] if repr(whole) in tried else None
        if not (memory and memory.estimate) or memory.verdict == "unknown":
            raise NoEstimateError("the edits could not be written or measured")
        return memory.estimate

    search = Search(run.settings, first, Remedies(library), estimate, is_possible)
    return next((tried[repr(tested.fix)][:2] for tested in search.run() if tested.passed), None)
