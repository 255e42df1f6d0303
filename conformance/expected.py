"""A program is a function, with what ftlog believes that it does on a GPU."""

from collections.abc import Callable
from typing import NamedTuple

Function = Callable[[], object]


class Program(NamedTuple):
    """`expected` is how its outcome begins: the value that it returns, or its exception."""

    run: Function
    expected: str


PROGRAMS: dict[str, Program] = {}
MIXED = "RuntimeError: Expected all tensors to be on the same device"
NOT_NUMPY = "TypeError: can't convert cuda:0 device type tensor to numpy"


def expect(outcome: str) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        PROGRAMS[function.__name__.replace("_", " ")] = Program(function, outcome)
        return function

    return register
