"""The Linux calls that Python 3.10 does not offer."""

import ctypes
import os
from contextlib import suppress
from functools import cache
from typing import Any

import system_calls

PARENT_DEATH_SIGNAL, NO_NEW_PRIVILEGES, _DROP_CAPABILITY, _CHILD_SUBREAPER, _IS_CHILD_SUBREAPER = 1, 38, 24, 36, 37
_FILE_AND_USER_CAPABILITIES = 9  # CAP_CHOWN to CAP_SETPCAP
_LIBC = ctypes.CDLL(None, use_errno=True)


def call(name: str, *arguments: Any) -> int:
    result = int(getattr(_LIBC, name)(*(ctypes.c_long(a) if isinstance(a, int) else a for a in arguments)))
    if result < 0:
        raise OSError(ctypes.get_errno(), f"{name}: {os.strerror(ctypes.get_errno())}")
    return result


@cache
def number_of(name: str) -> int | None:
    """None for a system call that this processor lacks."""
    with suppress(system_calls.NotSupportedSystemCall):
        return int(system_calls.syscalls().get(name, {"ppc64le": "powerpc64"}.get(os.uname().machine, "")))
    return None


def prctl(option: int, value: int) -> None:
    call("prctl", option, value, 0, 0, 0)


def adopt_orphans() -> None:
    if can_adopt_orphans():
        prctl(_CHILD_SUBREAPER, 1)


@cache
def can_adopt_orphans() -> bool:
    """Older releases of gVisor cannot."""
    with suppress(OSError):
        return not call("prctl", _IS_CHILD_SUBREAPER, ctypes.byref(ctypes.c_int()), 0, 0, 0)
    return False


def drop_capabilities() -> None:
    """Root's programs can still read any file, but cannot mount, set the clock, load modules or send raw packets."""
    for capability in range(_FILE_AND_USER_CAPABILITIES, 64):
        with suppress(OSError):  # there is no such capability, or this user has none
            prctl(_DROP_CAPABILITY, capability)
