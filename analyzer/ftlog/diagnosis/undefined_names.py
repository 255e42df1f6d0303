"""The names that pyflakes finds undefined, less those that may still be bound when they are read."""

import ast
from collections import defaultdict
from typing import Any

from pyflakes import checker, messages

# IPython's own, and the script reader's word for the arguments that a paste cuts off.
_PREDEFINED = ("display", "get_ipython", "unseen")


class _Checker(checker.Checker):
    """Pyflakes reads a scope once, from top to bottom. Loops, and a notebook's cells, run in other orders."""

    def __init__(self, module: ast.Module) -> None:
        self._bound: dict[int, set[str]] = defaultdict(set)
        self._undefined: list[tuple[ast.Name, list[checker.Scope]]] = []
        super().__init__(module, builtins=_PREDEFINED, withDoctest=False)

    def addBinding(self, node: ast.AST, value: checker.Binding) -> None:
        self._bound[id(self.scope)].add(value.name)
        super().addBinding(node, value)

    def report(self, messageClass: Any, *args: Any, **kwargs: Any) -> None:
        if messageClass is messages.UndefinedName and isinstance(args[0], ast.Name):
            self._undefined.append((args[0], list(self.scopeStack)))
        super().report(messageClass, *args, **kwargs)

    def never_bound(self) -> set[ast.Name]:
        if any(isinstance(each, messages.ImportStarUsed | messages.ImportStarNotPermitted) for each in self.messages):
            return set()
        return {
            node
            for node, scopes in self._undefined
            if not any(node.id in scope or node.id in self._bound[id(scope)] for scope in scopes)
        }


def undefined_in(module: ast.Module) -> list[ast.Name]:
    """In the order of their lines. A name in a quoted annotation is never evaluated, and is no node of the module."""
    try:
        found = _Checker(module).never_bound()
    except RecursionError:
        return []
    return sorted(
        (node for node in ast.walk(module) if node in found and isinstance(node, ast.Name)),
        key=lambda node: node.lineno,
    )
