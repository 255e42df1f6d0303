"""Who sees the GPU, and what they see of it."""

import sys
from types import FrameType
from typing import Any, Literal

from ftlog_probe.core import config
from ftlog_probe.core.frames import is_library, is_users

# Installed, but they ask for a GPU as a script does.
_FRAMEWORKS = (
    *("llamafactory", "axolotl", "alignment", "open_r1", "litgpt", "torchtune", "swift", "xtuner", "autotrain"),
    *("trl.scripts", "trl.cli", "torch.distributed.run"),
)
# These have no path for a CPU that says anything about the job. An adapter replaces their kernels.
_GPU_ONLY = ("unsloth", "unsloth_zoo")
gpu_folders: list[str] = []  # where they write code of their own
Viewer = Literal["job", "torch", "library"]
_viewers: dict[str, Viewer] = {}
# Packages that were told of no GPU, and that no adapter puts right. They may leave on the host what they would move.
misled = {"bitsandbytes", "deepspeed"}


def viewer(frame: FrameType) -> Viewer:
    path = frame.f_code.co_filename
    if path not in _viewers and path[0] != "<" and (package_of(frame) in _GPU_ONLY or path.startswith((*gpu_folders,))):
        _viewers[path] = "job"
    if path not in _viewers:
        module = getattr(frame.f_globals.get("__spec__"), "name", "")
        is_job = (
            f"{module}.".startswith(tuple(f"{name}." for name in _FRAMEWORKS))
            or (path == "<string>" and frame.f_globals.get("__name__") == "__main__")
            or (
                is_users(path)
                and not (is_library(module) and hasattr(sys.modules[module.split(".")[0]], "__version__"))
            )
        )
        if is_job and is_library(module):  # a namesake, or a library from a clone that has yet to set its version
            return "job"
        _viewers[path] = "job" if is_job else "torch" if package_of(frame) in ("torch", "deepspeed") else "library"
    return _viewers[path]


def sees_gpu(frame: FrameType) -> bool:
    return viewer(frame) == "job"


def package_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def note_misled(frame: FrameType) -> None:
    if not is_library(package := package_of(frame)) and package != "ftlog_probe":
        misled.add(package)


def show(module: Any, values: dict[str, Any]) -> None:
    """Gives `module` other attributes for those who see the GPU. A name that this release lacks stays absent."""

    def attribute(name: str) -> property:
        def get(self: Any) -> Any:
            if sees_gpu(caller := sys._getframe(1)):
                return values[name]
            note_misled(caller)
            return vars(self)[name]

        def put(self: Any, value: Any) -> None:
            (values if sees_gpu(sys._getframe(1)) else vars(self))[name] = value

        return property(get, put)

    attributes = {name: attribute(name) for name in values if name in vars(module)}
    module.__class__ = type("module", (type(module),), attributes)


def stand_in() -> str:
    """Where what is sent to the GPU really goes."""
    return "meta" if config.get().size == "full" else "cpu"


def on_cpu(value: Any, name: str = "cpu") -> Any:
    """The CPU for any spelling of a CUDA device. Anything else stays as it is."""
    kind = type(value)
    if kind is int or (kind is str and value.startswith("cuda")):
        return name
    return kind(name) if kind.__name__ == "device" and value.type == "cuda" else value
