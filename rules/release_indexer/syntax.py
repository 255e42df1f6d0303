"""Small questions about a syntax tree."""

import ast
from collections.abc import Iterator, Sequence

Function = ast.FunctionDef | ast.AsyncFunctionDef


def unnested(body: Sequence[ast.AST]) -> Iterator[ast.AST]:
    """The statements of a scope, with those under its `if` and `try`."""
    for node in body:
        if isinstance(node, ast.If | ast.Try | ast.ExceptHandler | ast.With):
            yield from unnested(list(ast.iter_child_nodes(node)))
        else:
            yield node


def bound(node: ast.AST) -> list[str]:
    if isinstance(node, Function | ast.ClassDef):
        return [node.name]
    targets = node.targets if isinstance(node, ast.Assign) else [node.target] if isinstance(node, ast.AnnAssign) else []
    names = (each for target in targets for each in ast.walk(target) if isinstance(each, ast.Name))
    return [each.id for each in names if isinstance(each.ctx, ast.Store)]


def keywords_of(node: Function) -> list[str]:
    """Those that it names, and those that it looks up in its `**kwargs`."""
    arguments = node.args
    names = [each.arg for each in (*arguments.args, *arguments.kwonlyargs) if each.arg not in ("self", "cls")]
    if arguments.kwarg:
        calls = (each for each in ast.walk(node) if isinstance(each, ast.Call) and each.args)
        names += (
            text_of(each.args[0])
            for each in calls
            if isinstance(each.func, ast.Attribute)
            and each.func.attr in ("pop", "get")
            and last_name(each.func.value) == arguments.kwarg.arg
        )
    return names


def last_name(node: ast.AST) -> str:
    if isinstance(node, ast.Call):
        return last_name(node.func)
    return node.attr if isinstance(node, ast.Attribute) else node.id if isinstance(node, ast.Name) else ""


def text_of(node: ast.AST | None) -> str:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else ""
