"""Goes on with a script that has died of made-up values, as a report on predictions may, to reach its later calls.

The statements after the one that failed are run with the dead frames' variables, from the deepest frame outwards.
A loop that was cut short is not taken up again.
"""

import ast
import copy
import os
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from types import FrameType
from typing import Any

from ftlog_probe.core.frames import is_users, parsed
from ftlog_probe.observe import sites

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_LOOPS = (ast.For, ast.While, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_Judge = Callable[[str, set[str]], bool]


@dataclass
class _Frame:
    path: str
    line: int
    names: dict[str, Any] | None  # None for an expression's own frame, as a comprehension has
    loops: set[str]  # the names of its lines that were being repeated


def install(passes_over: _Judge) -> None:
    """`passes_over` is asked at each failure, with its place and the lines of the loops that it cut short."""
    earlier = sys.excepthook

    def hook(kind: Any, error: BaseException, trace: Any) -> None:
        earlier(kind, error, trace)
        with suppress(SystemExit):
            after(error, passes_over)

    sys.excepthook = hook


def after(error: BaseException, passes_over: _Judge) -> bool:
    """Runs the rest of the script or cell. False if it was not to go on."""
    try:
        return isinstance(error, Exception) and _resume(_frames_of(error), passes_over)
    finally:
        sites.Calls.outer_lines = ""


def _resume(frames: list[_Frame], passes_over: _Judge, within: Any = None) -> bool:
    """`within` is the statement that was being run here, if it is its failure."""
    loops = {line for frame in frames for line in frame.loops}
    if not frames or not passes_over(f"{os.path.basename(frames[-1].path)}:{frames[-1].line}", loops):
        return False
    outer = sites.Calls.outer_lines
    while frames:
        frame = frames.pop()
        lines = "".join(sites.name_of(each.path, each.line) for each in reversed(frames)) + outer
        tree = ast.Module([within], []) if within and not frames else parsed(frame.path)
        for statement in () if frame.names is None else _after(tree, frame.line):
            sites.Calls.outer_lines = lines
            if (failed := _run(statement, frame)) is not None and not _resume(failed, passes_over, statement):
                return False
    return True


def _run(statement: ast.stmt, frame: _Frame) -> list[_Frame] | None:
    """The frames of its failure, if it fails."""
    if isinstance(statement, ast.Return) and statement.value:
        statement = ast.copy_location(ast.Expr(statement.value), statement)
    try:
        code = compile(ast.Module([statement], []), frame.path, "exec")
    except SyntaxError:  # it holds a jump, which needs its loop or its function
        return None
    try:
        exec(code, frame.names)
    except Exception as error:
        traceback.print_exception(error)
        return _frames_of(error)
    return None


def _frames_of(error: BaseException) -> list[_Frame]:
    """Takes the variables out of the dead frames, so that a later `del` frees what it names."""
    dead = [*traceback.walk_tb(error.__traceback__)]
    frames: list[_Frame] = []
    for each, line in dead:
        if is_users(path := each.f_code.co_filename):
            frames.append(_Frame(path, line, _names(each), {sites.name_of(path, at) for at in _looped(path, line)}))
        elif frames and _looped(path, line):  # a library's loop, which the user's line began
            frames[-1].loops.add(sites.name_of(frames[-1].path, frames[-1].line))
    for frame, _ in dead:
        with suppress(RuntimeError):  # it still runs
            frame.clear()
            frame.f_locals  # noqa: B018 - before Python 3.13 this is a copy, which is now renewed
    return frames


def _looped(path: str, line: int) -> set[int]:
    """The lines of the loops around this one."""
    loops = (node for node in ast.walk(parsed(path)) if isinstance(node, _LOOPS))
    spans = (range(loop.lineno, (loop.end_lineno or 0) + 1) for loop in loops)
    return {each for span in spans if line in span for each in span}


def _names(frame: FrameType) -> dict[str, Any] | None:
    name = frame.f_code.co_name
    if name == "<module>":
        return frame.f_globals
    return None if name.startswith("<") else {**frame.f_globals, **frame.f_locals}


def _after(tree: ast.AST, line: int) -> Iterator[ast.stmt]:
    """The rest of each block around the line, within its function."""
    around: list[tuple[Any, list[ast.stmt]]] = []
    node: Any = tree
    while found := _inner(node, line):
        around = [*([] if isinstance(node, _DEFINITIONS) else around), (node, found[1])]
        node = found[0]
    for depth in reversed(range(len(around))):
        for statement in around[depth][1]:
            yield _within([owner for owner, _ in around[: depth + 1] if isinstance(owner, ast.With)], statement)
            if isinstance(statement, ast.Return):
                return


def _inner(node: Any, line: int) -> tuple[ast.stmt, list[ast.stmt]] | None:
    """The node's statement that has the line, and those after it."""
    parts = (node, *getattr(node, "handlers", ()), *getattr(node, "cases", ()))
    for block in (getattr(part, name, ()) for part in parts for name in ("body", "orelse", "finalbody")):
        for index, statement in enumerate(block):
            if statement.lineno <= line <= statement.end_lineno:
                return statement, [*block[index + 1 :]]
    return None


def _within(blocks: list[ast.With], statement: ast.stmt) -> ast.stmt:
    """Enters again what binds no name, as `torch.no_grad()`."""
    for block in reversed(blocks):
        if items := [item for item in block.items if item.optional_vars is None]:
            block = copy.copy(block)
            block.items, block.body, statement = items, [statement], block
    return statement
