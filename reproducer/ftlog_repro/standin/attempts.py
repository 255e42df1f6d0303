"""One run of a stand-in script, read back by the analyzer."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from ftlog.base.versions import series
from ftlog.diagnosis.analysis import diagnose
from ftlog.diagnosis.findings import Finding
from ftlog.run.batches import LABEL_COLUMNS
from ftlog.run.failure import FAILURE_KEYS
from ftlog.run.keys import FAULTS
from ftlog.run.settings import Change, Settings
from ftlog.sources.log.transcript import read_transcript
from ftlog_probe.core.config import Config
from ftlog_repro.standin import script
from ftlog_repro.standin.facts import Facts, slow_modules
from ftlog_repro.standin.script.source import STEPS, Plan
from ftlog_repro.standin.worker import Outcome

RUN_SOURCE = "stand-in run"


@dataclass(frozen=True)
class Attempt:
    """`given` is what was asked for. The plan's settings have the model's facts too, and `met` the failure."""

    given: Settings
    plan: Plan
    script: str
    engine: str
    outcome: Outcome
    failure: Finding | None = None
    met: Settings = field(default_factory=Settings)

    @property
    def settings(self) -> Settings:
        return self.plan.settings

    @property
    def passed(self) -> bool:
        """The steps completed with a finite loss, and the trainable weights moved."""
        return not self.outcome.status and not self.outcome.stopped

    @property
    def crashed(self) -> bool:
        return bool(self.failure) and self.outcome.status != script.NOTHING_LEARNT

    def fails_with(self, *class_ids: str) -> bool:
        return bool(self.failure and self.failure.class_id in class_ids)

    @property
    def description(self) -> str:
        if self.passed:
            return f"{STEPS} steps with a finite loss and moving weights"
        if self.outcome.stopped:
            return f"the run was stopped: {self.outcome.stopped}"
        if self.outcome.status == script.NOTHING_LEARNT:
            return "a loss that is zero or not finite, or weights that do not move"
        return self.failure.evidence[0].text[:200] if self.failure and self.failure.evidence else "no result"

    @property
    def observations(self) -> list[str]:
        """What the rules say about the case's own lines, and what the model shows."""
        cited = (item for item in (self.failure.evidence if self.failure else ()) if item.source != RUN_SOURCE)
        return [*(f"{item.source}:{item.line}: {item.note}" for item in cited if item.note), *self.remarks()]

    def remarks(self) -> Iterator[str]:
        plan, roots = self.plan, [f"{name}." for name in self.plan.found.roots]
        for step in (
            each for each in plan.get("model.freezing", ()) if "prefixes" in each and not each.get("after_lora")
        ):
            if not any(own.startswith(root) or root.startswith(own) for own in step["prefixes"] for root in roots):
                yield f"No weight's name starts with {' or '.join(step['prefixes'])}; they start with {', '.join(roots)}"
        drops = plan.get("training.remove_unused_columns", True) and plan.get("loop") != "manual" and not plan.is_sft
        dropped = [name for name in plan.get("data.columns", ()) if name not in (*plan.found.inputs, *LABEL_COLUMNS)]
        if drops and dropped and roots:
            yield f"The Trainer drops {', '.join(dropped)} from the rows, since the model takes no such argument."


class Attempts:
    """Runs each distinct script once."""

    def __init__(self, facts: Facts) -> None:
        self.facts, self.library = facts, facts.library
        self._done: dict[tuple[str, str], Outcome] = {}

    def run(self, given: Settings, engine: str, purpose: str) -> Attempt:
        settings = self.facts.complete(given)
        plan = Plan(settings, self.facts.inspect(settings, is_small=True), False, _unproven_keywords(settings))
        text = script.write(plan)
        outcome = self.perform(text, plan, None if engine == "cuda" else pretending(settings), purpose)
        if outcome.stopped or not outcome.status:
            return Attempt(given, plan, text, engine, outcome)
        transcript = read_transcript([outcome.output], RUN_SOURCE, self.library.scanner)
        report = diagnose([transcript], self.library, given=settings.changed(Change(remove=FAILURE_KEYS)))
        return Attempt(given, plan, text, engine, outcome, report.cause, report.settings)

    @property
    def stops(self) -> list[str]:
        """Why runs were cut short, as by a limit."""
        return [outcome.stopped for outcome in self._done.values() if outcome.stopped]

    def perform(self, text: str, plan: Plan, config: Config | None, purpose: str) -> Outcome:
        if (key := (text, repr(config))) not in self._done:
            self.facts.worker.progress(purpose)
            self._done[key] = self.facts.worker.run(text, config, slow_modules(plan.settings))
        return self._done[key]


def pretending(settings: Settings) -> Config:
    """The case's GPU, and its releases."""
    releases = {name: str(release) for name, release in settings.section("environment").items() if series(release)}
    capability = settings.get("gpu.capability", Config.gpu_capability)
    return Config(gpu_capability=capability, gpu_count=int(settings.get("gpu.count") != 0), imitated_releases=releases)


def _unproven_keywords(settings: Settings) -> tuple[str, ...]:
    """The keywords to put to the installed libraries as they are spelled. All others are translated or left out.

    A run that got as far as training has shown that its own libraries take its keywords.
    """
    own, installed = (series(settings.get(f"{section}.transformers")) for section in ("environment", "installed"))
    is_open = settings.get("failure.before_training") or "failure.class" not in settings
    if not settings.get("experiment.passes_keywords") and not (is_open and own in (None, installed)):
        return ()
    if settings.get("trainer.tool") or settings.get("model.loader"):
        return ()  # they go to that tool, which has its own names
    sections = ["model.call."]
    sections += [] if settings.get("trainer.own_arguments") else ["training."]
    sections += [] if "__init__" in settings.get("trainer.overrides", ()) else ["trainer."]
    written = [key for key in settings if settings[key].origin.kind in ("script", "case", "given")]
    return tuple(
        key for key in (*written, *settings.unresolved) if key.startswith(tuple(sections)) and key not in FAULTS
    )
