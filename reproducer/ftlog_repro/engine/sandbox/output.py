"""Drains the job's output, and keeps its start and its end."""

import threading
from typing import IO

_HEAD, _TAIL = 1 << 20, 7 << 20


class Output(threading.Thread):
    def __init__(self, pipe: IO[bytes]) -> None:
        super().__init__(daemon=True)
        self._pipe, self._kept, self._cut = pipe, bytearray(), False
        self.start()

    def run(self) -> None:
        with self._pipe:
            while chunk := self._pipe.read(1 << 16):
                self._kept += chunk
                if len(self._kept) > _HEAD + 2 * _TAIL:
                    self._trim()

    def _trim(self) -> None:
        self._cut |= len(self._kept) > _HEAD + _TAIL
        del self._kept[_HEAD:-_TAIL]

    def text(self) -> bytes:
        self.join(5)
        self._trim()
        gap = b"\n[ftlog left out the middle of the output]\n" if self._cut else b""
        return bytes(self._kept[:_HEAD] + gap + self._kept[_HEAD:])
