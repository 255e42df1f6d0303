"""Has the kernel answer some system calls itself, and stop the job at others for the tracer."""

import ctypes
import struct
from collections.abc import Iterable
from typing import NamedTuple

from ftlog_repro.engine.sandbox import linux

FAIL, TRACE, _ALLOW = 0x50000, 0x7FF00000, 0x7FFF0000  # FAIL takes an errno; with none, the call seems to succeed
EQUALS, HAS_BITS, _LOAD, _RETURN = 0x15, 0x45, 0x20, 0x06
_SET_FILTER, _FIRST_ARGUMENT = 1, 16


class Condition(NamedTuple):
    argument: int
    test: int
    value: int
    holds: bool = True


class Rule(NamedTuple):
    call: str
    action: int
    conditions: tuple[Condition, ...] = ()


def rules(calls: str, action: int) -> list[Rule]:
    return [Rule(call, action) for call in calls.split()]


def install(wanted: Iterable[Rule]) -> None:
    steps = []
    for rule in wanted:
        if (number := linux.number_of(rule.call)) is None:
            continue
        tests = [(0, EQUALS, number, True)]
        tests += [(_FIRST_ARGUMENT + 8 * each.argument, each.test, each.value, each.holds) for each in rule.conditions]
        for index, (offset, test, value, holds) in enumerate(tests):
            to_next_rule = 2 * (len(tests) - index) - 1
            steps += [
                (_LOAD, 0, 0, offset),
                (test, 0, to_next_rule, value) if holds else (test, to_next_rule, 0, value),
            ]
        steps.append((_RETURN, 0, 0, rule.action))
    steps.append((_RETURN, 0, 0, _ALLOW))
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    program = struct.pack("HP", len(steps), ctypes.addressof(code))
    linux.prctl(linux.NO_NEW_PRIVILEGES, 1)
    linux.call("syscall", linux.number_of("seccomp"), _SET_FILTER, 0, program)
