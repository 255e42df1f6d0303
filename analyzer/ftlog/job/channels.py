"""What the job of `ftlog run` prints into: the same kind of thing as it would have alone.

A terminal becomes a pseudo-terminal and a pipe another pipe. A file stays the job's own, so that it can sync and
seek, and meets a full disk itself.
"""

import os
import signal
import stat
from contextlib import suppress

from ftlog.job.followed_file import FollowedFile

STDOUT, STDERR = 1, 2


class Channels:
    """`stdout` and `stderr` are the job's ends, or None where it inherits ours.

    `routes` gives each of our ends with the stream that it is copied to.
    """

    def __init__(self) -> None:
        self.routes: dict[int, int] = {}
        self.files: list[FollowedFile] = []
        self._terminals: dict[int, int] = {}
        self.stdout = self._open(STDOUT)
        # Streams that end in one place share a channel, since two would lose the order of their lines.
        is_shared = os.name == "posix" and os.path.sameopenfile(STDOUT, STDERR)
        self.stderr = self.stdout if is_shared else self._open(STDERR)
        if self._terminals:
            self._copy_sizes()
            for number in (signal.SIGWINCH, signal.SIGCONT):
                signal.signal(number, self._resize)

    def is_stdout_captured(self) -> bool:
        """Whether what the job prints there can reach ftlog."""
        return self.stdout is not None or any(each.stream == STDOUT and not each.is_full() for each in self.files)

    def close_job_ends(self) -> None:
        for end in {self.stdout, self.stderr}:
            if end is not None:
                os.close(end)

    def _open(self, target: int) -> int | None:
        status = os.fstat(target)
        if stat.S_ISREG(status.st_mode):
            with suppress(OSError):
                self.files.append(FollowedFile(target))
                return None
        elif os.name == "posix" and _is_plain_device(target, status):
            return None
        ours, theirs = self._open_terminal(target) or os.pipe()
        self.routes[ours] = target
        return theirs

    def _open_terminal(self, target: int) -> tuple[int, int] | None:
        if os.name != "posix" or not os.isatty(target):
            return None
        import termios

        try:
            ours, theirs = os.openpty()
        except OSError:  # the job must start even where none is to be had
            return None
        modes = termios.tcgetattr(target)
        modes[1] &= ~termios.OPOST  # the real terminal turns \n into \r\n
        termios.tcsetattr(theirs, termios.TCSANOW, modes)
        self._terminals[ours] = target
        return ours, theirs

    def _resize(self, *_: object) -> None:
        with suppress(OSError):
            if self._copy_sizes():  # the job may have asked for the size before it was copied
                os.killpg(os.getpgrp(), signal.SIGWINCH)

    def _copy_sizes(self) -> bool:
        """Whether one has changed."""
        from fcntl import ioctl
        from termios import TIOCGWINSZ, TIOCSWINSZ

        has_changed = False
        for ours, target in self._terminals.items():
            size = ioctl(target, TIOCGWINSZ, bytes(8))
            has_changed |= size != ioctl(ours, TIOCGWINSZ, bytes(8))
            ioctl(ours, TIOCSWINSZ, size)
        return has_changed


def _is_plain_device(target: int, status: os.stat_result) -> bool:
    """One whose errors are for the job to meet. What goes to /dev/null is still wanted for the diagnosis."""
    is_device = stat.S_ISCHR(status.st_mode) or stat.S_ISBLK(status.st_mode)
    return is_device and not os.isatty(target) and status.st_rdev != os.stat(os.devnull).st_rdev
