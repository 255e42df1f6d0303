"""Serves a package of the probe's in place of one that needs a server, a browser or a GPU."""

import ast
import linecache
import sys
from collections.abc import Callable
from dataclasses import dataclass
from importlib.machinery import ModuleSpec, PathFinder
from types import FrameType, ModuleType
from typing import Any

from ftlog_probe.core.frames import is_users, parsed

_IMPORTING = ("<frozen importlib", "<ftlog_probe")
_CATCH_AN_IMPORT = ("ImportError", "ModuleNotFoundError", "Exception")


@dataclass(frozen=True)
class _Served:
    make: Callable[[str], ModuleType]
    hides_installed: bool
    serves_a_try: bool


_served: dict[str, _Served] = {}
importers: set[str] = set()  # modules of libraries whose imports count as the job's own


def serve(
    package: str, make: Callable[[str], ModuleType], hides_installed: bool = True, serves_a_try: bool = False
) -> None:
    """`make` gets the name of the package, or of a module in it.

    Where the package is not installed, only the job gets it. A library that asks gets the truth, and so does a `try`
    that can do without it, unless it `serves_a_try`.
    """
    _served[package] = _Served(make, hides_installed, serves_a_try)
    parent = package.rpartition(".")[0]
    if parent and parent not in _served:
        serve(parent, ModuleType, hides_installed=False)


def is_served(module_name: str) -> bool:
    return getattr(getattr(sys.modules.get(module_name), "__spec__", None), "origin", None) == __file__


def with_members(member: Callable[[str, str], Any]) -> Callable[[str], ModuleType]:
    """A `make` for `serve`. `member` gets a module's name and an attribute's, and is asked once for each."""

    def make(module_name: str) -> ModuleType:
        def attribute(name: str) -> Any:
            if name.startswith("__") and name != "__version__":
                raise AttributeError(name)
            return vars(module).setdefault(name, member(module_name, name))

        module = ModuleType(module_name)
        vars(module)["__getattr__"] = attribute
        return module

    return make


class _Finder:
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in _served:
            package = _package_of(name)
            is_due = bool(package) and is_served(package) and _served[package].make is not ModuleType
        elif (found := PathFinder.find_spec(name, path)) and (found.origin or _served[name].make is ModuleType):
            # A module of the user's may have the same name.
            is_due = _served[name].hides_installed and not is_users(str(found.origin))
        else:  # wandb/ and mlflow/ are often mere folders of logs
            is_due = _needs_it(sys._getframe(1), name)
        loader: Any = self
        return ModuleSpec(name, loader, origin=__file__, is_package=True) if is_due else None

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return _served[_package_of(spec.name)].make(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        pass


def _package_of(name: str) -> str:
    while name and name not in _served:
        name = name.rpartition(".")[0]
    return name


def _needs_it(frame: FrameType | None, name: str) -> bool:
    while frame and frame.f_code.co_filename.startswith(_IMPORTING):
        frame = frame.f_back
    if not frame:
        return False
    path, line = frame.f_code.co_filename, frame.f_lineno
    inner = [each.rpartition(".")[2] for each in _served if each.startswith(f"{name}.")]
    if inner and not any(each in linecache.getline(path, line) for each in inner):
        return False  # it asks for another part of a namespace such as google
    is_the_jobs = is_users(path) and (_served[name].serves_a_try or not is_optional(path, line))
    return is_the_jobs or frame.f_globals.get("__name__") in importers


def is_optional(path: str, line: int) -> bool:
    """Whether the import stands in a `try` whose handler goes on without it."""
    tries = (node for node in ast.walk(parsed(path)) if isinstance(node, ast.Try))
    return any(
        _goes_on(handler)
        for node in tries
        if node.lineno <= line <= (node.body[-1].end_lineno or 0)
        for handler in node.handlers
    )


def _goes_on(handler: ast.ExceptHandler) -> bool:
    catches = not handler.type or any(name in ast.unparse(handler.type) for name in _CATCH_AN_IMPORT)
    calls = (ast.unparse(node) for node in ast.walk(handler) if isinstance(node, ast.Call))
    insists = any(
        "exit(" in call or ("install" in call and not call.startswith(("print", "log", "warn"))) for call in calls
    )
    return catches and not insists and not any(isinstance(node, ast.Raise) for node in ast.walk(handler))


def install() -> None:
    sys.meta_path.insert(0, _Finder())
