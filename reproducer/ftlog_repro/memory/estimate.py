"""One run at full size, and how its peak stands against the card."""

from dataclasses import dataclass, field
from typing import Any

from ftlog.base.errors import CannotRunError
from ftlog.run.settings import Settings
from ftlog_repro.memory.fit import Allocations
from ftlog_repro.memory.fit import Fit as Fit
from ftlog_repro.memory.fit import fit_of as fit_of
from ftlog_repro.standin import plan
from ftlog_repro.standin.attempts import Attempts
from ftlog_repro.standin.engines import REFUSAL
from ftlog_repro.standin.runner.spec import Spec
from ftlog_repro.standin.sharded import layout_of

USES = ("weights", "gradients", "optimizer", "activations", "logits", "collected predictions")
_USES_OF_SHARDING = ("gathered weights", "in transit")
_USUAL_EVAL_EXAMPLES = 500
# Collected predictions grow in a straight line, so a longer evaluation is extrapolated from this many batches.
_EVAL_BATCHES = 40
_MOST_MATCHED_BATCHES = 4000


class NoEstimateError(Exception):
    """The run cannot be modelled. The message says why."""


@dataclass(frozen=True)
class Estimate:
    training: int
    evaluation: int
    host: int
    uses: dict[str, int]
    card: int | None
    spec: Spec = field(repr=False)
    assumed: dict[str, Any] = field(default_factory=dict)
    # For each phase, the allocation of the logged size at which the memory in use was nearest to the logged one.
    nearest: dict[str, dict[str, Any]] = field(default_factory=dict)
    allocations: Allocations = field(default_factory=Allocations, repr=False)
    # Such as "ZeRO-3 on 8 cards", and the host RAM that they all offload into.
    sharding: str | None = None
    offloaded: int = 0

    @property
    def peak(self) -> int:
        return max(self.training, self.evaluation)

    @property
    def verdict(self) -> Fit:
        return self.verdict_on(self.card)

    def verdict_on(self, card: int | None) -> Fit:
        return self.allocations.fit(self.peak, card)

    @property
    def reserved(self) -> int:
        return self.allocations.reserved(self.peak, self.card)

    def to_dict(self) -> dict[str, Any]:
        return {
            "peak_allocated_bytes": self.peak,
            "peak_reserved_bytes": self.reserved,
            "expandable_segments": self.allocations.expandable,
            "verdict": self.verdict,
            "card_bytes": self.card,
            "training_peak_bytes": self.training,
            "evaluation_peak_bytes": self.evaluation,
            "host_bytes": self.host,
            "offloaded_bytes": self.offloaded,
            "sharding": self.sharding,
            "uses": self.uses,
            "assumed": self.assumed,
        }


def peak_of(result: dict[str, Any]) -> int:
    """Of a run at full size, over its training and its evaluations."""
    return int(max(phase["peak"] for phase in (result["training"], *result["evaluations"])))


def estimate(given: Settings, attempts: Attempts, purpose: str, to_match: bool = False) -> Estimate:
    settings = attempts.facts.complete(given)
    if reason := plan.obstacle(settings):
        raise NoEstimateError(reason)
    spec, assumed = plan.full_size_spec(settings), plan.assumptions(settings)
    examples, batch = eval_examples(settings), settings.number("training.per_device_eval_batch_size") or 8
    counts = [min(examples, batches * batch) for batches in (_EVAL_BATCHES // 2, _EVAL_BATCHES)]
    if examples and settings.get("trainer.compute_metrics") and "data.eval_examples" not in settings:
        assumed["data.eval_examples"] = examples
    if to_match and examples:
        counts[1] = max(counts[1], min(examples, _samples_in_request(settings) + batch, _MOST_MATCHED_BATCHES * batch))
    counts = sorted(set(counts) - {0})
    spec = spec.controlled(eval_examples=counts, logged_request=plan.logged_request(settings) if to_match else None)
    outcome = attempts.perform(spec, "simulated", purpose)
    if not outcome.result:
        last = outcome.last_line
        if REFUSAL in last:
            raise CannotRunError(last[last.index(REFUSAL) :])
        raise NoEstimateError(outcome.stopped or f"the simulated run fails with {last[:200]}")
    training = outcome.result["training"]
    evaluation = _extrapolated(outcome.result["evaluations"], counts, examples)
    uses = max(training, evaluation, key=lambda phase: phase["peak"])["uses"]
    unseen = max(evaluation["peak"] - peak_of(outcome.result), 0)
    layout, expandable = layout_of(spec), bool(settings.get(plan.EXPANDABLE))
    allocations = Allocations(outcome.result["trace"], unseen, expandable, bool(layout), uses.get("in transit", 0))
    sharding = layout.with_cards() if layout else None
    names = (*USES, *(_USES_OF_SHARDING if layout else ()))
    return Estimate(
        training["peak"], evaluation["peak"], evaluation["host"], {use: uses.get(use, 0) for use in names},
        plan.card_bytes(settings), spec, assumed, outcome.result["nearest"], allocations,
        sharding, outcome.result["offloaded"],
    )  # fmt: skip


def eval_examples(settings: Settings) -> int:
    if not plan.evaluates(settings):
        return 0
    return settings.number("data.eval_examples") or max(_USUAL_EVAL_EXAMPLES, _samples_in_request(settings))


def _samples_in_request(settings: Settings) -> int:
    """The most samples whose logits the logged request can hold."""
    requested, _ = plan.logged_sizes(settings)
    if not requested or not plan.died_collecting(settings):
        return 0
    width = settings.number("model.config.vocab_size") or 1
    is_half = not (settings.get("training.fp16") or settings.get("training.bf16"))  # autocast hands back float32
    return requested.bytes // (plan.row_length(settings) * width * (2 if is_half else 4)) + 1


def _extrapolated(runs: list[dict[str, Any]], counts: list[int], examples: int) -> dict[str, Any]:
    if len(runs) < 2 or counts[-1] >= examples:
        return runs[-1] if runs else {"peak": 0, "host": 0}
    further = (examples - counts[1]) / (counts[1] - counts[0])
    first, last = runs
    # Joining holds the predictions twice, so in a long evaluation that is where the peak is.
    collected = last["joined"] + int(further * (last["joined"] - first["joined"]))
    host = last["host"] + int(further * (last["host"] - first["host"]))
    lasting = {use: last["uses"].get(use, 0) for use in ("weights", "gradients", "optimizer")}
    at_join = lasting | {"collected predictions": collected}
    at_step = last["uses"] | {
        "collected predictions": max(collected // 2, last["uses"].get("collected predictions", 0))
    }
    uses = max(at_join, at_step, key=lambda each: sum(each.values()))
    return {"peak": max(sum(uses.values()), last["peak"]), "host": host, "uses": uses}
