"""The one way to say that a run met the logged failure, and the one that says `confirmed`."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from ftlog.diagnosis.rules.library import Library
from ftlog.run.failure import Failure, Likeness
from ftlog.run.settings import Settings
from ftlog.sources.log.events import Frame
from ftlog_repro.memory.plan import logged_sizes, tolerance
from ftlog_repro.results import Verdict

# The allocator reports every smaller request as 2 or 20 MiB, which almost any run would match.
_LEAST_TELLING = 20 << 20
# For each function of torch that checks an index on the CPU, words of the assert in its CUDA kernels.
_LOOKUP, _LOSS = ("srcIndex", "gather kernel", "ind_dim_size"), ("n_classes",)
_ASSERTS = {"embedding": _LOOKUP, "cross_entropy": _LOSS, "nll_loss": _LOSS, "gather": ("idx_dim", *_LOOKUP)}


def verdict_on(likeness: Likeness, assumed: Collection[str] = (), is_isolated: bool = True) -> Verdict:
    """Of a run that failed. A cause is isolated if the failure goes away without it."""
    if likeness == "different":
        return "inconclusive"
    if assumed or likeness not in ("same", "cpu form", "another row"):
        return "plausible"
    return "confirmed" if is_isolated else "inconclusive"


def likeness_of(logged: Settings, met: Settings, library: Library, rehearsed: Sequence[Frame] = ()) -> Likeness:
    """Each holds a failure as the analyzer reads it. `rehearsed` is the traceback, if the run was the user's own."""
    own, other = Failure.of(logged), Failure.of(met)
    rule, condition = library.rules.get(met.get("failure.class")), logged.get("failure.kernel_assert")
    if not is_candidate(logged, met.get("failure.class"), library):
        return "different"
    if condition and other.operation in _ASSERTS and not any(map(condition.__contains__, _ASSERTS[other.operation])):
        return "different"
    likeness = own.likeness(other)
    if rule:
        # Where a message quotes a row, it quotes whichever bad row came first.
        quotes_a_row = (rule.quotes_a_row and rehearsed) or rule.experiment.made_up_figures
        return "another row" if quotes_a_row and likeness == "other figures" else likeness
    # With no rule to say what the message means, it must come from the same place.
    here, there = _deepest(logged), _deepest(met)
    if here and here[:2] != there[:2]:
        return likeness if likeness in ("cpu form", "different", "unspecific", "unstated") else "reworded"
    # A line of a library raises for many callers, and a line of the user's for many rows.
    is_users = here and here == there and rehearsed and rehearsed[-1].is_users
    is_alike = is_users and (own.exception, own.form) == (other.exception, other.form)
    return "another row" if is_alike and likeness != "same" else likeness


def is_candidate(logged: Settings, class_id: str, library: Library) -> bool:
    """Whether the log leaves room for this class."""
    named, rule = library.rules.get(logged.get("failure.class")), library.rules.get(class_id)
    is_narrower = bool(rule and named and named.is_general and named.family == rule.family)
    return is_narrower or class_id in (logged.get("failure.class", class_id), *logged.get("failure.alternatives", ()))


def allocation_likeness(logged: Settings, nearest: Mapping[str, Any] | None) -> Likeness:
    """Of the logged request and the simulated one of its size that is nearest in the memory in use."""
    requested, in_use = logged_sizes(logged)
    if not (requested and in_use):
        return "unstated"
    if not nearest or abs(nearest["allocated"] - in_use.bytes) > tolerance(in_use.bytes):
        return "other figures"
    return "same" if requested.bytes > _LEAST_TELLING else "unspecific"


def _deepest(settings: Settings) -> tuple[str, ...]:
    """The file's name, the function and the code."""
    for frame in settings.get("failure.frames", ())[-1:]:
        path, _, rest = frame.partition(" in ")
        function, _, code = rest.partition(":")
        return path.replace("\\", "/").rpartition("/")[2], function, code.strip()
    return ()
