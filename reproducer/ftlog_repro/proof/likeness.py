"""Whether this GPU has the features that the logged one had."""

from dataclasses import replace

from ftlog.base.versions import series
from ftlog.diagnosis.rules.rule import Rule
from ftlog.run.gpus import find_gpu
from ftlog.run.settings import Settings
from ftlog_repro.results import Hypothesis
from ftlog_repro.standin.local_gpu import LocalGpu

_LIBRARIES = ("torch", "transformers", "accelerate", "trl")


def differences(settings: Settings, present: LocalGpu) -> list[str]:
    """What the other engines act out, and a real run cannot: the case's card and its releases."""
    own, here = settings.get("gpu.capability"), find_gpu(present.name)
    # bf16 and the flash kernel came with Ampere.
    is_alike = own is None or (here is not None and (own >= 8) == (here.capability >= 8))
    found = [] if is_alike else [f"the case's card is not of the same kind as the {present.name}"]
    found += ["the case saw no GPU"] if settings.get("gpu.count") == 0 else []
    for library in _LIBRARIES:
        release = settings.get(f"environment.{library}")
        if series(release) not in (None, series(settings.get(f"installed.{library}"))):
            found.append(f"the case has {library} {release}")
    return found


def weighed(real: Hypothesis, rule: Rule, settings: Settings, present: LocalGpu) -> Hypothesis:
    """A cause that lies in CUDA's own rules is not refuted by a run on another card, or with other releases."""
    unlike = differences(settings, present)
    if real.verdict != "refuted" or rule.experiment.engine != "emulated" or not unlike:
        return real
    reason = f"The run passes on the GPU here. That rules nothing out, since {' and '.join(unlike)}."
    return replace(real, verdict="inconclusive", reason=reason)
