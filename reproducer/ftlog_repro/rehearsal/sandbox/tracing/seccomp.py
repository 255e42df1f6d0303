"""Has the kernel stop the job at the system calls that matter, and at no others."""

import ctypes
import struct
from collections.abc import Mapping

from ftlog_repro.rehearsal.sandbox import linux

FAIL, TRACE, _ALLOW = 0x50000, 0x7FF00000, 0x7FFF0000  # FAIL takes an errno; with none, the call seems to succeed
_LOAD, _IF_EQUAL, _IF_ANY_BIT, _RETURN, _FIRST_ARGUMENT = 0x20, 0x15, 0x45, 0x06, 16
_SET_FILTER, _AT_EMPTY_PATH = 1, 0x1000
# Frequent calls that mostly name nothing: an argument, its bits, and whether the call counts when one of them is set.
_ONLY_IF = {
    "newfstatat": (3, _AT_EMPTY_PATH, False),
    "statx": (2, _AT_EMPTY_PATH, False),
    "sendto": (5, 0xFFFF, True),
}


def install(actions: Mapping[str, int]) -> None:
    steps = [(_LOAD, 0, 0, 0)]
    for name, action in actions.items():
        then = [(_RETURN, 0, 0, action)]
        if name in _ONLY_IF:
            index, bits, if_set = _ONLY_IF[name]
            test = [(_LOAD, 0, 0, _FIRST_ARGUMENT + 8 * index), (_IF_ANY_BIT, not if_set, if_set, bits)]
            then = [*test, *then, (_RETURN, 0, 0, _ALLOW)]
        if (number := linux.number_of(name)) is not None:
            steps += [(_IF_EQUAL, 0, len(then), number), *then]
    steps.append((_RETURN, 0, 0, _ALLOW))
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    linux.prctl(linux.NO_NEW_PRIVILEGES, 1)
    linux.call("syscall", linux.number_of("seccomp"), _SET_FILTER, 0, program)
