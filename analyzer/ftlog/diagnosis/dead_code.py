"""The code of a script that never runs: behind a test whose answer is fixed, or in a function that nothing names."""

import ast
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

Truths = Mapping[ast.expr, set[bool | None]]


def dead_nodes(module: ast.Module, truths: Truths) -> set[ast.AST]:
    """`truths` are what the script reader found the tests to be."""
    nodes, tests = list(ast.walk(module)), _Tests(module, truths)
    dead = {inner for node in nodes for part in tests.passed_over(node) for inner in ast.walk(part)}
    functions = [node for node in module.body if isinstance(node, ast.FunctionDef) and not node.decorator_list]
    # A file with nothing but definitions is started from elsewhere, and one that looks names up may call any.
    is_open = not any(
        isinstance(node, ast.Call) for top in module.body if top not in functions for node in ast.walk(top)
    )
    while not is_open:
        named = {_name(node) for node in nodes if node not in dead}
        unused = [each for each in functions if each.name not in named and each.body[0] not in dead]
        if not unused or named & {"globals", "locals", "eval", "Fire"}:
            break
        dead.update(inner for each in unused for statement in each.body for inner in ast.walk(statement))
    return dead


class _Tests:
    def __init__(self, module: ast.Module, truths: Truths) -> None:
        self._truths = truths
        stored = [node for node in ast.walk(module) if isinstance(getattr(node, "ctx", None), ast.Store)]
        names = Counter([*map(_name, stored), *(node.arg for node in ast.walk(module) if isinstance(node, ast.arg))])
        # The reader walks a loop once, so it knows only the first value of what the loop changes.
        loops = [node for node in ast.walk(module) if isinstance(node, ast.For | ast.While)]
        filled = (node.value for loop in loops for node in ast.walk(loop) if isinstance(node, ast.Attribute))
        self._changing = {name for name, count in names.items() if count > 1 and name}
        self._filled = {_name(node) for node in filled}
        self._constants = {
            _name(node.targets[0]): bool(node.value.value)
            for node in module.body
            if isinstance(node, ast.Assign) and isinstance(node.value, ast.Constant)
        }

    def passed_over(self, node: ast.AST) -> Iterator[ast.AST]:
        if isinstance(node, ast.If | ast.IfExp | ast.While) and (truth := self._truth(node.test)) is not None:
            other = node.orelse if truth else node.body
            yield from other if isinstance(other, Sequence) else [other]
        elif isinstance(node, ast.BoolOp) and self._truth(node.values[0]) is isinstance(node.op, ast.Or):
            yield from node.values[1:]

    def _truth(self, test: ast.expr) -> bool | None:
        if isinstance(test, ast.Constant):
            return bool(test.value)
        if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
            inner = self._truth(test.operand)
            if inner is not None:
                return not inner
        owners = {node.value for node in ast.walk(test) if isinstance(node, ast.Attribute)}
        read = {_name(node) for node in ast.walk(test) if node not in owners} - {""}
        if read & (self._changing | self._filled):
            return None
        if isinstance(test, ast.Name) and test.id in self._constants:
            return self._constants[test.id]
        found = self._truths.get(test, set())
        return next(iter(found)) if len(found) == 1 else None


def _name(node: ast.AST) -> str:
    return node.id if isinstance(node, ast.Name) else node.attr if isinstance(node, ast.Attribute) else ""
