"""Whether a run that is yet to start will fit, and how much of that can be said where values are guessed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ftlog.base.sizes import GIB, format_size
from ftlog.base.versions import series
from ftlog.diagnosis.findings import Confidence, Finding
from ftlog.diagnosis.rules.library import Library
from ftlog.run.settings import Change, Settings
from ftlog_repro.memory import plan
from ftlog_repro.memory.estimate import Estimate, estimate
from ftlog_repro.memory.fit import Fit, fit_of
from ftlog_repro.memory.headroom import LENGTH, LENGTHS, largest_batch, longest_rows, smallest_gpu
from ftlog_repro.memory.remedies import BATCH
from ftlog_repro.memory.search import search
from ftlog_repro.results import TestedFix
from ftlog_repro.standin.attempts import Attempts

_MUCH_HOST_MEMORY = 16 * GIB
_COMPILES = "training.torch_compile"
_EAGER = "The figure is for the run without torch.compile, which in practice is an upper bound."


@dataclass(frozen=True)
class Forecast:
    """`doubt` says why there is no figure, or no verdict on a known GPU. `batch` is the shape that was measured.

    `longest` and `largest_batch` are the greatest tested values that fit, and 0 if none does.
    """

    estimate: Estimate | None = None
    verdict: Fit = "unknown"
    doubt: str = ""
    longest: int | None = None
    finding: Finding | None = None
    fixes: tuple[TestedFix, ...] = ()
    largest_batch: int | None = None
    smallest_gpu: str | None = None
    notes: tuple[str, ...] = ()
    batch: Sequence[int] = ()

    def to_dict(self) -> dict[str, Any] | None:
        if not self.estimate:
            return None
        return self.estimate.to_dict() | {
            "verdict": self.verdict,
            "largest_batch": list(self.batch),
            "fits_up_to_length": self.longest,
            "fits_up_to_batch": self.largest_batch,
            "smallest_card": self.smallest_gpu,
            "notes": list(self.notes),
            "fixes": [fix.to_dict() for fix in self.fixes],
        }


def forecast(given: Settings, attempts: Attempts, seeks_largest: bool = False) -> Forecast:
    """Raises NoEstimateError."""
    if given.get(_COMPILES):
        return as_compiled(forecast(given.changed(Change(remove=(_COMPILES,))), attempts, seeks_largest))
    found = estimate(given, attempts, "simulating the run at full size")
    settings = attempts.facts.complete(given)
    result = replace(_against_the_gpu(given, found, attempts), notes=tuple(_notes(found, settings)))
    is_guessed = any(key in found.assumed for key in (BATCH, LENGTH, "gpu.count"))
    if is_guessed or plan.unknown_savings(settings) or _unknown_growth(found, settings):
        return result
    if seeks_largest and found.capacity:
        result = replace(result, largest_batch=largest_batch(given, attempts), longest=longest_rows(given, attempts))
    return replace(result, smallest_gpu=smallest_gpu(found))


def as_compiled(eager: Forecast) -> Forecast:
    return as_upper_bound(
        eager, _EAGER, "Without torch.compile the run would not fit, and how much that saves cannot be told."
    )


def as_upper_bound(bound: Forecast, note: str, doubt: str, of_weights: bool = False) -> Forecast:
    """The real run may take fewer activations, but as many weights and as much state, unless it is `of_weights`."""
    found, notes = bound.estimate, (*bound.notes, note)
    fixed = sum(found.uses[use] for use in ("weights", "gradients", "optimizer")) if found and not of_weights else 0
    if not found or bound.verdict in ("fits", "unknown") or fit_of(fixed, found.capacity) == "exceeds":
        return replace(bound, notes=notes)
    return without_verdict(replace(bound, notes=notes), doubt)


def without_verdict(memory: Forecast, doubt: str) -> Forecast:
    return Forecast(memory.estimate, "unknown", doubt, notes=memory.notes, batch=memory.batch)


def with_doubt(memory: Forecast, doubt: str) -> Forecast:
    """Something was not measured. A run that does not fit without it does not fit with it."""
    if memory.verdict != "fits":
        return replace(memory, smallest_gpu=None)
    return replace(memory, verdict="unknown", doubt=doubt, smallest_gpu=None, largest_batch=None, longest=None)


def _notes(found: Estimate, settings: Settings) -> Iterator[str]:
    if found.sharding:
        yield (
            "The shards and buffers are worked out by the library's rules; the library itself did not run. "
            "Loading is not counted."
        )
    own, installed = found.settings.get("environment.transformers"), settings.get("installed.transformers")
    if series(own) != series(installed):
        yield (
            f"The figure is for the model's code in the installed transformers {installed}. "
            f"Of {own}, only the defaults, the loss, the choice of attention and a few caches are followed."
        )


def _against_the_gpu(given: Settings, found: Estimate, attempts: Attempts) -> Forecast:
    settings = attempts.facts.complete(given)
    if found.capacity and found.verdict != "fits" and "gpu.count" in found.assumed:
        return Forecast(found, "unknown", "Whether it fits depends on the number of GPUs; pass --gpus.")
    unknown = plan.unknown_savings(settings)
    if found.capacity and found.verdict != "fits" and unknown:
        return Forecast(found, "unknown", f"Whether it fits depends on {', '.join(unknown)}, which could not be read.")
    if found.capacity and (guessed := [key for key in (BATCH, LENGTH) if key in found.assumed]):
        return _on_guesses(given, found, guessed, attempts)
    if found.capacity and (unread := _unknown_growth(found, settings)):
        return Forecast(found, "unknown", f"Whether it fits depends on {', '.join(unread)}, which could not be read.")
    if not found.capacity and "gpu.name" in given:
        return Forecast(found, "unknown", f"The memory of {given.get('gpu.name')} is not known; pass --gpu-memory.")
    return _judged(given, found, attempts, plan.has_full_rows(settings) and not found.assumed)


def _unknown_growth(found: Estimate, settings: Settings) -> list[str]:
    """What could not be read, and may make the run far larger than its simulation."""
    may_be_wider = "model.dtype" in settings.unresolved and found.settings.get("model.dtype") != "float32"
    return [*settings.get("model.unread", ()), *(["model.dtype"] if may_be_wider else [])]


def _judged(given: Settings, found: Estimate, attempts: Attempts, is_sure: bool) -> Forecast:
    if found.verdict not in ("exceeds", "marginal") and found.host <= _MUCH_HOST_MEMORY:
        return Forecast(found, found.verdict)
    fixes = search(given, found, attempts) if found.capacity else ()
    return Forecast(found, found.verdict, finding=finding_of(found, fixes, attempts.library, is_sure), fixes=fixes)


def _on_guesses(given: Settings, found: Estimate, guessed: list[str], attempts: Attempts) -> Forecast:
    settings = attempts.facts.complete(given)
    longest = longest_rows(given, attempts, None if LENGTH in guessed else plan.row_length(settings))
    names = " and ".join("the batch size" if key == BATCH else "the rows' length" for key in guessed)
    batch = f"At a batch of {settings.get(BATCH, 8)}"
    if longest:
        doubt = f"{names.capitalize()} could not be read. {batch}, rows of up to {longest:,} tokens would fit."
        return Forecast(found, "unknown", doubt, longest)
    least = given.changed(Change({key: 1 if key == BATCH else LENGTHS[0] for key in guessed}))
    smallest = estimate(least, attempts, "simulating the smallest run")
    if smallest.verdict == "exceeds":  # whatever the true values are
        return _judged(given, found, attempts, is_sure=not smallest.assumed)
    return Forecast(found, "unknown", f"{names.capitalize()} could not be read. {batch}, no length would fit.")


def finding_of(memory: Estimate, fixes: tuple[TestedFix, ...], library: Library, is_sure: bool) -> Finding:
    passed = tuple(tested.fix for tested in fixes if tested.passed)
    if memory.verdict not in ("exceeds", "marginal"):
        summary = f"evaluation collects {format_size(memory.host)} of predictions in host RAM"
        return Finding(_class_for("collected predictions", library), "latent", "medium", summary, fixes=passed)
    capacity = memory.capacity or 0
    # Weights that load leave the failure to the step, however large their share.
    uses = {use: size for use, size in memory.uses.items() if use != "weights" or size > capacity}
    largest = "weights" if "weights" in uses else max(uses, key=uses.__getitem__)
    phase = "evaluation" if memory.evaluation > memory.training else "the run"
    summary = f"{phase} needs {format_size(memory.peak)} on a GPU of {format_size(capacity)}"
    summary += ", which leaves too little margin" if memory.verdict == "marginal" else ""
    confidence: Confidence = "high" if is_sure and memory.verdict == "exceeds" else "medium"
    return Finding(_class_for(largest, library), "latent", confidence, summary, fixes=passed)


def _class_for(use: str, library: Library) -> str:
    return next(rule.class_id for rule in library if use in rule.experiment.largest_use)
