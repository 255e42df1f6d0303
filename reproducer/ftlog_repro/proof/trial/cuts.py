"""The places in a diff that may leave rows out: filters, slices, and tests in a loop that reads them."""

import ast
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import takewhile

from ftlog_repro.proof.trial.code import Change, Code, called, calls_in, span
from ftlog_repro.proof.trial.statements import trains

_ROWS = re.compile(
    r"(?i)(?:\w+_)?(?:data(?:set)?s?|ds|df|frame|rows|examples|samples|records|texts|lines|corpus|pairs|items|raw|set"
    r"|train|eval|test|val|valid|validation|tokenized|encoded|batch|features)"
)
_READS_A_FILE = re.compile(r"(?i)reader|\bopen\(|\.(?:readlines|splitlines|load)\(|^(?:f[hp]?|file|lines)$")
_ABOUT_BLANKS = re.compile(r"(?:not|and|or|len|[=!]=|>|0|\.(?:r?strip|isspace)|'(?:\\n)?'|[() ])*")
_BY_CONTENT = ("filter", "dropna", "query", "drop_duplicates")
_BY_POSITION = ("select", "take", "skip", "shard", "head", "tail", "sample", "Subset", "islice")
_OF_A_SPLIT = re.compile(r"\w+\[[-\d%]*:[-\d%]*\]")


@dataclass(frozen=True)
class Cut:
    """An expression of the diff's that may leave rows out. `source` is the variable that holds them all."""

    code: Code
    node: ast.AST
    source: str
    is_by_content: bool
    guards: tuple[ast.If, ...] = ()  # where `node` is a loop: the tests that decide on each row
    doubt: str = ""  # why its count may not be the rows that the job loses


def statements_to_size(change: Change) -> list[tuple[str, int, int]]:
    """For the probe, which notes the lengths of the variables before and after each."""
    found = []
    for cut in new_cuts(change):
        lines = span(cut.code.statement(cut.node))
        name, first = cut.code.place(lines[0])
        found.append((os.path.abspath(name), first, first + len(lines) - 1))
    return found


def new_cuts(change: Change) -> list[Cut]:
    old = [cut for sides in change.files for cut in _cuts_in(sides.old)]
    known, found = {ast.dump(cut.node) for cut in old}, []
    for cut in (cut for sides in change.files for cut in _cuts_in(sides.new) if ast.dump(cut.node) not in known):
        earlier = [each for each in old if each.is_by_content and _filtered_by(each) == _filtered_by(cut)]
        if _shape(cut) not in map(_shape, earlier):
            found.append(replace(cut, doubt="The filter that it replaces was not counted.") if earlier else cut)
    return found


def _filtered_by(cut: Cut) -> str:
    match cut.node:
        case ast.For(iter=rows) | ast.ListComp(generators=[ast.comprehension(iter=rows), *_]):
            return ast.unparse(rows)
        case ast.Call(func=rows) | ast.Subscript(value=rows):
            return ast.unparse(rows)
    return ""


def _shape(cut: Cut) -> list[object]:
    """The same for two filters that differ only in names, as when a wrong column is put right."""
    parts: list[ast.AST] = [guard.test for guard in cut.guards]
    nodes = [each for part in parts or [cut.node] for each in ast.walk(part)]
    columns = {each.slice for each in nodes if isinstance(each, ast.Subscript) and isinstance(each.slice, ast.Constant)}
    return [each.value if isinstance(each, ast.Constant) and each not in columns else type(each) for each in nodes]


def _cuts_in(code: Code) -> Iterator[Cut]:
    tests: dict[ast.For, list[ast.If | None]] = {}
    for loop, guard in _guards(code):
        if collects(loop) and not trains(loop) and not (guard and _finds_blank_lines(guard.test, loop)):
            tests.setdefault(loop, []).append(guard)
    for loop, guards in tests.items():
        known = tuple(dict.fromkeys(filter(None, guards))) if all(guards) else ()
        doubt = "They may be comments." * any("startswith('#')" in ast.unparse(each.test) for each in known)
        yield Cut(code, loop, variable_of(loop.iter), is_by_content=True, guards=known, doubt=doubt)
    for node in filter(code.is_changed, code.all(ast.expr)):
        name = called(node).rpartition(".")[2]
        if isinstance(node, ast.Call) and name in (*_BY_CONTENT, *_BY_POSITION):
            source = getattr(node.func, "value", None)
            source = node.args[name == "filter"] if not source and len(node.args) > 1 else source
            if source and (name in ("dropna", "filter", "select") or _holds_rows(source)):
                yield Cut(code, node, variable_of(source), name in _BY_CONTENT)
        elif isinstance(node, ast.ListComp) and _selects_rows(node.generators[0]):
            yield Cut(code, node, variable_of(node.generators[0].iter), is_by_content=True)
        elif isinstance(node, ast.Subscript) and _holds_rows(node.value):
            is_mask = isinstance(node.slice, ast.Compare | ast.BinOp | ast.Call) and variable_of(
                node.value
            ) in ast.unparse(node.slice)
            if isinstance(node.slice, ast.Slice) or (is_mask and "len(" not in ast.unparse(node.slice)):
                yield Cut(code, node, variable_of(node.value), is_mask)
        elif isinstance(node, ast.Constant) and _OF_A_SPLIT.fullmatch(str(node.value)):
            yield Cut(code, node, "", is_by_content=False)


def skipping_loops(code: Code) -> Iterator[tuple[ast.For, ast.Continue]]:
    """Those with a new `continue`, but for one in a handler or one that waits for every n-th step."""
    for jump in filter(code.is_changed, code.all(ast.Continue)):
        inner = [*takewhile(lambda each: not isinstance(each, ast.For), code.around(jump))]
        loop = next((each for each in code.around(jump) if isinstance(each, ast.For)), None)
        is_periodic = any(isinstance(each, ast.If) and "%" in ast.unparse(each.test) for each in inner)
        if loop and not is_periodic and not any(isinstance(each, ast.ExceptHandler) for each in inner):
            yield loop, jump


def _guards(code: Code) -> Iterator[tuple[ast.For, ast.If | None]]:
    """New tests in a loop that skip the rest of its body, or stand around all that it collects."""
    for loop, jump in skipping_loops(code):
        inner = next(each for each in code.around(jump) if isinstance(each, ast.If | ast.For))
        if not any(map(collects, code.siblings(jump))):  # or the row is kept, in another way
            yield loop, inner if isinstance(inner, ast.If) else None
    for guard in filter(code.is_changed, code.all(ast.If)):
        outer = next((each for each in code.around(guard) if isinstance(each, ast.For)), None)
        if outer and not guard.orelse and collects(guard) == collects(outer) and gives_rows(outer.iter):
            yield outer, guard


def _selects_rows(clause: ast.comprehension) -> bool:
    return gives_rows(clause.iter) and not all(_finds_blank_lines(test, clause) for test in clause.ifs)


def _finds_blank_lines(test: ast.expr, loop: ast.For | ast.comprehension) -> bool:
    """In a file they are no rows, however many there are."""
    rest = re.sub(rf"\b{re.escape(ast.unparse(loop.target))}\b", "", ast.unparse(test))
    source = ast.unparse(loop.iter)
    return bool(_READS_A_FILE.search(source) and ".load(" not in source and _ABOUT_BLANKS.fullmatch(rest))


def gives_rows(node: ast.expr) -> bool:
    if isinstance(node, ast.Call) and called(node) in ("enumerate", "zip", "tqdm"):
        return any(map(gives_rows, node.args))
    return _holds_rows(node) or bool(_READS_A_FILE.search(ast.unparse(node)))


def _holds_rows(node: ast.expr) -> bool:
    while isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
        node = node.func.value
    return bool(_ROWS.fullmatch(re.findall(r"\w+", f"_ {ast.unparse(node)}")[-1]))


def variable_of(node: ast.expr) -> str:
    return node.id if isinstance(node, ast.Name) else ""


def collects(node: ast.AST) -> list[ast.AST]:
    """Where it appends or yields."""
    return [each for each in ast.walk(node) if isinstance(each, ast.Yield) or called(each).endswith(".append")]


def filled_by(loop: ast.AST) -> str:
    """The list to which it appends."""
    return next((name.removesuffix(".append") for name in map(called, calls_in(loop)) if name.endswith(".append")), "")
