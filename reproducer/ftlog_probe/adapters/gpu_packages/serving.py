"""Who gets a stand-in. Whoever does not is told that the package is absent, and so takes a path that runs on a CPU.

who imports                    and needs it    and can do without, or only asks
the user's code                always          if it is installed
a framework such as axolotl    always          never
another library                if installed    never
"""

import builtins
import importlib.util
import linecache
import sys
from functools import cache
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from types import FrameType, ModuleType
from typing import Any, NamedTuple

from ftlog_probe.adapters.gpu_packages.members import NoStandIn, need
from ftlog_probe.core import stand_ins
from ftlog_probe.core.calls import hide_frame, replace, unseen
from ftlog_probe.core.frames import is_users
from ftlog_probe.device.view import sees_gpu


class _Package(NamedTuple):
    project: str  # as pip knows it
    release: str  # what it claims where none is installed
    members: str


PACKAGES = {
    "flash_attn": _Package("flash-attn", "2.8.3", "flash_attn:MEMBERS"),
    "flash_attn_interface": _Package("flash-attn-3", "3.0.0", "flash_attn:OF_VERSION_3"),
    "xformers": _Package("xformers", "0.0.33", "xformers:MEMBERS"),
    "liger_kernel": _Package("liger-kernel", "0.8.1", "liger:MEMBERS"),
    "vllm": _Package("vllm", "0.17.0", "vllm:MEMBERS"),
    "triton": _Package("triton", "3.4.0", "triton:MEMBERS"),
}
_served: set[str] = set()


def _origin(package: str) -> str | None:
    return getattr(PathFinder.find_spec(package), "origin", None)


def is_there(package: str) -> bool:
    """On the machine that trains, as far as can be told here."""
    return package in _served or bool(_origin(package))


def has_stand_in(package: str) -> bool:
    """An installed Triton has its interpreter, and a module of the user's may have any name."""
    if package not in PACKAGES or package in _served:
        return package in _served
    origin = _origin(package)
    return not origin or not (package == "triton" or is_users(origin))


def _caller(frame: FrameType) -> FrameType:
    """The nearest that is not part of the machinery of imports."""
    while frame.f_back and (
        "importlib" in frame.f_code.co_filename or str(frame.f_globals.get("__name__")).startswith("ftlog_probe.")
    ):
        frame = frame.f_back
    return frame


def _is_optional(frame: FrameType) -> bool:
    """A module that needs the package may itself be imported in a `try`."""
    while not stand_ins.is_optional(frame.f_code.co_filename, frame.f_lineno):
        if frame.f_code.co_name != "<module>" or not frame.f_back:
            return False
        frame = _caller(frame.f_back)
        if "import " not in linecache.getline(frame.f_code.co_filename, frame.f_lineno):
            return False
    return True


def _gets(package: str, frame: FrameType, only_asks: bool = False) -> bool:
    if is_users(frame.f_code.co_filename) and is_there(package):
        return True
    return not only_asks and (sees_gpu(frame) or bool(_origin(package))) and not _is_optional(frame)


def _absent(package: str) -> ModuleNotFoundError:
    return ModuleNotFoundError(f"No module named {package!r}", name=package)


def member(owner: str, name: str) -> Any:
    """By its name alone, since releases move a member from one module to another."""
    package = PACKAGES[owner.partition(".")[0]]
    if name == "__version__":
        from importlib import metadata

        return next((each.version for each in metadata.distributions(name=package.project)), package.release)
    module, _, table = package.members.partition(":")
    members = getattr(import_module(f"{__package__}.{module}"), table)
    try:
        return members[name]
    except KeyError:
        return NoStandIn(f"{owner}.{name}", member)


class _Finder:
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        package = name.partition(".")[0]
        if not has_stand_in(package):
            return None
        if name == package and not _gets(package, _caller(sys._getframe())):
            if _origin(package):
                raise _absent(package)
            return None
        loader: Any = self
        return ModuleSpec(name, loader, origin=__file__, is_package=True)

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return stand_ins.with_members(member)(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        if module.__name__ in PACKAGES:
            _served.add(module.__name__)
            need(PACKAGES[module.__name__].project)
            _guard_later_imports()


@cache
def _guard_later_imports() -> None:
    """No finder is asked for what is in `sys.modules`."""
    original = builtins.__import__

    @unseen
    def guarded(name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> Any:
        try:
            package = name.partition(".")[0]
            if not level and package in _served and not _gets(package, _caller(sys._getframe())):
                raise _absent(package)
            return original(name, globals, locals, fromlist, level)
        except BaseException as error:
            hide_frame(error)
            raise

    replace(builtins, __import__=guarded)


def install() -> None:
    sys.meta_path.insert(0, _Finder())

    original = importlib.util.find_spec

    @unseen  # other finders look for who asks
    def find_spec(name: str, package: str | None = None) -> Any:
        try:
            root = name.partition(".")[0]
            if has_stand_in(root) and not _gets(root, _caller(sys._getframe()), only_asks=True):
                return None
            return original(name, package)
        except BaseException as error:
            hide_frame(error)
            raise

    replace(importlib.util, find_spec=find_spec)
