"""A system call at which ptrace has stopped a process: its arguments, the memory they point to, and its result."""

import ctypes
import errno
import os
import platform
import struct
from typing import NamedTuple

from ftlog_repro.engine.sandbox import linux

_GET_REGISTERS, _SET_REGISTERS, _GENERAL, _ARM_CALL_NUMBER = 0x4204, 0x4205, 1, 0x404
_WRITE_WORD, _RED_ZONE, _LONGEST_PATH, _ARM_HAS_ENDED = 5, 128, 4096, 7


class _Layout(NamedTuple):
    """Indexes into the kernel's user_regs_struct."""

    size: int
    number: int
    arguments: tuple[int, ...]
    result: int
    stack: int


LAYOUTS = {
    "x86_64": _Layout(27, 15, (14, 13, 12, 7, 9, 8), 10, 19),
    "aarch64": _Layout(34, 8, (0, 1, 2, 3, 4, 5), 0, 31),
}
_MACHINE = platform.machine()


class Call:
    def __init__(self, pid: int) -> None:
        self.pid, self._layout = pid, LAYOUTS[_MACHINE]
        self._registers = (ctypes.c_int64 * self._layout.size)()
        self._transfer(_GET_REGISTERS, _GENERAL, self._registers)
        self.number: int = self._registers[self._layout.number]
        self.arguments: list[int] = [self._registers[index] for index in self._layout.arguments]
        self.is_changed = self.has_begun = False
        self._free: int = self._registers[self._layout.stack] - _RED_ZONE

    def integer(self, index: int) -> int:
        """For an argument of 32 bits, whose register's upper half may hold anything."""
        return ctypes.c_int(self.arguments[index]).value

    def read(self, address: int, size: int) -> bytes:
        memory = os.open(f"/proc/{self.pid}/mem", os.O_RDONLY)
        try:
            return os.pread(memory, size, address)
        finally:
            os.close(memory)

    def write(self, address: int, data: bytes) -> None:
        """Word by word, since Landlock keeps the tracer too from writing to /proc."""
        data += self.read(address + len(data), -len(data) % 8) if len(data) % 8 else b""
        for index, (word,) in enumerate(struct.iter_unpack("q", data)):
            linux.call("ptrace", _WRITE_WORD, self.pid, address + 8 * index, word)

    def text(self, index: int) -> str:
        address = self.arguments[index]
        return os.fsdecode(self.read(address, _LONGEST_PATH).partition(b"\0")[0]) if address else ""

    def push(self, data: bytes) -> int:
        """Puts it below the process's stack, and returns its address."""
        data += bytes(-len(data) % 8)
        self._free = (self._free - len(data)) & ~15
        self.write(self._free, data)
        return self._free

    def replace(self, index: int, value: int | bytes) -> None:
        """Call `restore` once the kernel has done the call."""
        self._registers[self._layout.arguments[index]] = self.push(value) if isinstance(value, bytes) else value
        self._transfer(_SET_REGISTERS, _GENERAL, self._registers)
        self.is_changed = True

    def is_at_its_beginning(self) -> bool:
        self._transfer(_GET_REGISTERS, _GENERAL, self._registers)
        if _MACHINE == "aarch64":
            return not self._registers[_ARM_HAS_ENDED]
        return bool(self._registers[self._layout.result] == -errno.ENOSYS)

    def restore(self) -> None:
        """A program counts on a system call to leave its arguments' registers as they were."""
        self._transfer(_GET_REGISTERS, _GENERAL, self._registers)
        for index, value in zip(self._layout.arguments, self.arguments, strict=True):
            if index != self._layout.result:
                self._registers[index] = value
        self._transfer(_SET_REGISTERS, _GENERAL, self._registers)

    def skip(self, result: int) -> None:
        """The kernel does nothing, and the process gets this result: a negative one is an errno."""
        if self.is_changed:
            self.restore()
        if _MACHINE == "aarch64":
            self._transfer(_SET_REGISTERS, _ARM_CALL_NUMBER, (ctypes.c_int * 1)(-1))
        else:
            self._registers[self._layout.number] = -1
        self._registers[self._layout.result] = result
        self._transfer(_SET_REGISTERS, _GENERAL, self._registers)

    def _transfer(
        self, request: int, kind: int, values: "ctypes.Array[ctypes.c_int64] | ctypes.Array[ctypes.c_int]"
    ) -> None:
        span = ctypes.create_string_buffer(struct.pack("PN", ctypes.addressof(values), ctypes.sizeof(values)))
        linux.call("ptrace", request, self.pid, kind, span)
