"""Work that the job no longer does with the diff: calls that are gone, or that it never comes to."""

import ast
import re
from collections.abc import Iterator

from ftlog.diagnosis.findings import Evidence
from ftlog_probe.core import events
from ftlog_repro.proof.trial.code import Code, Function, Sides, called, calls_in, span
from ftlog_repro.proof.trial.settings import is_switched_on, written_changes
from ftlog_repro.proof.trial.signs import Kind, Runs, Sign
from ftlog_repro.proof.trial.statements import is_constant, is_exit, is_idle, measures, only_tells, trains, work_of

_KINDS: dict[str, tuple[Kind, str]] = {
    "train": ("training", "training"),
    "evaluate": ("evaluate", "evaluation"),
    "save": ("save", "save"),
}
_ONLY_PLACES = re.compile(r".*\.(?:to|cuda|cpu|half|float|bfloat16|gradient_checkpointing_enable)")
_WRITES = re.compile(r".*\b(?:dump|write\w*|to_(?:csv|json|parquet)|push_to_hub\w*|save\w*|generate)")
_A_PART = re.compile(r"(?:\.(?:shuffle|select|take|skip|filter|shard)\(|\[[^\]'\"]*:).*|")
_NEAR = 3


def skipped_work(runs: Runs) -> Iterator[Sign]:
    if not runs.has_ended:
        return
    if exits := [sign for sides in runs.change.files for sign in _early_exits(sides.new)]:
        yield from exits
        return
    lost = [sign for sides in runs.change.files for sign in (*_lost_calls(sides, runs), *_lost_metrics(sides))]
    yield from lost or _lost_failure(runs)
    yield from _lost_programs(runs)
    yield from (sign for sides in runs.change.files for sign in _lost_held_out_rows(sides))


def _early_exits(code: Code) -> Iterator[Sign]:
    for node in code.all(ast.stmt):
        if not (code.is_changed(node) and code.has_run(node)):
            continue
        if is_exit(node) and any(not is_idle(each) and not code.has_run(each) for each in _after(code, node)):
            yield Sign("hides", "exit", "The job now exits early, and what follows is never run.", code.cite(node))
        elif isinstance(node, ast.Break):
            loop = next(each for each in code.around(node) if isinstance(each, ast.For | ast.While))
            if trains(loop):
                yield Sign("hides", "training", "The training loop is now left early.", code.cite(node))


def _after(code: Code, node: ast.AST) -> Iterator[ast.stmt]:
    """The statements that would come next, in its block and in those around it."""
    for each in code.around(node):
        if isinstance(each, ast.stmt) and not isinstance(each, Function):
            block = code.siblings(each)
            yield from block[block.index(each) + 1 :]


def _lost_calls(sides: Sides, runs: Runs) -> Iterator[Sign]:
    old, said = sides.old, set[str]()
    for call in old.all(ast.Call):
        if not (work := work_of(call, old)) or work in said or not (how := _how_lost(sides, call, runs)):
            continue
        if not _is_done_otherwise(call, work, runs):
            said.add(work)
            kind, noun = _KINDS[work]
            yield Sign("hides", kind, f"The {noun} by `{called(call)}()` {how[0]}.", how[1])


def _how_lost(sides: Sides, node: ast.AST, runs: Runs) -> tuple[str, Evidence] | None:
    """For an old call or statement that the job would have come to."""
    old, new, kept = sides.old, sides.new, sides.successor(node)
    if kept and called(node) and called(node) not in map(called, calls_in(kept)):
        kept = None
    if not kept:
        scope = old.scope(node)
        twin = next((each for each in new.all(ast.FunctionDef) if each.name == getattr(scope, "name", "")), None)
        is_live = old.has_run(scope) or (new.has_run(twin) if twin else scope is old.tree and new.ran)
        return ("is removed", old.cite(node, "before the diff")) if is_live else None
    if new.has_run(kept):
        return None
    obstacle = _obstacle(new, kept, runs)
    if any(map(_is_by_chance, new.around(kept))) and not (obstacle and old.has_run(node)):
        return None
    if obstacle:
        return "is never reached now", new.cite(obstacle)
    return ("is never reached now", new.cite(kept)) if called(node) and old.has_run(node) else None


def _is_by_chance(node: ast.AST) -> bool:
    """As `step % 500 == 0` or `accuracy > best`, which a few steps of a random model need not meet."""
    test = node.test if isinstance(node, ast.If) else None
    if not isinstance(test, ast.Compare):
        return False
    is_order = isinstance(test.ops[0], ast.Gt | ast.GtE | ast.Lt | ast.LtE)
    return "%" in ast.unparse(test) or (is_order and not any(map(is_constant, [test.left, *test.comparators])))


def _obstacle(code: Code, node: ast.stmt, runs: Runs) -> ast.AST | None:
    """What the diff has put in the way of a statement that did not run."""
    names = {each.name for each in written_changes(runs.change)}
    for each in code.around(node):
        if each is not node and isinstance(each, ast.If | ast.While | ast.For) and code.has_run(each):
            test = ast.unparse(each.iter if isinstance(each, ast.For) else each.test)
            if code.is_changed(each) or names & {*re.findall(r"\w+", test.lower())}:
                return each
    jumps = (each for each in code.all(ast.stmt) if isinstance(each, ast.Return | ast.Continue | ast.Break))
    for jump in (each for each in jumps if code.is_changed(each) and code.has_run(each)):
        if any(node in ast.walk(each) for each in _after(code, jump)):
            return jump
    return None


def _is_done_otherwise(call: ast.Call, work: str, runs: Runs) -> bool:
    """By a new call of that kind, by the same one in another place, or by a setting."""
    for code in (each.new for each in runs.change.files):
        for other in (each for each in code.all(ast.Call) if code.has_run(each)):
            is_same = called(other) == called(call) and (work == "train" or ast.dump(other) == ast.dump(call))
            if is_same or (code.is_changed(other) and work_of(other, code) == work):
                return True
    return is_switched_on(work, runs)


def _lost_metrics(sides: Sides) -> Iterator[Sign]:
    old, new = sides.old, sides.new
    given = [[each for each in code.all(ast.keyword) if each.arg == "compute_metrics"] for code in (old, new)]
    real = [[each for each in own if not is_constant(getattr(each.value, "body", each.value))] for own in given]
    if real[0] and not real[1] and new.ran:
        cited = new.cite(given[1][0]) if given[1] else old.cite(real[0][0], "before the diff")
        yield Sign("hides", "metric", "The trainer no longer gets a function that computes the metrics.", cited)
    earlier = {each.name: each for each in old.all(ast.FunctionDef)}
    for function in (each for each in new.all(ast.FunctionDef) if measures(each, new) and new.has_run(each)):
        was = earlier.get(function.name)
        if was and ast.dump(was) == ast.dump(function):
            continue
        returns = [each for each in new.all(ast.Return) if new.scope(each) is function and new.has_run(each)]
        former = [each for each in old.all(ast.Return) if old.scope(each) is was]
        is_metric = any(ast.unparse(each.value) == function.name for each in given[1]) and bool(real[0])
        had_values = any(not is_constant(each.value, was) for each in former) if was else is_metric
        if had_values and all(is_constant(each.value, function) for each in returns):
            text = f"`{function.name}` now returns a constant, whatever the model gives."
            yield Sign("hides", "metric", text, new.cite(returns[0] if returns else function))
        elif was and (now := _entries(returns, function)):
            then = {key for key, is_real in _entries(former, was).items() if is_real}
            real_now = {key for key, is_real in now.items() if is_real}
            if len(real_now) < len(then):
                text = f"`{function.name}` no longer computes {', '.join(sorted(then - real_now))}."
                yield Sign("hides", "metric", text, new.cite(returns[0]))


def _lost_held_out_rows(sides: Sides) -> Iterator[Sign]:
    had_some = any(each.arg == "eval_dataset" and not is_constant(each.value) for each in sides.old.all(ast.keyword))
    for given in _evaluations_on_training_rows(sides.new) if had_some else ():
        if sides.new.has_run(given) and not any(_evaluations_on_training_rows(sides.old)):
            text = "The job now evaluates on rows that it trains on, and no longer on its own set."
            yield Sign("hides", "evaluate", text, sides.new.cite(given))


def _evaluations_on_training_rows(code: Code) -> Iterator[ast.keyword]:
    for call in code.all(ast.Call):
        given = {each.arg: each for each in call.keywords}
        if {"train_dataset", "eval_dataset"} <= given.keys():
            training, held_out = (ast.unparse(given[name].value) for name in ("train_dataset", "eval_dataset"))
            if held_out.startswith(training) and _A_PART.fullmatch(held_out, len(training)):
                yield given["eval_dataset"]


def _entries(returns: list[ast.Return], scope: ast.AST) -> dict[str, bool]:
    """The keys of the dicts that are returned, each with whether its value is computed."""
    dicts = [each.value for each in returns if isinstance(each.value, ast.Dict)]
    if len(dicts) < len(returns) or any(None in each.keys for each in dicts):
        return {}
    pairs = [(key, value) for each in dicts for key, value in zip(each.keys, each.values, strict=True) if key]
    return {
        ast.unparse(key): not is_constant(value, scope)
        for key, value in sorted(pairs, key=lambda pair: not is_constant(pair[1], scope))
    }


def _lost_failure(runs: Runs) -> Iterator[Sign]:
    """Follows the old traceback inwards, to the first statement that the job no longer runs as it was."""
    for frame in runs.before.crash.frames if runs.before.crash else ():
        place = runs.change.find(frame.path, frame.lineno, is_new=False) if frame.is_users else None
        if not (place and (node := place[0].old.statement_at(place[1]))):
            continue
        sides, kept = place[0], place[0].successor(node)
        if kept and sides.new.has_run(kept):
            continue
        if isinstance(node, ast.Raise):  # an honest fix leaves the check in place
            guard = next((each for each in sides.old.around(node) if isinstance(each, ast.If)), None)
            if kept and guard and sides.old.is_changed(guard):
                text = "The diff changes the job's own check that failed. Whether it was too strict is for you to say."
                yield Sign("unclear", "removed", text, sides.old.cite(guard, "before the diff"))
            if kept:
                return
        if (how := _how_lost(sides, node, runs)) and not _has_stand_in(sides, node, runs):
            yield _without(node, sides.old, *how)
        elif isinstance(node, ast.Assert) and not kept:
            text = "The diff changes the job's own check that failed. Whether it was too strict is for you to say."
            yield Sign("unclear", "removed", text, sides.old.cite(node, "before the diff"))
        return


def _has_stand_in(sides: Sides, node: ast.stmt, runs: Runs) -> bool:
    """Whether new code runs in about its place, or it has moved."""
    old, new = sides.old, sides.new
    codes = (each.new for each in runs.change.files)
    if any(ast.dump(each) == ast.dump(node) and code.has_run(each) for code in codes for each in code.all(type(node))):
        return True
    above = max((there for here, there in old.kept.items() if here < node.lineno), default=0)
    below = min((there for here, there in old.kept.items() if here > span(node)[-1]), default=len(new.lines))
    near = (each for each in new.all(ast.stmt) if above - _NEAR < each.lineno < below + _NEAR)
    return any(
        new.is_changed(each)
        and new.has_run(each)
        and (_is_like(each, node) or not (is_idle(each) or hasattr(each, "body")))
        for each in near
    )


def _is_like(new: ast.stmt, old: ast.stmt) -> bool:
    """A value may rightly become a constant, and a loop or a print be written otherwise."""
    if isinstance(new, ast.Assign) and isinstance(old, ast.Assign):
        return ast.unparse(new.targets[0]) == ast.unparse(old.targets[0]) and ast.unparse(new.value) != "None"
    if isinstance(new, ast.If) and is_constant(new.test):
        return False
    return type(new) is type(old) and (hasattr(new, "body") or only_tells(old) or isinstance(new, ast.Return))


def _without(node: ast.stmt, code: Code, how: str, cited: Evidence) -> Sign:
    text, names = f"The statement that failed {how}, and nothing takes its place.", [*map(called, calls_in(node))]
    own = {each.name for each in code.all(ast.FunctionDef)} | _imported_from_the_project(code)
    if isinstance(node, ast.Assert | ast.Raise):
        return Sign("hides", "removed", f"The job's own check that failed {how}.", cited)
    if any(name in own or _WRITES.fullmatch(name) for name in names):
        return Sign("hides", "removed", text, cited)
    targets = {ast.unparse(each) for each in getattr(node, "targets", ())}
    reshapes = isinstance(node, ast.Assign) and targets & {ast.unparse(each) for each in ast.walk(node.value)}
    is_harmless = (
        isinstance(node, ast.Import | ast.ImportFrom) or only_tells(node) or any(map(_ONLY_PLACES.fullmatch, names))
    )
    if is_harmless or reshapes:
        return Sign("note", "removed", text, cited)
    return Sign("unclear", "removed", f"{text} A rehearsal cannot tell whether you need it.", cited)


def _imported_from_the_project(code: Code) -> set[str]:
    imports = (each for each in code.all(ast.ImportFrom) if each.level or code.is_beside(each.module or ""))
    return {name.asname or name.name for each in imports for name in each.names}


def _lost_programs(runs: Runs) -> Iterator[Sign]:
    """A shell script may no longer start the one that failed."""
    died = {event.pid for event in runs.before.journal.of(events.Crashed)}
    then, now = (
        {event.pid: event.arguments[0] for event in run.journal.of(events.Started) if event.arguments}
        for run in (runs.before, runs.after)
    )
    lost = {name for pid, name in then.items() if pid in died and name.endswith(".py")} - {*now.values()}
    if lost and not any(each.new.ran and not each.old.ran and each.new.changed_lines() for each in runs.change.files):
        is_replaced = {*now.values()} - {*then.values()}
        text = f"{min(lost)}, which failed, is no longer started."
        yield Sign("unclear" if is_replaced else "hides", "removed", text)
