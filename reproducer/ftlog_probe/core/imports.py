"""Acts around the import of a module, so that a process pays only for the libraries that it uses."""

import importlib.util
import sys
from collections.abc import Callable
from importlib.machinery import PathFinder
from typing import Any

from ftlog_probe.core import config
from ftlog_probe.core.calls import hide_frame

_before: dict[str, Callable[[], object]] = {}
_after: dict[str, list[Callable[[Any], object]]] = {}


def before(module_name: str, action: Callable[[], object]) -> None:
    if module_name in sys.modules:  # too late to come first, as after a .pth file
        action()
    else:
        _before[module_name] = action


def after(module_name: str, action: Callable[[Any], object]) -> None:
    """The action gets the module."""
    if module_name in sys.modules:
        action(sys.modules[module_name])
    else:
        _after.setdefault(module_name, []).append(action)


def exists(module_name: str) -> bool:
    """Whether a package that is imported has this module. Nothing more is imported to find out."""
    package, *parts = module_name.split(".")
    folders = getattr(sys.modules[package], "__path__", None)
    for part in parts:
        if not (spec := PathFinder.find_spec(part, folders or [])):
            return False
        folders = spec.submodule_search_locations
    return True


class _Loader:
    def __init__(self, loader: Any) -> None:
        self._loader = loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def get_code(self, name: str) -> Any:
        """For `python -m`, which would run a library's module without importing it, and so pass its patches by."""
        if config.IS_REAL or "." not in name:  # a project's own script may have a library's name
            return self._loader.get_code(name)
        return compile(f"__import__('importlib').import_module({name!r}).main()", "<ftlog_probe, main>", "exec")

    def exec_module(self, module: Any) -> None:
        name = module.__spec__.name
        module.__loader__ = module.__spec__.loader = self._loader
        if action := _before.pop(name, None):
            del sys.modules[name]  # or what the action asks for `after` would be done at once
            try:
                action()
            finally:
                sys.modules[name] = module
        try:
            self._loader.exec_module(module)
        except BaseException as error:
            hide_frame(error)
            raise
        for later in _after.pop(name, ()):
            later(sys.modules[name])


class _Finder:
    """Libraries also call find_spec just to ask, so an action is used up only by a real import."""

    def __init__(self) -> None:
        self._asking: set[str] = set()

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if (name not in _before and name not in _after) or name in self._asking:
            return None
        self._asking.add(name)
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self._asking.discard(name)
        if spec and spec.loader:
            spec.loader = _Loader(spec.loader)
        return spec


sys.meta_path.insert(0, _Finder())
