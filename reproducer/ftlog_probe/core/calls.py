"""The ways to get between a caller and a library. Each fails where the name is gone.

A crash whose deepest frame lies in this file is the job's own, and one that ends anywhere else in the probe is ftlog's.
"""

import functools
import inspect
import signal
import traceback
from collections.abc import Callable, Generator
from contextlib import suppress
from typing import Any, NoReturn, TypeVar

from ftlog_probe.core import events, journal

Function = TypeVar("Function", bound=Callable[..., Any])
Watching = Generator[None, Any, None]
_failed: set[str] = set()


def pass_on(original: Any, /, *args: Any, **kwargs: Any) -> Any:
    return original(*args, **kwargs)


def arguments_of(original: Any, /, *args: Any, **kwargs: Any) -> Any:
    """For a call that is not made. One that does not fit is refused in Python's own words, which the rules read."""
    try:
        return inspect.signature(original).bind(*args, **kwargs).arguments
    except TypeError as error:
        raise TypeError(f"{original.__qualname__}() {error}") from None


def fail_as_on_a_gpu(message: str, kind: type[Exception] = RuntimeError) -> NoReturn:
    journal.emit(events.Refused(message))
    raise kind(message)


def check_as_on_a_gpu(check: Any, /, *args: Any) -> Any:
    """For a library's own validation of what cannot run here."""
    try:
        return check(*args)
    except (ValueError, OSError) as error:
        journal.emit(events.Refused(str(error)))
        raise


def answer(value: Any) -> Callable[..., Any]:
    return lambda *args, **kwargs: value


def replace(owner: Any, **values: Any) -> None:
    for name, value in values.items():
        if not hasattr(owner, name):
            raise AttributeError(f"{getattr(owner, '__name__', owner)} has no {name}")
        setattr(owner, name, value)


def wrap(owner: Any, name: str) -> Callable[[Function], Function]:
    """Replaces `owner.name` by `function(original, ...)`, and keeps the signature that libraries inspect."""

    def install(function: Function) -> Function:
        original, bind = _unbound(owner, name)
        passing = functools.update_wrapper(functools.partial(pass_on, original), original)

        @functools.wraps(original)
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            return function(passing, *args, **kwargs)

        setattr(owner, name, bind(wrapper))
        return function

    return install


def watch(owner: Any, name: str) -> Callable[[Function], Function]:
    """Observes a call, and can neither change nor break it. The watcher is a generator that gets the call's arguments.

    The call is made at its `yield`, which gives the result, or the exception that the call raised.
    """

    def install(watcher: Function) -> Function:
        original, bind = _unbound(owner, name)

        @functools.wraps(original)
        @unseen
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            steps = safely(watcher, *args, **kwargs)
            if steps:
                safely(steps.__next__)
            try:
                result = original(*args, **kwargs)
            except BaseException as error:
                if steps:
                    safely(steps.send, error)
                hide_frame(error)
                raise
            if steps:
                safely(steps.send, result)
            return result

        setattr(owner, name, bind(wrapper))
        return watcher

    return install


def _unbound(owner: Any, name: str) -> tuple[Any, Callable[[Any], Any]]:
    held = inspect.getattr_static(owner, name)
    if isinstance(held, classmethod | staticmethod):
        return held.__func__, type(held)
    return getattr(owner, name), lambda function: function


def safely(function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """None if it fails. Each function's first fault goes to the journal, so that the report can own up to it."""
    try:
        return function(*args, **kwargs)
    except StopIteration:  # a watcher has ended
        return None
    except Exception as error:
        if _is_from_a_signal(error):
            raise
        name = getattr(getattr(function, "__self__", function), "__name__", "")
        if name not in _failed:
            _failed.add(name)
            with suppress(Exception):
                journal.emit(events.Fault(f"{name}: {error!r}"[:200]))
        return None


def _is_from_a_signal(error: Exception) -> bool:
    """The job's own handlers run wherever it happens to be, and what they raise is meant for the job."""
    handlers = [_code_of(signal.getsignal(number)) for number in signal.valid_signals()]
    return any(frame.f_code in handlers for frame, _ in traceback.walk_tb(error.__traceback__))


def _code_of(handler: Any) -> Any:
    if isinstance(handler, functools.partial):
        return _code_of(handler.func)
    return getattr(handler, "__code__", None) or getattr(type(handler).__call__, "__code__", None)


def hide_frame(error: BaseException) -> None:
    """Followed by a bare `raise`, this leaves the caller's frame out of the traceback, from Python 3.11 on."""
    error.with_traceback(error.__traceback__ and error.__traceback__.tb_next)


def unseen(function: Function) -> Function:
    """Python passes over a frame with these words in its file's name when it looks for the line that a warning is about."""
    function.__code__ = function.__code__.replace(co_filename="<ftlog_probe, passed over like importlib._bootstrap>")
    return function
