"""What the observers share about this process's run."""

import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from ftlog_probe.core import events, journal
from ftlog_probe.core.calls import wrap
from ftlog_probe.core.frames import users_line

STEPS = MOST_ACCUMULATION = 2  # from the second on, more of either shows nothing new


@dataclass
class Run:
    steps: int = 0
    backwards: int = 0
    batches_taken: int = 0
    has_generated: bool = False
    # Set while a trainer runs the loop, and ends it itself. It says whether that is training just now.
    is_training: Callable[[], bool] | None = None
    has_trainer: bool = False
    # A trainer that samples its own rows from the model needs its batches in their order, and its accumulation.
    keeps_order: bool = False
    # How many batches training must take to meet those that the sweep picked.
    batches_due: int = 0
    # How many of its training batches a trainer takes in the real run, if it stops before their end.
    batches_used: int | None = None
    seconds_swept: float = 0
    tokenizers: "list[weakref.ref[Any]]" = field(default_factory=list)
    models: "list[weakref.ref[Any]]" = field(default_factory=list)
    last_stage: tuple[str, bool] = ("", False)

    @property
    def model(self) -> Any:
        """The transformers model that was last built or trained, if there is one."""
        return _last_alive(self.models)

    @property
    def tokenizer(self) -> Any:
        return _last_alive(self.tokenizers)


run = Run()
_parts: dict[str, events.Values] = {}
used_parts: set[str] = set()


def _last_alive(references: "list[weakref.ref[Any]]") -> Any:
    return next((each for held in reversed(references) if (each := held()) is not None), None)


def emit_settings(part: str, values: events.Values, is_used: bool = False, place: events.Place | None = None) -> None:
    """Once one object of a kind has been used, another that is merely built no longer counts."""
    if (is_used or part not in used_parts) and _parts.get(part) != values:
        _parts[part] = values
        journal.emit(events.Settings(part, values, place or users_line()))
    if is_used:
        used_parts.add(part)


def plain(value: Any) -> Any:
    """An enum's value, and a set as a list."""
    return sorted(value) if isinstance(value, set) else getattr(value, "value", value)


def mark(name: events.Stage, has_passed: bool) -> None:
    if run.last_stage != (name, has_passed):
        run.last_stage = name, has_passed
        journal.emit(events.Staged(name, has_passed))


@contextmanager
def stage(name: events.Stage) -> Iterator[None]:
    """An exception leaves the stage running, which is how ftlog places a crash."""
    mark(name, has_passed=False)
    yield
    mark(name, has_passed=True)


def as_stage(owner: Any, method: str, name: events.Stage) -> None:
    @wrap(owner, method)
    def within(original: Any, /, *args: Any, **kwargs: Any) -> Any:
        with stage(name):
            return original(*args, **kwargs)
