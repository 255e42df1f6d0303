"""Starts a script as the kernel would, where the kernel cannot: it would look for the interpreter among the real files."""

import os
import struct
from contextlib import suppress

from ftlog_repro.engine.sandbox.tracing.calls import Call

_LONGEST_FIRST_LINE = 256


def interpreter_of(path: str) -> list[bytes]:
    """The program on a #! line, and its one argument if it has any. Empty for what is no script that may be run."""
    with suppress(OSError):
        if os.path.isfile(path) and os.access(path, os.X_OK):
            with open(path, "rb") as file:
                line = file.readline(_LONGEST_FIRST_LINE).rstrip(b" \t\n")
            return line[2:].split(None, 1) if line.startswith(b"#!") and b"\r" not in line else []
    return []


def start_with(call: Call, program: str, interpreter: list[bytes]) -> None:
    """Turns the execve of a script into one of `program`, which is where the interpreter really is."""
    arguments = [*(call.push(word + b"\0") for word in interpreter), call.arguments[0]]
    address = call.arguments[1]
    while arguments[-1]:
        address += 8
        arguments += struct.unpack("q", call.read(address, 8))
    call.replace(0, os.fsencode(program) + b"\0")
    call.replace(1, struct.pack(f"{len(arguments)}q", *arguments))
