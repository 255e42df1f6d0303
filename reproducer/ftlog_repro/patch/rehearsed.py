"""`rehearse --patch`: accepts an edit by rehearsing it, one fault after another, until the patched command runs to its end."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from ftlog.diagnosis.checks.learning import longer_limit
from ftlog.diagnosis.findings import Finding, Fix
from ftlog.diagnosis.scene import RunLog, Scene
from ftlog.run.settings import Change
from ftlog_repro.engine.attempts import Attempts
from ftlog_repro.engine.rehearsal import Rehearsal
from ftlog_repro.memory.forecast import Forecast
from ftlog_repro.memory.rehearsed import measure, too_large
from ftlog_repro.patch.candidates import candidates
from ftlog_repro.patch.context import LENGTH, Context
from ftlog_repro.patch.fitting import fitted
from ftlog_repro.patch.guards import is_progress
from ftlog_repro.patch.project import Project

MOST_ATTEMPTS = 16
_EDITS_FOR_A_FIX = 5
_NOTHING = "Nothing was found to fix."
_UNFIT = "No smaller batch or checkpointing that could be written makes it fit. More would change what is trained."


@dataclass(frozen=True)
class _State:
    project: Project
    run: Rehearsal
    steps: tuple[tuple[Finding, Fix], ...] = ()


@dataclass(frozen=True)
class Patch:
    """`left` are the faults that the patched command still has. `refusal` says why there is no patch."""

    diff: str = ""
    command: Sequence[str] | None = None
    steps: tuple[tuple[Finding, Fix], ...] = ()
    left: tuple[Finding, ...] = ()
    refusal: str = ""
    doubt: str = ""  # why it cannot be told whether the patched command fits the GPU

    def to_dict(self) -> dict[str, Any]:
        fixes = [{"class": finding.class_id, **fix.to_dict()} for finding, fix in self.steps]
        left = [each.to_dict() for each in self.left]
        patch = {"fixes": fixes, "diff": self.diff, "left": left, "note": self.refusal or self.doubt}
        return {"patch": patch} | ({"command": list(self.command)} if self.command else {})


def find_patch(
    command: Sequence[str],
    first: Rehearsal,
    attempts: Attempts,
    progress: Callable[[str], None],
    memory: Forecast | None = None,
) -> Patch:
    """`memory` is the first run's. Where it is given, the patched command is held against the GPU too."""
    start = _State(Project.used_by(command, first.journal), first)
    search = _Search(start, attempts, progress)
    best = (search.best() if first.findings else None) or (start if first.settings.get("seen.finished") else None)
    if not best:
        return Patch(refusal=search.refusal() if first.findings else _NOTHING)
    best, unfit, doubt = _fitted(best, attempts, progress, memory) if memory else (best, None, "")
    if not best.steps:
        return Patch(refusal=search.refusal() if first.findings else _UNFIT if unfit else _NOTHING)
    project = best.project
    run = attempts.from_scratch(project.command, project.changed_files(), best.run)
    if _faults(run) != _faults(best.run) or not run.settings.get("seen.finished") or run.doubts:
        return Patch(refusal="A fix passed in the search, but not when the patched command was started anew.")
    steps = tuple({fix.id: (finding, fix) for finding, fix in best.steps}.values())
    left = (*run.findings, *filter(None, [unfit]))
    return Patch(
        project.diff(), project.command if project.command != list(command) else None, steps, left, doubt=doubt
    )


def _fitted(
    state: _State, attempts: Attempts, progress: Callable[[str], None], first: Forecast
) -> tuple[_State, Finding | None, str]:
    """With the edits that make it fit, or else with the finding that it does not, or why that cannot be told."""

    def measured(project: Project, purpose: str) -> Forecast:
        progress(f"measuring {purpose}")
        terms = replace(attempts.terms, files=project.changed_files())
        return measure(project.command, attempts.config, terms, state.run)

    memory = measured(state.project, "the patched command") if state.steps else first
    finding = too_large(memory, attempts.library)
    found = (
        finding and memory.estimate and fitted(state.project, state.run, memory.estimate, attempts.library, measured)
    )
    if not (finding and found):
        return state, finding, memory.doubt and f"Whether it then fits the GPU cannot be told. {memory.doubt}"
    # A copy of the run, so that it does not pass for one of the edited command.
    return _State(found[0], replace(state.run), (*state.steps, *((finding, fix) for fix in found[1]))), None, ""


def _faults(run: Rehearsal) -> set[str]:
    return {finding.class_id for finding in run.findings}


class _Search:
    """Depth first. A run that reaches its end with a silent fault left is kept, in case nothing better comes."""

    def __init__(self, start: _State, attempts: Attempts, progress: Callable[[str], None]) -> None:
        self._start = self._furthest = start
        self._attempts, self._progress = attempts, progress
        self._tried = [start.project.texts]

    def best(self) -> _State | None:
        ended = []
        for state in self._ends(self._start):
            if not state.run.findings:
                return state
            ended.append(state)
        return min(ended, key=lambda state: len(state.run.findings), default=None)

    def _ends(self, state: _State) -> Iterator[_State]:
        has_ended = state.steps and state.run.settings.get("seen.finished")
        for finding, fix in _fixes(state):
            for after in self._after(state, finding, fix):
                ends = list(islice(self._ends(after), 1))
                yield from ends
                if ends:
                    break  # another place for the same fix would end alike
        # Where a fix only leads to a longer length that is still too short, it has fixed nothing.
        if has_ended and state.steps[-1][0].class_id not in _faults(state.run):
            yield state

    def _after(self, state: _State, finding: Finding, fix: Fix) -> Iterator[_State]:
        edited = candidates(fix, Context.of_run(state.project, state.run))
        for project in islice((each for each in edited if each.texts not in self._tried), _EDITS_FOR_A_FIX):
            if len(self._tried) > MOST_ATTEMPTS:
                return
            self._tried.append(project.texts)
            self._progress(f"trying the fix {fix.id}")
            run = self._attempts.run(project.command, project.changed_files())
            if is_progress(finding, fix, state.run, run):
                whole = project.with_files(Project.used_by(project.command, run.journal).texts)  # it may use more now
                after = _State(whole, run, (*state.steps, (finding, fix)))
                self._furthest = max(self._furthest, after, key=lambda each: len(each.steps))
                yield after

    def refusal(self) -> str:
        state, count = self._furthest, len(self._tried) - 1
        if state.steps and state.run.findings:
            fixed, stuck = state.steps[0][0], state.run.findings[0]
            return f"With {fixed.class_id} fixed, the run meets another fault that is yours to fix: {stuck.summary}."
        if (
            not count
            and state.run.crash
            and any(".ipynb, cell " in each.path.lower() for each in state.run.crash.frames)
        ):
            return "The fault lies in a notebook's cell, and --patch edits only scripts and configs."
        if count:
            return f"No edit that was tried ({count}) let the command run to its end."
        if any(fix.change and not fix.needs_the_owner for finding in state.run.findings for fix in finding.fixes):
            return "The place where the value is given was not found among the command and the project's files."
        return "This needs a change to your own code or data, or a choice that only you can make."


def _fixes(state: _State) -> Iterator[tuple[Finding, Fix]]:
    """A crash comes first, since nothing shows behind it."""
    findings = state.run.findings
    for finding in findings[:1] if state.run.crash else findings:
        yield from ((finding, fix) for fix in finding.fixes if not fix.needs_the_owner)
    yield from _still_longer(state) if state.steps and not state.run.crash else ()


def _still_longer(state: _State) -> Iterator[tuple[Finding, Fix]]:
    """Too few rows may be cut for a finding now, but a length that is raised should hold them too."""
    finding, fix = state.steps[-1]
    found = longer_limit(Scene(RunLog(), state.run.settings))
    if found and finding.role != "cause" and LENGTH in fix.change.set:
        length = found.values["longer"]
        summary = fix.summary.replace(str(fix.change.set[LENGTH]), str(length))
        yield finding, replace(fix, summary=summary, change=Change({LENGTH: length}))
