"""What libraries such as pandas and NumPy removed. The index does not know it, so each step waits for its error."""

import ast
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ftlog_repro.patch.migration import updates
from ftlog_repro.patch.migration.code import Code
from ftlog_repro.patch.migration.given import Written
from ftlog_repro.patch.migration.scene import Scene
from ftlog_repro.patch.migration.updates import Edits, Update
from ftlog_repro.patch.script import name_of

_BUILTINS = ("float", "int", "object", "str", "complex")
_OF_NUMPY = {
    **dict.fromkeys(("Inf", "Infinity", "infty"), "inf"),
    "NaN": "nan",
    "float_": "float64",
    "unicode_": "str_",
    "product": "prod",
    "round_": "round",
}


def _keywords(code: Code, function: str, *names: str) -> Iterator[Written]:
    calls = (call for call in code.all(ast.Call) if name_of(call.func).endswith(function))
    return (Written(code, each.arg, each, each.value) for call in calls for each in call.keywords if each.arg in names)


def _numpy_builtins(code: Code) -> Iterator[Edits]:
    for node in code.all(ast.Attribute):
        if node.attr in _BUILTINS and code.qualified(node.value) == "numpy":
            yield updates.replace(code, node, node.attr)


def _numpy_names(code: Code) -> Iterator[Edits]:
    for node in code.all(ast.Attribute):
        if node.attr in _OF_NUMPY and code.qualified(node.value) == "numpy":
            yield updates.rename_attribute(code, node, _OF_NUMPY[node.attr])


def _method(old: str, new: str) -> Callable[[Code], Iterator[Edits]]:
    return lambda code: (
        updates.rename_attribute(code, node, new)
        for node in code.all(ast.Attribute)
        if node.attr == old and not code.qualified(node.value)
    )


def _appended_rows(code: Code) -> Iterator[Edits]:
    """A list's `append` has no result to keep."""
    for call in code.all(ast.Call):
        is_kept = not isinstance(code.parent(call), ast.Expr | ast.Lambda | ast.ListComp)
        match call.func:
            case ast.Attribute(value=frame, attr="append") if call.args and is_kept and not code.qualified(frame):
                given = ", ".join(map(code.text, (frame, *call.args, *call.keywords)))
                yield updates.defined(code, call, "frame_with_rows") or updates.replace(
                    code, call, f"frame_with_rows({given})"
                )


def _bad_lines(code: Code) -> Iterator[Edits]:
    for each in _keywords(code, "read_csv", "error_bad_lines", "warn_bad_lines"):
        if each.name == "warn_bad_lines" or each.literal is True:
            yield each.removed()
        elif each.literal is False:
            yield each.renamed("on_bad_lines") + each.set_to(each.spell("warn"))


def _whole_lines(code: Code) -> Iterator[Edits]:
    separators = (each for name in ("read_csv", "read_table") for each in _keywords(code, name, "sep", "delimiter"))
    return (each.set_to(r'"\x1f"') for each in separators if each.literal == "\n")


def _filling(code: Code) -> Iterator[Edits]:
    for each in _keywords(code, "fillna", "method"):
        if name := {"ffill": "ffill", "pad": "ffill", "bfill": "bfill", "backfill": "bfill"}.get(str(each.literal)):
            yield updates.rename_attribute(code, code.parent(each.key).func, name) + each.removed()


def _quiet_schedulers(code: Code) -> Iterator[Edits]:
    for each in _keywords(code, "", "verbose"):
        if ".lr_scheduler." in code.qualified(code.parent(each.key).func):
            yield each.removed()


def _plot_styles(code: Code) -> Iterator[Edits]:
    for call in (each for each in code.all(ast.Call) if re.search(r"style\.(?:use|context)$", code.text(each.func))):
        for name in (each for each in ast.walk(call) if isinstance(each, ast.Constant)):
            new = re.sub(r"^seaborn(?!-v0_8)", "seaborn-v0_8", str(name.value))
            yield updates.replace(code, name, code.script(name).literal(new, name)) if new != str(name.value) else []


def _packaging(code: Code) -> Iterator[Edits]:
    for each in code.all(ast.ImportFrom):
        if ast.unparse(each) == "from pkg_resources import packaging":
            yield updates.replace(code, each, "import packaging.version")


class _Removal(NamedTuple):
    error: str
    edits: Callable[[Code], Iterator[Edits]]
    summary: str
    bound: str


_REMOVALS = (
    _Removal(r"'numpy' has no attribute", _numpy_builtins, "NumPy's alias is now the built-in type", "numpy<1.24"),
    _Removal(r"'numpy' has no attribute|removed in the NumPy 2", _numpy_names, "NumPy's name has changed", "numpy<2"),
    _Removal(r"no attribute 'applymap'", _method("applymap", "map"), "applymap is now map", "pandas<3"),
    _Removal(r"(?:DataFrame|Series)' .* 'iteritems'", _method("iteritems", "items"), "iteritems is now items", "pandas<2"),
    _Removal(r"'DataFrame' object has no attribute 'append'", _appended_rows, "Rows are now appended with concat", "pandas<2"),
    _Removal(r"argument '(?:error|warn)_bad_lines'", _bad_lines, "error_bad_lines is now on_bad_lines", "pandas<2"),
    _Removal(r"Specified '?\\n'? as separator", _whole_lines, "Lines are read whole, by an unused separator", "pandas<1.4"),
    _Removal(r"fillna\(\) got .* 'method'", _filling, "fillna's method is now a method of its own", "pandas<3"),
    _Removal(r"argument 'verbose'", _quiet_schedulers, "A scheduler's verbose, which only printed, is dropped", "torch<2.7"),
    _Removal(r"'seaborn[\w-]*' is not a valid", _plot_styles, "The plot's style has a new name", "matplotlib<3.8"),
    _Removal(r"pkg_resources", _packaging, "packaging is now imported by itself", "setuptools<70"),
)  # fmt: skip


def removals(scene: Scene) -> Iterator[Update]:
    for each in (each for each in _REMOVALS if scene.says(each.error)):
        library, _, version = each.bound.partition("<")
        summary = f"{each.summary} ({library} {version})."
        yield from (Update(edits, summary, bound=each.bound) for edits in each.edits(scene.code) if edits)
