"""What a stand-in lacks ends the rehearsal with no verdict, since the real package may well have it."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, NoReturn, cast

from ftlog_probe.core import events, journal
from ftlog_probe.core.calls import Function


@functools.cache
def need(project: str) -> None:
    journal.emit(events.Needed(project))


def lacks(what: str) -> NoReturn:
    journal.give_up(f"The job uses {what}, which needs a GPU and has no stand-in.")


def known(function: Function) -> Function:
    """Arguments that the stand-in does not take may be those of another release."""
    signature = inspect.signature(function)

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        try:
            signature.bind(*args, **kwargs)
        except TypeError as error:
            lacks(f"a form of {function.__qualname__.removesuffix('.__init__')} ({error})")
        return function(*args, **kwargs)

    return cast(Function, call)


def without(owner: str, **options: Any) -> None:
    """For options that are taken only while they are off."""
    for name, value in options.items():
        if value is not None and value is not False:
            lacks(f"{owner} with {name}")


class Partial:
    """For a class that has only the common attributes. The message is one of the known limits."""

    def __getattr__(self, name: str) -> Any:
        try:
            return super().__getattr__(name)  # type: ignore[misc]
        except AttributeError:
            raise AttributeError(f"{type(self).__name__}.{name} has no stand-in") from None


class NoStandIn:
    """It can be imported, named in an annotation, subclassed and gone through as a module is, but not called."""

    def __init__(self, path: str, member: Callable[[str, str], Any]) -> None:
        self._path, self._member = path, member
        self.__name__ = self.__qualname__ = path.rpartition(".")[2]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(f"{name} has no stand-in")
        return self._member(self._path, name)

    def __call__(self, *args: Any, **kwargs: Any) -> NoReturn:
        if self._path.startswith("triton."):
            journal.give_up(f"The job calls {self._path}. Install triton here, and rehearse again.")
        lacks(self._path)

    def __mro_entries__(self, bases: Any) -> tuple[type]:
        return (type(self.__name__, (), {"__new__": self}),)

    def __instancecheck__(self, instance: object) -> bool:
        return False

    def __or__(self, other: Any) -> Any:
        return Any

    __ror__ = __or__
