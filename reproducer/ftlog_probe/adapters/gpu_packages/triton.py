"""Where Triton is not installed, a kernel can be defined but not launched."""

from types import SimpleNamespace
from typing import Any, NoReturn

from ftlog_probe.core import journal


class _Kernel:
    def __init__(self, function: Any) -> None:
        self.fn, self.__name__ = function, function.__name__

    def __getitem__(self, grid: Any) -> NoReturn:
        journal.give_up(
            f"The job launches the Triton kernel {self.__name__}. Install triton here, and its interpreter will run it."
        )


def _jit(function: Any = None, **options: Any) -> Any:
    return _Kernel(function) if function else _Kernel


def _config(kwargs: Any, *args: Any, **options: Any) -> Any:
    return SimpleNamespace(kwargs=kwargs, **{"num_warps": 4, "num_stages": 3} | options)


MEMBERS: dict[str, Any] = {
    **dict.fromkeys(("autotune", "heuristics"), lambda *args, **kwargs: lambda kernel: kernel),
    "jit": _jit,
    "Config": _config,
    "constexpr": type("constexpr", (), {"__new__": lambda _, value: value}),
    "cdiv": lambda x, y: (x + y - 1) // y,
    "next_power_of_2": lambda n: 1 << (n - 1).bit_length(),
}
