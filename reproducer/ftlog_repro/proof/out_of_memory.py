"""Tests an out-of-memory cause: by the logged figures where there are any, and else by the peak against the GPU."""

from dataclasses import replace
from typing import Any

from ftlog.base.sizes import format_size
from ftlog.diagnosis.rules.rule import Rule
from ftlog.run.settings import Settings
from ftlog_repro.memory.estimate import Estimate, NoEstimateError, estimate
from ftlog_repro.memory.plan import logged_sizes, unseen_in_the_peak
from ftlog_repro.memory.search import search
from ftlog_repro.proof.experiment import untestable
from ftlog_repro.proof.refutation import doubt
from ftlog_repro.results import Hypothesis, Verdict
from ftlog_repro.standin.attempts import Attempts
from ftlog_repro.verdict import allocation_likeness, verdict_on

_FIND_OUT = "Put the true values into the case file, or pass --script, --model and --gpu."


def examine_memory(rule: Rule, given: Settings, attempts: Attempts) -> Hypothesis:
    try:
        found = estimate(given, attempts, f"{rule.class_id}: simulating the run at full size", to_match=True)
    except NoEstimateError as error:
        return untestable(rule, f"No figure: {error}.", "simulated")
    if rule.experiment.in_pieces:
        verdict, reason = _by_the_replay(found)
        fixes = search(given, found, attempts) if verdict == "plausible" else ()
        result = Hypothesis(rule.class_id, verdict, reason, "simulated", found.assumed, fixes=fixes)
        return replace(result, script=found.script, memory=found.to_dict())
    requested, allocated = logged_sizes(given)
    if found.capacity is None and allocated:  # the GPU held at least this much
        found = replace(found, capacity=allocated.bytes)
    phases = list(rule.experiment.phases)
    candidates = [found.nearest[phase] for phase in phases if phase in found.nearest]
    nearest = (
        min(candidates, key=lambda each: abs(each["allocated"] - allocated.bytes)) if allocated and candidates else None
    )
    likeness = allocation_likeness(given, nearest)
    verdict, reason = _by_the_peak(found, phases, _why_not_refuted(rule, found, attempts.facts.complete(given)))
    observations = []
    if likeness == "unspecific":
        observations = [
            f"The run passes through the logged {allocated}, but a request of {requested} could be any small tensor."
        ]
    elif nearest and likeness == "same":
        observations = [reason] if found.capacity else []
        verdict, reason = verdict_on(likeness), f"{describe(nearest)} The log has {requested} with {allocated} in use."
        if nearest["matching_places"] > 1:
            observations.append(f"That is the nearest of {nearest['matching_places']} places that match within 2%.")
    elif requested and allocated:
        instead = f" The nearest: {describe(nearest)}" if nearest else ""
        observations = [f"No simulated allocation matches the logged {requested} with {allocated} in use.{instead}"]
    fixes = search(given, found, attempts) if verdict in ("confirmed", "plausible") else ()
    if verdict == "confirmed" and found.verdict == "fits" and "collecting" not in phases:
        observations.append("By itself the run would fit, so something else held part of the GPU.")
    memory = found.to_dict()
    if nearest:
        memory |= {
            "requested_bytes": nearest["requested"],
            "allocated_bytes": nearest["allocated"],
            "place": nearest["place"],
        }
    find_out = (_FIND_OUT,) if found.assumed and verdict != "confirmed" else ()
    return Hypothesis(
        rule.class_id, verdict, reason, "simulated", found.assumed, find_out,
        tuple(observations), fixes, script=found.script, memory=memory,
    )  # fmt: skip


def _why_not_refuted(rule: Rule, found: Estimate, settings: Settings) -> str:
    if found.assumed:
        return "some values are guessed"
    unseen = unseen_in_the_peak(settings)
    return doubt(rule, settings) or (f"a flag may have changed {', '.join(unseen)}" if unseen else "")


def _by_the_peak(found: Estimate, phases: list[str], why_not_refuted: str) -> tuple[Verdict, str]:
    peak = format_size(found.peak)
    if found.capacity is None:
        return "inconclusive", f"The run needs {peak}, but the GPU is unknown; pass --gpu or --gpu-memory."
    figures = f"The run needs {peak} on a GPU of {format_size(found.capacity)}"
    if found.verdict == "fits":
        if why_not_refuted:
            return (
                "inconclusive",
                f"{figures}, so the stand-in run fits. That rules nothing out, since {why_not_refuted}.",
            )
        return "refuted", f"{figures}, so with these settings it fits."
    if phases == ["collecting"] and found.evaluation < found.training:
        return "inconclusive", f"{figures}, but in training, not in evaluation."
    return (
        "plausible",
        f"{figures}, {'so it cannot fit' if found.verdict == 'exceeds' else 'which leaves too little margin'}.",
    )


def describe(allocation: dict[str, Any]) -> str:
    return (
        f"{allocation['operation']} asks for {format_size(allocation['requested'])} "
        f"with {format_size(allocation['allocated'])} in use, {allocation['place']}."
    )


def _by_the_replay(found: Estimate) -> tuple[Verdict, str]:
    """For fragmentation. Never refuted, since the real run's rows may change in length, and the simulated ones do not."""
    peak = f"The run's tensors take {format_size(found.peak)}"
    if found.capacity is None:
        return "inconclusive", f"{peak}, but the GPU is unknown; pass --gpu or --gpu-memory."
    figures = f"{peak} of a GPU of {format_size(found.capacity)}"
    if found.allocations.fails_in_pieces(found.peak, found.capacity):
        return (
            "plausible",
            f"{figures}, yet in a replay of the allocator a request finds no piece that is large enough.",
        )
    if found.verdict != "fits":
        return "inconclusive", f"{figures}, which leaves too little room however they lie."
    return "inconclusive", f"{figures}, and with rows of one length every request finds room. Changing lengths may not."
