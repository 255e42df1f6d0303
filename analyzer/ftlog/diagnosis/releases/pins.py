"""The releases on which a project runs as it is written, for those who would rather not migrate it."""

from collections.abc import Mapping
from dataclasses import replace

from ftlog.diagnosis.releases.solver import solver_for
from ftlog.run.settings import Settings

# These call deep into each other, where the index sees no change. So a release that is pinned gets only such series
# of the others as began fewer than this many months after it. trl overrides Trainer's private methods.
_MONTHS_AHEAD = {
    ("trl", "transformers"): 0,
    ("trl", "accelerate"): 4,
    ("trl", "peft"): 4,
    ("transformers", "accelerate"): 4,
    ("transformers", "peft"): 4,
    ("peft", "transformers"): 4,
}


def pins_for(settings: Settings, wanted: Mapping[str, int]) -> tuple[str, ...]:
    """Exact requirements for the newest set that fits together, with each library in `wanted` within its mask.

    Empty if there is no such set, if a wanted library is not installed, or if nothing has to move.
    """
    plan = replace(solver_for(settings, {}), months_ahead=_MONTHS_AHEAD).newest(wanted)
    return plan.requirements if plan else ()
