"""Tells a loop that only waits, such as `while not done(): time.sleep(1)`, from one that gets somewhere."""

import ast
import tokenize
import warnings
from functools import lru_cache

_WAITS = ("sleep", "wait", "join")


@lru_cache(maxsize=256)
def is_polling(path: str, line: int) -> bool:
    """Whether the line is in a `while` that calls nothing but its tests and a wait, and changes nothing that it tests."""
    try:
        with tokenize.open(path) as file, warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.parse(file.read())
    except (OSError, SyntaxError, ValueError, RecursionError):
        return False
    around = [
        node
        for node in ast.walk(tree)
        if isinstance(node, ast.While | ast.For | ast.FunctionDef) and node.lineno <= line <= (node.end_lineno or 0)
    ]
    loop = max(around, key=lambda node: node.lineno, default=None)
    if not isinstance(loop, ast.While):
        return False
    if ".is_completed()" in ast.unparse(loop.test):  # whatever it does meanwhile, it waits for a collective
        return True
    nodes = list(ast.walk(loop))
    tested = {part for node in nodes if isinstance(node, ast.While | ast.If) for part in ast.walk(node.test)}
    names = [node for node in nodes if isinstance(node, ast.Name | ast.Attribute | ast.Subscript)]
    changed = {ast.unparse(node) for node in names if isinstance(node.ctx, ast.Store)}
    calls = [ast.unparse(node.func) for node in nodes if isinstance(node, ast.Call) and node not in tested]
    is_unchanged = changed.isdisjoint(ast.unparse(node) for node in names if node in tested)
    return is_unchanged and all(name.rpartition(".")[2] in _WAITS for name in calls)
