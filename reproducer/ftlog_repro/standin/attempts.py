"""One run of the runner, read back by the analyzer."""

import json
from collections.abc import Callable
from dataclasses import dataclass

from ftlog.diagnosis.analysis import diagnose
from ftlog.diagnosis.findings import Finding
from ftlog.diagnosis.rules.library import Library
from ftlog.run.failure import FAILURE_KEYS, Failure
from ftlog.run.settings import Change, Settings
from ftlog.sources.log.transcript import read_transcript
from ftlog_repro.standin.facts import Facts
from ftlog_repro.standin.lab import Lab, Outcome
from ftlog_repro.standin.runner.spec import REMARK, Spec
from ftlog_repro.standin.specs import spec_of

RUN_SOURCE = "rebuilt run"
NO_FAILURE = Failure()


@dataclass(frozen=True)
class Attempt:
    """`given` is what was asked for, and `settings` the same with the model's facts added."""

    given: Settings
    settings: Settings
    engine: str
    outcome: Outcome
    failure: Finding | None
    error: Failure = NO_FAILURE

    @property
    def passed(self) -> bool:
        """The steps completed with a finite loss, and the trainable weights moved."""
        return bool(self.outcome.result and self.outcome.result["learnt"])

    def fails_with(self, *class_ids: str) -> bool:
        return bool(self.failure and self.failure.class_id in class_ids)

    @property
    def description(self) -> str:
        result = self.outcome.result
        if result and self.passed:
            return f"{result['steps']} steps with a finite loss and moving weights"
        if self.outcome.stopped:
            return f"the run was stopped: {self.outcome.stopped}"
        if result:
            return "a loss that is zero or not finite, or weights that do not move"
        return self.failure.evidence[0].text[:200] if self.failure and self.failure.evidence else "no result"

    @property
    def observations(self) -> list[str]:
        """What the run itself noticed, and what the rules say about the case's own lines."""
        evidence = self.failure.evidence if self.failure else ()
        cited = [
            f"{item.source}:{item.line}: {item.note}" for item in evidence if item.note and item.source != RUN_SOURCE
        ]
        return [*cited, *self.remarks]

    @property
    def remarks(self) -> list[str]:
        lines = self.outcome.output.decode(errors="replace").splitlines()
        return [line.removeprefix(REMARK) for line in lines if line.startswith(REMARK)]


class Attempts:
    """Runs each distinct set of settings once."""

    def __init__(self, lab: Lab, facts: Facts, library: Library, progress: Callable[[str], None]) -> None:
        self.facts = facts
        self.library = library
        self._lab = lab
        self._progress = progress
        self._done: dict[str, Outcome] = {}

    def run(self, given: Settings, engine: str, purpose: str) -> Attempt:
        settings = self.facts.complete(given)
        outcome = self.perform(spec_of(settings), engine, purpose)
        if outcome.stopped or (outcome.result and outcome.result["learnt"]):
            return Attempt(given, settings, engine, outcome, None)
        transcript = read_transcript([outcome.output], RUN_SOURCE, self.library.scanner)
        report = diagnose([transcript], self.library, given=settings.changed(Change(remove=FAILURE_KEYS)))
        return Attempt(given, settings, engine, outcome, report.cause, Failure.of(report.settings))

    @property
    def stops(self) -> list[str]:
        """Why runs were cut short, as by a limit."""
        return [outcome.stopped for outcome in self._done.values() if outcome.stopped]

    def perform(self, spec: Spec, engine: str, purpose: str) -> Outcome:
        key = json.dumps([engine, spec.to_dict()], sort_keys=True)
        if key not in self._done:
            self._progress(purpose)
            self._done[key] = self._lab.perform("run", on_gpu=engine == "cuda", spec=spec.to_dict(), engine=engine)
        return self._done[key]
