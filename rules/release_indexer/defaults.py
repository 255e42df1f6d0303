"""The defaults of a class's keywords."""

import ast
from collections.abc import Iterator

from release_indexer.syntax import Function, bound, last_name, unnested


def defaults_of(node: ast.ClassDef) -> Iterator[tuple[str, str]]:
    """Each keyword with its default as source, which is empty unless that is a literal."""
    statements = list(unnested(node.body))
    if init := next((each for each in statements if isinstance(each, Function) and each.name == "__init__"), None):
        given = init.args
        values = dict(zip(given.args[::-1], given.defaults[::-1], strict=False))
        yield from ((each.arg, _literal(values.get(each))) for each in given.args[1:])
        yield from zip((each.arg for each in given.kwonlyargs), map(_literal, given.kw_defaults), strict=True)
    else:
        fields = (each for each in statements if isinstance(each, ast.AnnAssign))
        yield from ((name, _literal(_of_field(each.value))) for each in fields for name in bound(each))


def _of_field(value: ast.expr | None) -> ast.expr | None:
    if not (isinstance(value, ast.Call) and last_name(value) == "field"):
        return value
    given = {each.arg: each.value for each in value.keywords}
    factory = given.get("default_factory")
    return factory.body if isinstance(factory, ast.Lambda) else given.get("default")


def _literal(value: ast.expr | None) -> str:
    try:
        return repr(ast.literal_eval(value)) if value else ""
    except (ValueError, TypeError):
        return ""
