"""`rehearse --patch`: searches for edits, and offers those that hold when the patched command is started anew."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from ftlog.base.files import shown_path
from ftlog.diagnosis.findings import Finding
from ftlog_repro.engine.attempts import Attempts
from ftlog_repro.engine.rehearsal import Rehearsal
from ftlog_repro.memory.forecast import Forecast
from ftlog_repro.memory.rehearsed import measure, too_large
from ftlog_repro.patch.fitting import fitted
from ftlog_repro.patch.project import Project
from ftlog_repro.patch.result import Patch, described
from ftlog_repro.patch.search import Search, State, Step, faults

_NOTHING = "Nothing was found to fix."
_UNDECIDED = "The command did not run to its end here, and no edit is known that takes it further."
_UNFIT = "No smaller batch or checkpointing that could be written makes it fit. More would change what is trained."


def find_patch(
    command: Sequence[str],
    first: Rehearsal,
    attempts: Attempts,
    progress: Callable[[str], None],
    memory: Forecast | None = None,
) -> Patch:
    """`memory` is the first run's. Where it is given, the patched command is held against the GPU too."""
    start = State(Project.used_by(command, first.journal), first)
    search = Search(start, attempts, progress)
    best, unfit, doubt = search.best(), None, ""
    if memory and best.has_ended:
        best, unfit, doubt = _fitted(best, attempts, progress, memory)
    if not best.steps:
        idle = _UNFIT if unfit else _NOTHING if start.has_ended else _UNDECIDED
        return Patch(refusal=_refusal(first, search.count) if first.findings else idle)
    project = best.project
    run = attempts.from_scratch(project.command, project.changed_files(), best.run)
    if (faults(run), run.stages, bool(run.doubts)) != (faults(best.run), best.run.stages, bool(best.run.doubts)):
        return Patch(refusal="A fix passed in the search, but not when the patched command was started anew.")
    return replace(
        described(best.steps, project.unedited(command)),
        diff=project.diff(),
        shown_diff=project.shown_diff(),
        command=project.command if project.command != list(command) else None,
        left=(*run.findings, *filter(None, [unfit])),
        stop="" if run.settings.get("seen.finished") else _how_far(run),
        doubt=doubt,
    )


def _how_far(run: Rehearsal) -> str:
    passed = [name for name, state in run.stages.items() if state == "passed"]
    own = [frame for frame in run.crash.frames if frame.is_users] if run.crash else []
    where = f" at line {own[-1].lineno} of the patched {shown_path(own[-1].path)}" if own else ""
    so_far = f"passes the stages {', '.join(passed)}, and stops" if passed else "stops"
    return " ".join([f"The patched command {so_far}{where}. Edits beyond that point were not run.", *run.doubts[:1]])


def _refusal(run: Rehearsal, attempts: int) -> str:
    if attempts:
        return f"No edit that was tried ({attempts}) took the command further."
    if run.crash and any(fix.code.startswith("pip install") for fix in run.crash.finding.fixes[:1]):
        return "This needs a change to the environment first. Then rehearse again."
    if any(fix.change and not fix.needs_the_owner for finding in run.findings for fix in finding.fixes):
        return "The place where the value is given was not found among the command and the project's files."
    return "This needs a change to your own code or data, or a choice that only you can make."


def _fitted(
    state: State, attempts: Attempts, progress: Callable[[str], None], first: Forecast
) -> tuple[State, Finding | None, str]:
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
    steps = (Step(finding, fix, state.project, found[0]) for fix in found[1])
    # A copy of the run, so that it does not pass for one of the edited command.
    return State(found[0], replace(state.run), (*state.steps, *steps)), None, ""
