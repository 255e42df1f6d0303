"""What a run on this machine's GPU says about a case. It has never run on one."""

import importlib.util
from dataclasses import dataclass, replace

from ftlog.base.sizes import format_size
from ftlog.base.versions import series
from ftlog.diagnosis.rules.rule import Rule
from ftlog.run.gpus import find_gpu
from ftlog.run.settings import Settings
from ftlog_repro.memory import plan
from ftlog_repro.memory.estimate import full_size_plan
from ftlog_repro.results import Hypothesis, TestedFix, Verdict
from ftlog_repro.standin import script
from ftlog_repro.standin.attempts import Attempts
from ftlog_repro.standin.local_gpu import LocalGpu
from ftlog_repro.standin.worker import Outcome

# The driver keeps up to this share of an idle GPU, on the case's GPU as on this one.
_DRIVERS_SHARE = 0.035
_LIBRARIES = ("torch", "transformers", "accelerate", "trl")
_WEAKER: dict[Verdict, Verdict] = {"confirmed": "plausible", "plausible": "inconclusive"}


@dataclass(frozen=True)
class RealRun:
    """`fits` is None if the run says nothing about memory."""

    fits: bool | None
    sentence: str


def with_real_runs(simulated: Hypothesis, given: Settings, attempts: Attempts, present: LocalGpu) -> Hypothesis:
    """Runs the case and its recommended fix. The search stays simulated, since a real run takes minutes."""
    if not simulated.script:
        return simulated
    own = _run(given, present, attempts)
    result = after_real_run(simulated, own)
    if own.fits is None or not (result.fixes and result.fixes[0].passed):
        return result
    first, *others = result.fixes
    first = fix_after_real_run(first, _run(given.changed(first.fix.change), present, attempts))
    return replace(result, fixes=(first, *others))


def obstacle(settings: Settings, present: LocalGpu) -> str | None:
    """Why a run on this GPU would say nothing about the case's."""
    capacity = plan.gpu_bytes(settings)
    if not capacity:
        return "the case's GPU is unknown"
    if present.free_bytes < capacity * (1 - _DRIVERS_SHARE):
        return f"it has only {format_size(present.free_bytes)} free"
    if plan.is_sharded(settings) or settings.get("training.use_liger_kernel"):
        return "a stand-in script has neither sharding nor Liger's kernels"
    if plan.uses_flash_attn(settings) and not importlib.util.find_spec("flash_attn"):
        return "flash-attn is not installed"
    return " and ".join(differences(settings, present)) or None


def printed_peak(outcome: Outcome) -> int:
    return next(int(line) for line in reversed(outcome.output.splitlines()) if line.isdigit())


def real_run_of(outcome: Outcome, capacity: int) -> RealRun:
    if not outcome.status and not outcome.stopped:
        return RealRun(True, f"On the GPU here it ran, with a peak of {format_size(printed_peak(outcome))}.")
    if b"CUDA out of memory" in outcome.output:
        return RealRun(False, f"On the GPU here, held to a GPU of {format_size(capacity)}, it runs out of memory.")
    return RealRun(None, f"On the GPU here it failed in another way: {outcome.stopped or outcome.last_line[:200]}")


def after_real_run(simulated: Hypothesis, run: RealRun) -> Hypothesis:
    verdict = simulated.verdict
    if run.fits:
        verdict = _WEAKER.get(verdict, verdict)
    elif run.fits is False and verdict != "confirmed":
        verdict = "plausible"
    engine = simulated.engine if run.fits is None else "cuda"
    if verdict != simulated.verdict:
        return replace(
            simulated,
            verdict=verdict,
            engine=engine,
            reason=f"{run.sentence} The simulation differs: {simulated.reason}",
        )
    return replace(simulated, engine=engine, observations=(*simulated.observations, run.sentence))


def fix_after_real_run(simulated: TestedFix, run: RealRun) -> TestedFix:
    """Only running out of memory counts against a fix. After any other error, the simulation's result stands."""
    passed = simulated.passed and run.fits is not False
    return replace(simulated, passed=passed, detail=f"{simulated.detail} {run.sentence}")


def _run(given: Settings, present: LocalGpu, attempts: Attempts) -> RealRun:
    settings = attempts.facts.complete(given)
    if reason := obstacle(settings, present):
        return RealRun(None, f"It was not run on the GPU here, since {reason}.")
    run = full_size_plan(settings, attempts)
    outcome = attempts.perform(script.write(run), run, None, "running at full size on the GPU")
    return real_run_of(outcome, plan.gpu_bytes(settings) or 0)


def differences(settings: Settings, present: LocalGpu) -> list[str]:
    """The features that the logged GPU and releases had, and these have not."""
    own, here = settings.get("gpu.capability"), find_gpu(present.name)
    # bf16 and the flash kernel came with Ampere.
    is_alike = own is None or (here is not None and (own >= 8) == (here.capability >= 8))
    found = [] if is_alike else [f"the case's GPU is not of the same kind as the {present.name}"]
    found += ["the case saw no GPU"] if settings.get("gpu.count") == 0 else []
    for library in _LIBRARIES:
        release = settings.get(f"environment.{library}")
        if series(release) not in (None, series(settings.get(f"installed.{library}"))):
            found.append(f"the case has {library} {release}")
    return found


def weighed(real: Hypothesis, rule: Rule, settings: Settings, present: LocalGpu) -> Hypothesis:
    """A cause that lies in CUDA's own rules is not refuted by a run on another GPU, or with other releases."""
    unlike = differences(settings, present)
    if real.verdict != "refuted" or rule.experiment.engine != "emulated" or not unlike:
        return real
    reason = f"The run passes on the GPU here. That rules nothing out, since {' and '.join(unlike)}."
    return replace(real, verdict="inconclusive", reason=reason)
