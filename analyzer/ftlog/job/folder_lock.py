"""One job's lock on a recording's folder, against jobs on this machine and on others that share the disk."""

import os
import socket
import time
from contextlib import suppress
from pathlib import Path

_NAME = ".ftlog-lock"
_RENEW_SECONDS, _STALE_SECONDS = 10, 120


class FolderLock:
    """Raises BlockingIOError if another job holds the folder.

    A lock ends with its process, but may not reach other machines. So the file names its machine, and is kept fresh.
    """

    def __init__(self, folder: Path) -> None:
        self._path, self._renewed = folder / _NAME, time.monotonic()
        host = os.fsencode(socket.gethostname())
        try:
            self._file = os.open(self._path, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600)
            _lock(self._file, waits=True)
        except FileExistsError:
            self._file = _take_over(self._path, host)
        try:
            os.ftruncate(self._file, 0)
            os.write(self._file, host)
        except OSError:
            self.release()
            raise

    def renew(self) -> None:
        if time.monotonic() > self._renewed + _RENEW_SECONDS:
            self._renewed = time.monotonic()
            with suppress(OSError):
                os.utime(self._path)

    def release(self) -> None:
        with suppress(OSError):
            if os.name != "posix":  # Windows removes no open file
                os.close(self._file)
            self._path.unlink()


def _take_over(path: Path, host: bytes) -> int:
    """From a job that was killed."""
    try:
        file = os.open(path, os.O_RDWR | getattr(os, "O_NOFOLLOW", 0))
    except (FileNotFoundError, PermissionError):  # it was held a moment ago, or is another user's
        raise BlockingIOError from None
    try:
        has_ended = _lock(file, waits=False) and os.read(file, 256) == host
        status = os.fstat(file)
        if not status.st_nlink or not (has_ended or time.time() > status.st_mtime + _STALE_SECONDS):
            raise BlockingIOError
        os.lseek(file, 0, os.SEEK_SET)
    except OSError:
        os.close(file)
        raise
    return file


def _lock(file: int, waits: bool) -> bool:
    """False where there are no locks."""
    try:
        import fcntl

        fcntl.flock(file, fcntl.LOCK_EX | (0 if waits else fcntl.LOCK_NB))
    except BlockingIOError:
        raise
    except (ImportError, OSError):
        return False
    return True
