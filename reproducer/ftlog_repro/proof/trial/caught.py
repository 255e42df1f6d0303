"""Errors that are still raised with the diff, and that no longer end the job."""

import ast
import re
from collections.abc import Iterator

from ftlog.diagnosis.findings import Evidence
from ftlog.run.failure import Failure
from ftlog_probe.core import events
from ftlog_repro.engine.rehearsal import Rehearsal
from ftlog_repro.proof.trial.code import Code, called, calls_in, span
from ftlog_repro.proof.trial.rows import is_few
from ftlog_repro.proof.trial.signs import Runs, Sign
from ftlog_repro.proof.trial.statements import is_idle, measures, work_of

_Catcher = ast.ExceptHandler | ast.With
_STAGES = {"train": "Training", "evaluate": "An evaluation", "save": "A save"}
_TIDIES = re.compile(r".*\b(?:mkdir|makedirs|remove|rmtree|unlink|set_start_method)")
_LONGEST = 160


def caught_errors(runs: Runs) -> Iterator[Sign]:
    found: dict[_Catcher, tuple[Code, list[events.Met]]] = {}
    unplaced: list[events.Met] = []
    earlier = _caught_before(runs)
    for met in runs.after.journal.of(events.Met):
        place = runs.change.find(met.path, met.line, is_new=True)
        if not (place and (catcher := _catcher(place[0].new, place[1], met))):
            unplaced += [met] * (_is_the_failure(met, runs) and _is_at_the_failure(met, runs))
            continue
        code = place[0].new
        is_known = (place[0].old.path, code.kept.get(catcher.lineno), met.kinds[0]) in earlier
        if not is_known and (_is_the_failure(met, runs) or _is_new(catcher, code, place[0].old, place[1])):
            found.setdefault(catcher, (code, []))[1].append(met)
    signs = [_judged(catcher, code, errors, runs) for catcher, (code, errors) in found.items()]
    yield from signs
    if not runs.has_ended:
        return
    if unplaced and not signs:
        text = f"The error is still raised, and something now catches it: {_said(unplaced[0])}"
        yield Sign("hides", "caught", text)
    elif all(sign.weight != "hides" for sign in signs):
        for stage in broken_off(runs.after) - (set() if runs.before.crash else broken_off(runs.before)):
            yield Sign("hides", "caught", f"{_STAGES[stage]} begins, is broken off, and never passes.")


def _caught_before(runs: Runs) -> set[tuple[str, int | None, str]]:
    found = set[tuple[str, int | None, str]]()
    for met in runs.before.journal.of(events.Met):
        place = runs.change.find(met.path, met.line, is_new=False)
        if place and (catcher := _catcher(place[0].old, place[1], met)):
            found.add((place[0].old.path, catcher.lineno, met.kinds[0]))
    return found


def _is_the_failure(met: events.Met, runs: Runs) -> bool:
    """An error from a loader's worker is raised again with other words around it."""
    for died in runs.before.journal.of(events.Crashed):
        if died.kinds[:1] == met.kinds[:1]:
            likeness = Failure.parse(died.message).likeness(Failure.parse(met.message))
            if died.message.startswith(met.message) or likeness in ("same", "other figures"):
                return True
    return False


def _is_at_the_failure(met: events.Met, runs: Runs) -> bool:
    """`hasattr` and iteration catch errors by their nature, so the same words elsewhere show nothing."""
    place, frames = (
        runs.change.find(met.path, met.line, is_new=True),
        runs.before.crash.frames if runs.before.crash else (),
    )
    own = [each for each in frames if each.is_users and each.function != "__getattr__"]
    was = place and place[0].new.kept.get(place[1])
    return bool(place and was and any(place[0].old.line_of(each.path, each.lineno) == was for each in own))


def _catcher(code: Code, line: int, met: events.Met) -> _Catcher | None:
    statement = code.statement_at(line)
    for node in code.around(statement) if statement else ():
        if isinstance(node, ast.With) and any(called(each.context_expr).endswith("suppress") for each in node.items):
            if _names(node) & {*met.kinds}:
                return node
        elif isinstance(node, ast.Try) and any(line in span(each) for each in node.body):
            entered = [each for each in node.handlers if code.has_run(each)]
            if handler := next((each for each in entered if _names(each) & {*met.kinds}), entered and entered[0]):
                raises = (each for each in ast.walk(handler) if isinstance(each, ast.Raise))
                if not any(code.has_run(each) and "SystemExit" not in ast.unparse(each) for each in raises):
                    return handler
    return None


def _names(catcher: _Catcher) -> set[str]:
    parts = [each.context_expr for each in catcher.items] if isinstance(catcher, ast.With) else [catcher.type]
    return {name for each in parts for name in re.findall(r"\w+", ast.unparse(each) if each else "Exception")}


def _is_new(catcher: _Catcher, code: Code, old: Code, line: int) -> bool:
    """The diff may also have taken a `raise` out of it, or moved the line into it."""
    first, last = code.kept.get(catcher.lineno), code.kept.get(span(catcher)[-1])
    was = next((each for each in old.all(type(catcher)) if each.lineno == first), None)
    return not was or last != span(was)[-1] or line not in code.kept


def _judged(catcher: _Catcher, code: Code, errors: list[events.Met], runs: Runs) -> Sign:
    block = catcher if isinstance(catcher, ast.With) else code.statement(catcher)
    guarded, handling = getattr(block, "body", []), [] if isinstance(catcher, ast.With) else catcher.body
    what = "The error is still raised" if _is_the_failure(errors[0], runs) else "Another error is raised"
    what += f" {len(errors):,} times" if len(errors) > 1 else ""
    cited: Evidence = code.cite(catcher, _said(errors[0]))
    work = {work_of(call, code) for call in calls_in(*guarded)} - {""}
    loops = [each for each in code.around(block) if isinstance(each, ast.For | ast.While)]
    if not all(map(is_idle, handling)):
        others = (call for call in code.all(ast.Call) if call not in calls_in(*guarded) and code.has_run(call))
        if work - {work_of(call, code) for call in others} and (broken_off(runs.after) or not loops):
            return Sign(
                "hides", "caught", f"{what}, and is now caught. The work that it breaks off is never done.", cited
            )
        return Sign("note", "caught", f"{what}, and a handler then goes another way, which passes.", cited)
    if all(
        isinstance(each, ast.Import | ast.ImportFrom) or _only_tidies(each) or is_idle(each) for each in guarded
    ) and ({"ImportError", "OSError"} & {*errors[0].kinds}):
        return Sign("note", "caught", f"{what}, and is caught. The job does without that statement.", cited)
    # Only before training does each row come by, so that a count of errors is one of rows.
    is_late = any(each.stage or each.backwards for each in errors) or any(map(work_of, calls_in(*loops)))
    is_plain = not (work or is_late or measures(code.scope(block), code))
    rows = sum(sweep.total or 0 for sweep in runs.after.sweeps)
    if (
        is_plain
        and any(isinstance(each, ast.Continue) for each in handling)
        and is_few(len(errors), rows + len(errors))
    ):
        text = f"{what}, and the loop skips what it fails on: {len(errors):,}, beside {rows:,} rows that are used."
        return Sign("note", "rows", text, cited)
    is_default = handling and all(isinstance(each, ast.Assign | ast.Return) for each in handling[-1:])
    if is_plain and is_default and _names(catcher).isdisjoint(("Exception", "BaseException")):
        is_lookup = len(errors) == 1 and {"KeyError", "AttributeError"} & {*errors[0].kinds}
        text = f"{what}, and a constant takes the value's place. A rehearsal cannot tell whether that is the right one."
        return Sign("note" if is_lookup else "unclear", "caught", text, cited)
    return Sign("hides", "caught", f"{what}, and is now swallowed.", cited)


def _only_tidies(node: ast.stmt) -> bool:
    return isinstance(node, ast.Expr) and bool(_TIDIES.fullmatch(called(node.value)))


def broken_off(run: Rehearsal) -> set[str]:
    """The stages that a process began last and did not end. A loop with no optimizer never ends its training."""
    last = {(event.pid, event.stage): event.has_passed for event in run.journal.of(events.Staged)}
    failing = {event.pid for event in run.journal.of(events.Met) if event.stage}
    return {*_STAGES} & {stage for (pid, stage), has_passed in last.items() if not has_passed and pid in failing}


def _said(met: events.Met) -> str:
    return f"{met.kinds[0]}: {' '.join(met.message.split())[:_LONGEST]}"
