"""No tracker starts a run, and none has to be installed: the machine that trains may have it where this one has not."""

import sys
from importlib.machinery import ModuleSpec, PathFinder
from types import FrameType, ModuleType
from typing import Any

from ftlog_probe.adapters.trackers import dummy
from ftlog_probe.core.frames import is_users

_PACKAGES = (
    *("wandb", "weave", "mlflow", "comet_ml", "neptune", "neptune_scale", "clearml", "swanlab", "trackio"),
    *("aim", "dagshub", "dvclive", "codecarbon", "litlogger"),
)
logger_modules: set[str] = set()  # from the adapters


class _Finder:
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        package = name.partition(".")[0]
        if package not in _PACKAGES:
            return None
        if name != package:
            replace = isinstance(sys.modules.get(package), dummy.Package)
        elif (found := PathFinder.find_spec(name)) and found.origin:
            replace = not is_users(found.origin)  # a module of the user's may have the same name
        else:  # a library that only asks gets the truth; wandb/ and mlflow/ are often mere folders of logs
            replace = _needs_it(sys._getframe(1))
        loader: Any = self
        return ModuleSpec(name, loader, origin=__file__, is_package=True) if replace else None

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return dummy.Package(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        pass


def _needs_it(frame: FrameType | None) -> bool:
    """Whether the import stands in the user's code, or in a logger that they chose."""
    while frame and frame.f_code.co_filename.startswith("<frozen importlib"):
        frame = frame.f_back
    return bool(frame and (is_users(frame.f_code.co_filename) or frame.f_globals.get("__name__") in logger_modules))


def install() -> None:
    sys.meta_path.insert(0, _Finder())
