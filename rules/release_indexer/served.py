"""The names that a class or a module has only through its `__getattr__`."""

import ast
from collections.abc import Iterator, Sequence

from release_indexer.syntax import Function, bound, last_name, text_of


def served(statements: Sequence[ast.AST]) -> set[str]:
    """Those that the scope's `__getattr__` tests for, alone and with each suffix that it tests for."""
    hook = _hook(statements)
    if isinstance(hook, ast.Assign):  # made by a call, from tables of names
        return {name for each in ast.walk(hook) if isinstance(each, ast.Dict) for name in _listed(each)}
    if not hook:
        return set()
    branches = (each for each in ast.walk(hook) if isinstance(each, ast.If) and _answers(each))
    tests = (each for branch in branches for each in ast.walk(branch.test) if isinstance(each, ast.Compare))
    names = {name for test in tests for name in _accepted(test, statements)}
    suffixes = {suffix for suffix in _suffixes(hook) if suffix.startswith("_")}
    return {name + suffix for name in names for suffix in ("", *suffixes) if name.isidentifier()}


def respelled(statements: Sequence[ast.AST]) -> Iterator[tuple[str, str]]:
    """Endings that `__getattr__` cuts short before it looks again, as `TokenizerFast` to `Tokenizer`."""
    hook = _hook(statements)
    for branch in (each for each in ast.walk(hook) if isinstance(each, ast.If)) if hook else ():
        match branch.body[0]:
            case ast.Assign(
                value=ast.Subscript(slice=ast.Slice(lower=None, upper=ast.UnaryOp(operand=ast.Constant(int(cut)))))
            ):
                yield from ((suffix, suffix[:-cut]) for suffix in _suffixes(branch.test) if suffix[:-cut])


def _hook(statements: Sequence[ast.AST]) -> ast.AST | None:
    return next((each for each in statements if "__getattr__" in bound(each)), None)


def _answers(branch: ast.If) -> bool:
    return any(isinstance(each, ast.Return) for statement in branch.body for each in ast.walk(statement))


def _suffixes(node: ast.AST) -> Iterator[str]:
    for each in ast.walk(node):
        if isinstance(each, ast.Call) and last_name(each) == "endswith" and each.args:
            yield from _listed(each.args[0])


def _accepted(test: ast.Compare, statements: Sequence[ast.AST]) -> Iterator[str]:
    if isinstance(test.left, ast.Name) and isinstance(test.ops[0], ast.Eq | ast.In):
        among = test.comparators[0]
        yield from _listed(among)
        holders = {text_of(among.slice) if isinstance(among, ast.Subscript) else last_name(among)}
        # A method may fill the table from a list in the class.
        methods = (each for each in statements if isinstance(each, Function))
        fills = (each for method in methods for each in ast.walk(method) if isinstance(each, ast.Assign))
        values = [each.value for each in fills if last_name(each.targets[0]) in holders]
        holders |= {each.attr for value in values for each in ast.walk(value) if isinstance(each, ast.Attribute)}
        for each in statements:
            if isinstance(each, ast.Assign | ast.AnnAssign) and each.value and holders & {*bound(each)}:
                yield from _listed(each.value)


def _listed(node: ast.expr) -> Iterator[str]:
    """The text, the texts of a list, or the keys of a dict."""
    if isinstance(node, ast.Dict):
        return filter(None, map(text_of, node.keys))
    return filter(None, map(text_of, node.elts if isinstance(node, ast.List | ast.Tuple | ast.Set) else [node]))
