"""Tests a cause that lies in the allocator: the tensors fit the card, and a request fails all the same."""

from ftlog.base.sizes import format_size
from ftlog.diagnosis.rules.rule import Rule
from ftlog.run.settings import Settings
from ftlog_repro.memory.estimate import Estimate, NoEstimateError, estimate
from ftlog_repro.memory.search import search
from ftlog_repro.proof.experiment import untestable
from ftlog_repro.results import Hypothesis, Verdict
from ftlog_repro.standin.attempts import Attempts


def examine_pieces(rule: Rule, given: Settings, attempts: Attempts) -> Hypothesis:
    try:
        found = estimate(given, attempts, f"{rule.class_id}: simulating the run at full size")
    except NoEstimateError as error:
        return untestable(rule, f"No figure: {error}.", "simulated")
    verdict, reason = _by_the_replay(found)
    fixes = search(given, found, attempts) if verdict == "plausible" else ()
    return Hypothesis(
        rule.class_id,
        verdict,
        reason,
        "simulated",
        found.assumed,
        fixes=fixes,
        script=found.script,
        memory=found.to_dict(),
    )


def _by_the_replay(found: Estimate) -> tuple[Verdict, str]:
    """Never refuted, since the real run's rows may change in length, and the simulated ones do not."""
    peak = f"The run's tensors take {format_size(found.peak)}"
    if found.card is None:
        return "inconclusive", f"{peak}, but the card is unknown; pass --gpu or --gpu-memory."
    figures = f"{peak} of a card of {format_size(found.card)}"
    if found.allocations.fails_in_pieces(found.peak, found.card):
        return (
            "plausible",
            f"{figures}, yet in a replay of the allocator a request finds no piece that is large enough.",
        )
    if found.verdict != "fits":
        return "inconclusive", f"{figures}, which leaves too little room however they lie."
    return "inconclusive", f"{figures}, and with rows of one length every request finds room. Changing lengths may not."
