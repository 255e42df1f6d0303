"""Who sees the GPU, and what they see of it."""

import os
import sys
from types import FrameType
from typing import Any

from ftlog_probe.core import config
from ftlog_probe.core.frames import is_library, is_users

# Installed, but they ask for a GPU as a script does.
_FRAMEWORKS = (
    *("llamafactory", "axolotl", "alignment", "open_r1", "litgpt", "torchtune", "swift", "xtuner", "autotrain"),
    *("trl.scripts", "trl.cli", "torch.distributed.run"),
)
_seeing: dict[str, bool] = {}
_guessed: dict[int, Any] = {}


class Current:
    index = int(os.environ.get("LOCAL_RANK") or 0)
    has_sent = False  # so a dataset or a collator may hold tensors that are on the GPU
    is_default = False  # after torch.set_default_device("cuda")


def sees_gpu(frame: FrameType) -> bool:
    path = frame.f_code.co_filename
    if path not in _seeing:
        module = getattr(frame.f_globals.get("__spec__"), "name", "")
        _seeing[path] = (
            f"{module}.".startswith(tuple(f"{name}." for name in _FRAMEWORKS))
            or (path == "<string>" and frame.f_globals.get("__name__") == "__main__")
            or (
                is_users(path)
                and not (is_library(module) and hasattr(sys.modules[module.split(".")[0]], "__version__"))
            )
        )
    return _seeing[path]


def show(module: Any, values: dict[str, Any]) -> None:
    """Gives `module` other attributes for those who see the GPU. A name that this release lacks stays absent."""

    def attribute(name: str) -> property:
        def get(self: Any) -> Any:
            if sees_gpu(sys._getframe(1)):
                Current.has_sent |= name.endswith("Tensor")
                return values[name]
            return vars(self)[name]

        return property(get, lambda self, value: vars(self).update({name: value}))

    attributes = {name: attribute(name) for name in values if name in vars(module)}
    module.__class__ = type("module", (type(module),), attributes)


def show_device(owner: Any) -> None:
    """Makes a property that gives the stand-in give the GPU to those who see it."""
    held = owner.device

    def get(self: Any) -> Any:
        device = held.__get__(self)
        return on_gpu(device) if sees_gpu(sys._getframe(1)) else device

    owner.device = property(get, held.fset)


def stand_in() -> str:
    """Where what is sent to the GPU really goes."""
    return "meta" if config.get().size == "full" else "cpu"


def on_gpu(device: Any) -> Any:
    if getattr(device, "type", None) != stand_in():
        return device
    return _guessed.setdefault(index := max(Current.index, 0), type(device)("cuda", index))


def is_guessed(device: Any) -> bool:
    """Whether it was read off a tensor or a model, which in the real run may well be on the host."""
    return any(device is each for each in _guessed.values())


def placed(value: Any) -> Any:
    """For tensors. Generators and scalers stay on the CPU at any size."""
    return on_cpu(value, stand_in())


def on_cpu(value: Any, name: str = "cpu") -> Any:
    """The CPU for any spelling of a CUDA device. Anything else stays as it is."""
    kind = type(value)
    if kind is int or (kind is str and value.startswith("cuda")):
        return name
    return kind(name) if kind.__name__ == "device" and value.type == "cuda" else value


def gpu_count() -> int:
    """Under a launcher there is one GPU a rank."""
    return int(os.environ.get("LOCAL_WORLD_SIZE") or config.get().gpu_count)
