"""What the user's source says of a loop: the tests in it, and whether it may end before its rows do."""

import ast
import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from ftlog_probe.core.events import Place
from ftlog_probe.core.frames import is_users, parsed

_TAKES_SOME = re.compile(r"\b(next|__next__|islice|takewhile|cycle)\(|\bzip\(.*\brange\(").search


class Test(NamedTuple):
    """It `ends_loop` if a `break` follows from it, and `is_bare` if nothing else does."""

    node: ast.expr
    ends_loop: bool = False
    is_bare: bool = False


@cache
def tests_in(path: str) -> dict[int, list[Test]]:
    """By line. One may also be assigned or returned, as in `is_due = step % 50 == 0`."""
    found: dict[int, list[Test]] = {}
    for test in _tests(parsed(path)) if is_users(path) else ():
        found.setdefault(test.node.lineno, []).append(test)
    return found


def _tests(module: ast.AST) -> Iterator[Test]:
    nodes = [module]
    while nodes:
        node = nodes.pop()
        if isinstance(node, ast.If | ast.IfExp):
            body = node.body if isinstance(node, ast.If) else []
            ends_loop = any(isinstance(each, ast.Break) for each in body)
            yield Test(node.test, ends_loop, ends_loop and len(body) == 1)
        elif isinstance(node, ast.Compare | ast.BoolOp) or isinstance(getattr(node, "op", None), ast.Not):
            assert isinstance(node, ast.expr)
            yield Test(node)
            continue
        nodes += [each for each in ast.iter_child_nodes(node) if each is not getattr(node, "test", None)]


def may_stop_early(place: Place | None) -> bool:
    """Of the line that takes batches from a loader."""
    return bool(place and _may_stop_early(place["path"], place["line"], place["text"]))


@cache
def _may_stop_early(path: str, line: int, text: str) -> bool:
    for loop in ast.walk(parsed(path)):
        if isinstance(loop, ast.For) and loop.lineno <= line < max(loop.body[0].lineno, loop.lineno + 1):
            leaves = any(isinstance(node, ast.Break | ast.Return | ast.Yield) for node in ast.walk(loop))
            return leaves or bool(_TAKES_SOME(ast.unparse(loop.iter)))
    return bool(_TAKES_SOME(text)) or "yield from" in text
