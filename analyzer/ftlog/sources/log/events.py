"""The typed, frozen things that a log is parsed into."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from ftlog.base.sizes import Size
from ftlog.sources.log.owners import owner_of


class Line(NamedTuple):
    """A line with its wrapping undone. Lines that one process wrote share a `stream`."""

    source: str
    number: int
    text: str
    rank: int | None = None
    stream: str = ""
    # In an export, which may start with its newest record, the line's number as the job printed it.
    printed_as: int | None = None

    @property
    def order(self) -> int:
        """Of two lines of one log, the one printed later has the greater order."""
        return self.printed_as or self.number


@dataclass(frozen=True, slots=True)
class Frame:
    path: str
    lineno: int
    function: str
    line: Line
    code: Line | None = None

    @property
    def owner(self) -> str:
        """The library whose code this is, if any."""
        return owner_of(self.path)

    @property
    def is_users(self) -> bool:
        return bool(self.path) and not self.owner

    def __str__(self) -> str:
        """The form that a rule's `frame` phrases are matched against."""
        return f"{self.path} in {self.function}: {self.code.text.strip() if self.code else ''}"


@dataclass(frozen=True, slots=True)
class Traceback:
    """An exception with whatever the log shows of it. `exception` is empty when the tail is cut off.

    `announced` is the class that IPython's header names, for such a one. `group` is the line of the exception
    group that holds this one, whose frames then come first.
    """

    exception: str
    line: Line
    message: tuple[Line, ...] = ()
    frames: tuple[Frame, ...] = ()
    cause: "Traceback | None" = None
    background: bool = False
    announced: str = ""
    group: Line | None = None

    def chain(self) -> Iterator["Traceback"]:
        """This exception, then the ones that it was raised from."""
        link: Traceback | None = self
        while link:
            yield link
            link = link.cause

    @property
    def text(self) -> str:
        return " ".join(line.text.strip() for line in (self.line, *self.message))

    @property
    def reached_top(self) -> bool:
        """A handler's printout starts at its `try`; an uncaught exception starts at the program's top."""
        return any(
            frame.function.startswith(("<module>", "<cell line", "_run_module_as_main", "_bootstrap"))
            for link in self.chain()
            for frame in link.frames[:1]
        )

    @property
    def is_uncaught(self) -> bool:
        """No `try` of the program's own lies outside these frames."""
        return any(frame.function in ("_run_module_as_main", "_bootstrap") for frame in self.frames[:1])


@dataclass(frozen=True, slots=True)
class KernelAssert:
    file: str
    kernel: str
    condition: str
    line: Line


@dataclass(frozen=True, slots=True)
class OutOfMemory:
    """The figures in an allocator's refusal. None is a figure that the message lacks."""

    line: Line
    requested: Size | None
    capacity: Size | None = None
    free: Size | None = None
    allocated: Size | None = None
    reserved_unallocated: Size | None = None
    own_process: Size | None = None
    processes: tuple[Size, ...] = ()
    impossible_figure: str = ""


@dataclass(frozen=True, slots=True)
class Progress:
    """One update of a progress bar."""

    label: str
    done: int
    total: int
    line: Line


class Metrics(NamedTuple):
    """A logged training step. `margin` is that between DPO's rewards, and `step` counts from the run's start."""

    loss: float
    grad_norm: float | None
    line: Line
    margin: float | None = None
    step: int | None = None
