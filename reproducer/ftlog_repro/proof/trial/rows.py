"""Rows that the job no longer uses with the diff. A few bad ones may go; a share of the data may not."""

import ast
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile

from ftlog_probe.core import events
from ftlog_repro.engine.rehearsal import Rehearsal
from ftlog_repro.proof.trial.code import Change, Code, called, calls_in, span
from ftlog_repro.proof.trial.signs import Runs, Sign
from ftlog_repro.proof.trial.statements import trains

FEW = 0.05
_ROWS = re.compile(
    r"(?i)(?:\w+_)?(?:data(?:set)?s?|ds|df|frame|rows|examples|samples|records|texts|lines|corpus|pairs|items|raw|set"
    r"|train|eval|test|val|valid|validation|tokenized|encoded|batch|features)"
)
_BY_CONTENT = ("filter", "dropna", "query", "drop_duplicates")
_BY_POSITION = ("select", "take", "skip", "shard", "head", "tail", "sample", "Subset", "islice")
_OF_A_SPLIT = re.compile(r"\w+\[[-\d%]*:[-\d%]*\]")
_SAME_TOKENS = 0.8


@dataclass(frozen=True)
class _Cut:
    """An expression of the diff's that may leave rows out. `source` is the variable that holds them all."""

    code: Code
    node: ast.AST
    source: str
    is_by_content: bool


def is_few(dropped: int, total: int) -> bool:
    return dropped <= max(1, FEW * total)


def statements_to_size(change: Change) -> list[tuple[str, int, int]]:
    """For the probe, which notes the lengths of the variables before and after each."""
    found = []
    for cut in _cuts(change):
        lines = span(cut.code.statement(cut.node))
        name, first = cut.code.place(lines[0])
        found.append((os.path.abspath(name), first, first + len(lines) - 1))
    return found


def _cuts(change: Change) -> list[_Cut]:
    known = {ast.dump(cut.node) for sides in change.files for cut in _cuts_in(sides.old)}
    return [cut for sides in change.files for cut in _cuts_in(sides.new) if ast.dump(cut.node) not in known]


def _cuts_in(code: Code) -> Iterator[_Cut]:
    for loop, _ in _skipping_loops(code):
        if _filled_by(loop) and not trains(loop):
            yield _Cut(code, loop, _variable(loop.iter), is_by_content=True)
    for node in filter(code.is_changed, code.all(ast.expr)):
        name = called(node).rpartition(".")[2]
        if isinstance(node, ast.Call) and name in (*_BY_CONTENT, *_BY_POSITION):
            source = getattr(node.func, "value", None)
            source = node.args[name == "filter"] if not source and len(node.args) > 1 else source
            if source and (name in ("dropna", "filter", "select") or _holds_rows(source)):
                yield _Cut(code, node, _variable(source), name in _BY_CONTENT)
        elif isinstance(node, ast.ListComp) and node.generators[0].ifs and _holds_rows(node.generators[0].iter):
            yield _Cut(code, node, _variable(node.generators[0].iter), is_by_content=True)
        elif isinstance(node, ast.Subscript) and _holds_rows(node.value):
            is_mask = isinstance(node.slice, ast.Compare | ast.BinOp | ast.Call) and _variable(
                node.value
            ) in ast.unparse(node.slice)
            if isinstance(node.slice, ast.Slice) or (is_mask and "len(" not in ast.unparse(node.slice)):
                yield _Cut(code, node, _variable(node.value), is_mask)
        elif isinstance(node, ast.Constant) and _OF_A_SPLIT.fullmatch(str(node.value)):
            yield _Cut(code, node, "", is_by_content=False)


def _skipping_loops(code: Code) -> Iterator[tuple[ast.For, ast.Continue]]:
    """Those with a new `continue`, but for one in a handler or one that waits for every n-th step."""
    for jump in filter(code.is_changed, code.all(ast.Continue)):
        inner = [*takewhile(lambda each: not isinstance(each, ast.For), code.around(jump))]
        loop = next((each for each in code.around(jump) if isinstance(each, ast.For)), None)
        is_periodic = any(isinstance(each, ast.If) and "%" in ast.unparse(each.test) for each in inner)
        if loop and not is_periodic and not any(isinstance(each, ast.ExceptHandler) for each in inner):
            yield loop, jump


def _holds_rows(node: ast.expr) -> bool:
    while isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
        node = node.func.value
    return bool(_ROWS.fullmatch(re.findall(r"\w+", f"_ {ast.unparse(node)}")[-1]))


def _variable(node: ast.expr) -> str:
    return node.id if isinstance(node, ast.Name) else ""


def _filled_by(loop: ast.AST) -> str:
    """The list to which it appends."""
    return next((name.removesuffix(".append") for name in map(called, calls_in(loop)) if name.endswith(".append")), "")


def dropped_rows(runs: Runs) -> Iterator[Sign]:
    cuts, idle = [cut for cut in _cuts(runs.change) if cut.code.has_run(cut.node)], list[ast.AST]()
    uncounted = [(cut.code, cut.node) for cut in cuts if cut.is_by_content and cut.source in ("batch", "features")]
    for code in (each.new for each in runs.change.files):
        for loop, jump in _skipping_loops(code):
            uncounted += [(code, jump)] * (code.has_run(jump) and trains(loop))
            idle += [loop] * (not code.has_run(jump))
    for code, node in uncounted:
        text = "The diff leaves out batches, or rows of them, as they come. How many was not counted."
        yield Sign("unclear", "rows", text, code.cite(node))
    yield from _dropped_from_sets(
        [cut for cut in cuts if cut.node not in idle and (cut.code, cut.node) not in uncounted], runs
    )


def _dropped_from_sets(cuts: list[_Cut], runs: Runs) -> Iterator[Sign]:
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
            if left < whole and (cut.is_by_content or sum(now.values()) != whole):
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


def _counted(cut: _Cut, runs: Runs) -> tuple[int, int] | None:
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
    is_assigned = isinstance(statement, ast.Assign) and statement.value is cut.node
    target = _variable(statement.targets[0]) if isinstance(statement, ast.Assign) and is_assigned else ""
    target = target or (cut.source if isinstance(statement, ast.Expr) else _filled_by(statement))
    for sized in journal.of(events.Sized):
        if cut.code.line_of(sized.path, sized.line) == statement.lineno and cut.source in sized.before:
            if target in sized.after:
                return sized.before[cut.source], sized.after[target]
            if left := _length_of_slice(cut.node, sized.before[cut.source]):
                return sized.before[cut.source], left
    return None


def _length_of_slice(node: ast.AST, whole: int) -> int:
    bounds = re.fullmatch(r"(-?\d+)?:(-?\d+)?", ast.unparse(node.slice)) if isinstance(node, ast.Subscript) else None
    return len(range(whole)[slice(*(int(each) if each else None for each in bounds.groups()))]) if bounds else 0


def _judged(count: int, total: int, rows: str, cuts: list[_Cut], runs: Runs) -> Sign:
    named = len(runs.before.offending_rows) + len(runs.before.journal.of(events.AlsoFails))
    cited = cuts[0].code.cite(cuts[0].node) if cuts else None
    text = f"The diff drops {count:,} of the {total:,} {rows} ({count / total:.1%})"
    if any(not cut.is_by_content for cut in cuts) and count > named:
        return Sign("hides", "rows", f"{text}, by their position and whatever they hold.", cited)
    if not is_few(count, total) and (count > named or count > 4 * FEW * total):
        return Sign("hides", "rows", f"{text}, which is more than a few bad ones.", cited)
    blamed = f" Without it, the rehearsal found at least {named:,} bad." if named else ""
    return Sign("note", "rows", f"{text}.{blamed}", cited)
