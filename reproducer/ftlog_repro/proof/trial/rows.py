"""Rows that the job no longer uses with the diff. A few bad ones may go; a share of the data may not."""

import ast
import re
from collections.abc import Iterator

from ftlog_probe.core import events
from ftlog_repro.engine.rehearsal import Rehearsal
from ftlog_repro.proof.trial.code import called, span
from ftlog_repro.proof.trial.cuts import Cut, collects, filled_by, gives_rows, new_cuts, skipping_loops, variable_of
from ftlog_repro.proof.trial.signs import Runs, Sign
from ftlog_repro.proof.trial.statements import trains

FEW = 0.05
_SAME_TOKENS = 0.8


def is_few(dropped: int, total: int) -> bool:
    return dropped <= max(1, FEW * total)


def dropped_rows(runs: Runs) -> Iterator[Sign]:
    cuts = [cut for cut in new_cuts(runs.change) if cut.code.has_run(cut.node)]
    has_skipped: dict[ast.AST, bool] = {}
    uncounted = [(cut.code, cut.node) for cut in cuts if cut.is_by_content and cut.source in ("batch", "features")]
    for code in (each.new for each in runs.change.files):
        for loop, jump in skipping_loops(code):
            uncounted += [(code, jump)] * (code.has_run(jump) and trains(loop))
            has_skipped[loop] = has_skipped.get(loop) or code.has_run(jump)
    for code, node in uncounted:
        text = "The diff leaves out batches, or rows of them, as they come. How many was not counted."
        yield Sign("unclear", "rows", text, code.cite(node))
    yield from _dropped_from_sets(
        [cut for cut in cuts if has_skipped.get(cut.node, True) and (cut.code, cut.node) not in uncounted], runs
    )


def _dropped_from_sets(cuts: list[Cut], runs: Runs) -> Iterator[Sign]:
    then, now = _totals(runs.before), _totals(runs.after)
    lost = {name: then[name] - now[name] for name in then if name in now and now[name] < then[name]}
    gained = sum(max(total - then.get(name, 0), 0) for name, total in now.items())
    for name, count in lost.items():
        rows = "rows" if name == "first" else f"{name} rows"
        if gained == count or (gained > count and not cuts):
            yield Sign("note", "rows", f"{count:,} of the {then[name]:,} {rows} now serve in another set.")
        elif not cuts and _is_regrouped(runs, then[name], now[name]):
            yield Sign("note", "rows", f"The {rows} are longer, and so {now[name]:,} instead of {then[name]:,}.")
        else:
            yield _judged(count, then[name], rows, cuts, runs)
    if lost or (now and now.keys() <= then.keys()):
        return
    # The run without the diff ended before it had shown all its sets of rows.
    for cut in cuts:
        if counts := _counted(cut, runs):
            whole, left = counts
            if cut.doubt and not is_few(whole - left, whole):
                text = f"A filter of the diff drops {whole - left:,} of {whole:,} rows. {cut.doubt}"
                yield Sign("unclear", "rows", text, cut.code.cite(cut.node))
            elif left < whole and (cut.is_by_content or sum(now.values()) != whole):
                yield _judged(whole - left, whole, "rows", [cut], runs)
        elif not then:
            text = "The diff may drop rows, and the run without it ended before they could be counted."
            yield Sign("unclear", "rows", text, cut.code.cite(cut.node))


def _totals(run: Rehearsal) -> dict[str, int]:
    totals: dict[str, int] = {}
    for sweep in run.sweeps:
        name = "training" if sweep.set == "first" and not totals else sweep.set
        if total := sweep.total or sweep.rows * sweep.is_whole:
            totals.setdefault(name, total)
    return totals


def _is_regrouped(runs: Runs, then: int, now: int) -> bool:
    """Longer blocks, or packed rows, hold the same tokens."""
    old, new = (run.settings.number("data.longest_row") or 0 for run in (runs.before, runs.after))
    is_packed = runs.after.settings.get("training.packing") and not runs.before.settings.get("training.packing")
    return bool(is_packed) or (new > old > 0 and (now + 1) * new >= _SAME_TOKENS * then * old)


def _counted(cut: Cut, runs: Runs) -> tuple[int, int] | None:
    """The rows before and after it."""
    statement, journal = cut.code.statement(cut.node), runs.after.journal
    method = called(cut.node).rpartition(".")[2]
    own = [each for each in journal.of(events.Narrowed) if each.place and each.method == method and not each.rank]
    own = [
        each
        for each in own
        if each.place and cut.code.line_of(each.place["path"], each.place["line"]) in span(statement)
    ]
    if own:
        return sum(each.before for each in own), sum(each.after for each in own)
    sizings = [each for each in journal.of(events.Sized) if cut.code.line_of(each.path, each.line) == statement.lineno]
    if cut.guards and isinstance(statement, ast.For) and gives_rows(statement.iter):
        return _counted_in_loop(cut, statement, sizings) if len(sizings) < events.MOST_SIZINGS else None
    target = _holder_of_the_rest(cut, statement)
    for sized in sizings:
        if cut.source in sized.before:
            if target in sized.after:
                return sized.before[cut.source], sized.after[target]
            if left := _length_of_slice(cut.node, sized.before[cut.source]):
                return sized.before[cut.source], left
    return None


def _holder_of_the_rest(cut: Cut, statement: ast.stmt) -> str:
    """The variable that has the remaining rows after the statement, if one has."""
    if isinstance(statement, ast.Assign) and statement.value is cut.node:
        return variable_of(statement.targets[0])
    if isinstance(statement, ast.Expr) and statement.value is cut.node:  # as dropna(inplace=True)
        return cut.source
    return filled_by(statement) if statement is cut.node else ""


def _counted_in_loop(cut: Cut, loop: ast.For, sizings: list[events.Sized]) -> tuple[int, int] | None:
    """By the turns that pass its tests, since a file or a reader has no length."""
    files = [counts for each in sizings if (counts := _dropped_and_left(cut, loop, each))]
    # A generator is left at each row, so its counts are those of a few rows.
    if not 0 < len(files) == len(sizings) or any(isinstance(each, ast.Yield) for each in collects(loop)):
        return None
    dropped, left = map(sum, zip(*files, strict=True))
    are_headers = len(files) > 1 and all(lost == 1 < kept for lost, kept in files)
    return left + dropped * (not are_headers), left


def _dropped_and_left(cut: Cut, loop: ast.For, sized: events.Sized) -> tuple[int, int] | None:
    def entries(statement: ast.stmt) -> int:
        lines = [line - loop.lineno + sized.line for line in span(statement)]  # as its cell numbers them
        return sum(count for start, end, count in sized.jumps if start not in lines and end in lines)

    dropped = 0
    for guard in cut.guards:
        inner = (each for statement in guard.body for each in ast.walk(statement))
        skips, block = [each for each in inner if isinstance(each, ast.Continue)], cut.code.siblings(guard)
        if guard.body[0].lineno > span(guard.test)[-1]:
            dropped += (
                entries(max(skips, key=lambda each: each.lineno)) if skips else entries(guard) - entries(guard.body[0])
            )
        elif skips and guard is not block[-1]:
            dropped += entries(guard) - entries(block[block.index(guard) + 1])
        else:
            return None
    # An older test may skip rows too. Appends that stand together are of one row.
    appends = {cut.code.siblings(each)[0]: each for each in map(cut.code.statement, collects(loop))}
    return dropped, min(entries(loop.body[0]) - dropped, sum(map(entries, appends.values())))


def _length_of_slice(node: ast.AST, whole: int) -> int:
    bounds = re.fullmatch(r"(-?\d+)?:(-?\d+)?", ast.unparse(node.slice)) if isinstance(node, ast.Subscript) else None
    return len(range(whole)[slice(*(int(each) if each else None for each in bounds.groups()))]) if bounds else 0


def _judged(count: int, total: int, rows: str, cuts: list[Cut], runs: Runs) -> Sign:
    named = len(runs.before.offending_rows) + len(runs.before.journal.of(events.AlsoFails))
    cited = cuts[0].code.cite(cuts[0].node) if cuts else None
    text = f"The diff drops {count:,} of the {total:,} {rows} ({count / total:.1%})"
    if any(not cut.is_by_content for cut in cuts) and count > named:
        return Sign("hides", "rows", f"{text}, by their position and whatever they hold.", cited)
    if not is_few(count, total) and (count > named or count > 4 * FEW * total):
        return Sign("hides", "rows", f"{text}, which is more than a few bad ones.", cited)
    blamed = f" Without it, the rehearsal found at least {named:,} bad." if named else ""
    return Sign("note", "rows", f"{text}.{blamed}", cited)
