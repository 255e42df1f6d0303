"""One run at full size, and how its peak stands against the GPU."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any

from ftlog.run.settings import Change, Settings
from ftlog_probe.core.config import Config
from ftlog_probe.core.events import Measured
from ftlog_probe.device.meta.sharding.layout import Layout
from ftlog_repro.memory import plan
from ftlog_repro.memory.fit import USUAL_CONTEXT, Allocations, Fit
from ftlog_repro.memory.lengths import RISING
from ftlog_repro.memory.sharded import layout_of
from ftlog_repro.standin import script
from ftlog_repro.standin.attempts import Attempts, pretending
from ftlog_repro.standin.script.source import Plan

USES = ("weights", "gradients", "optimizer", "activations", "logits", "collected predictions")
_USES_OF_SHARDING = ("gathered weights", "in transit")
# Collected predictions grow in a straight line, so a longer evaluation is extrapolated from this many batches.
EVAL_BATCHES, MOST_EVAL_BATCHES = 40, 4000


class NoEstimateError(Exception):
    """The run cannot be modelled. The message says why."""


@dataclass(frozen=True)
class Estimate:
    training: int
    evaluation: int
    host: int
    uses: dict[str, int]
    capacity: int | None
    capability: float
    settings: Settings = field(default_factory=Settings, repr=False)
    script: str = field(default="", repr=False)
    assumed: dict[str, Any] = field(default_factory=dict)
    # For each phase, the allocation of the logged size at which the memory in use was nearest to the logged one.
    nearest: dict[str, dict[str, Any]] = field(default_factory=dict)
    allocations: Allocations = field(default_factory=Allocations, repr=False)
    # Such as "ZeRO-3 on 8 GPUs", and the host RAM that they all offload into.
    sharding: str | None = None
    offloaded: int = 0

    @property
    def peak(self) -> int:
        return max(self.training, self.evaluation)

    @property
    def verdict(self) -> Fit:
        return self.verdict_on(self.capacity)

    def verdict_on(self, capacity: int | None) -> Fit:
        return self.allocations.fit(self.peak, capacity)

    @property
    def reserved(self) -> int:
        return self.allocations.reserved(self.peak, self.capacity)

    @property
    def lengths(self) -> str:
        return "unknown" if self.allocations.guesses_lengths else "varying" if self.allocations.shares else "equal"

    def to_dict(self) -> dict[str, Any]:
        return {
            "peak_allocated_bytes": self.peak,
            "peak_reserved_bytes": self.reserved,
            "batch_lengths": self.lengths,
            "expandable_segments": self.allocations.expandable,
            "verdict": self.verdict,
            "card_bytes": self.capacity,
            "training_peak_bytes": self.training,
            "evaluation_peak_bytes": self.evaluation,
            "host_bytes": self.host,
            "offloaded_bytes": self.offloaded,
            "sharding": self.sharding,
            "uses": self.uses,
            "assumed": self.assumed,
        }


def estimate_of(found: Measured, config: Config, layout: Layout | None, capacity: int | None) -> Estimate:
    uses = {use: found.uses.get(use, 0) for use in (*USES, *(_USES_OF_SHARDING if layout else ()))}
    in_transit = max(max(found.training, found.evaluation) - found.unseen - found.needed, 0)
    allocations = Allocations(
        found.trace, found.unseen, found.expandable, bool(layout), in_transit, found.steps, found.shares
    )
    return Estimate(
        found.training, found.evaluation, found.host, uses, capacity, config.gpu_capability, nearest=found.nearest,
        allocations=allocations, sharding=layout.with_gpus() if layout else None, offloaded=found.offloaded,
    )  # fmt: skip


def sharded_as(config: Config, layout: Layout | None) -> Config:
    return replace(config, size="full", layout=(type(layout).__name__, asdict(layout)) if layout else None)


def full_size_plan(settings: Settings, attempts: Attempts) -> Plan:
    full = plan.at_full_size(settings)
    if capacity := plan.gpu_bytes(settings):  # torch's limit counts only its own allocator, and not the CUDA context
        full = full.changed(Change({"gpu.room": max(capacity - int(USUAL_CONTEXT), 1)}))
    return Plan(full, attempts.facts.inspect(full, is_small=False), is_full_size=True)


def estimate(given: Settings, attempts: Attempts, purpose: str, to_match: bool = False) -> Estimate:
    """Of a stand-in script. With `to_match`, the logged allocation is sought in it."""
    settings = attempts.facts.complete(given)
    if reason := plan.obstacle(settings):
        raise NoEstimateError(reason)
    run, assumed = full_size_plan(settings, attempts), plan.assumptions(settings)
    if run.get("data.eval_examples") and run.get("trainer.compute_metrics") and "data.eval_examples" not in settings:
        assumed["data.eval_examples"] = run.get("data.eval_examples")
    to_the_request = min(plan.samples_in_request(settings) // run.batch_size("eval") + 2, MOST_EVAL_BATCHES)
    layout, text = layout_of(run.settings), script.write(run)
    config = replace(
        sharded_as(pretending(run.settings), layout),
        sweep_seconds=0,  # its batches are all alike
        eval_batches=max(EVAL_BATCHES, to_the_request if to_match else 0),
        logged_request=plan.logged_request(settings) if to_match else None,
        has_flash=plan.uses_flash_attn(settings) or (False if run.get("environment.platform") == "windows" else None),
        replicas=run.get("gpu.count"),
        liger=(run.get("training.liger_kernel_config") or {}) if run.get("training.use_liger_kernel") else None,
    )
    outcome = attempts.perform(text, run, config, purpose)
    if outcome.status or not outcome.measured:
        raise NoEstimateError(outcome.stopped or f"the simulated run fails with {outcome.last_line[:200]}")
    found = replace(outcome.measured, expandable=bool(settings.get(plan.EXPANDABLE)))
    result = estimate_of(found, config, layout, plan.gpu_bytes(settings))
    if plan.may_change_length(settings):
        result = replace(result, allocations=replace(result.allocations, shares=RISING, guesses_lengths=True))
    return replace(result, settings=run.settings, script=text, assumed=assumed)
