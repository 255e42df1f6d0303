"""Forbids writing outside a few folders. It needs no privilege, so it works in an ordinary container."""

import os
from collections.abc import Iterable
from pathlib import Path

from landlock import FSAccess, LandlockError, Ruleset

_DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/tty", "/dev/ptmx", "/dev/pts")


def restrict(writable: Iterable[Path]) -> None:
    try:
        changes = FSAccess.all() & ~(FSAccess.EXECUTE | FSAccess.READ_FILE | FSAccess.READ_DIR | FSAccess.IOCTL_DEV)
        rules = Ruleset(changes)
    except LandlockError as error:
        raise OSError("the kernel offers no Landlock") from error
    rules.allow(*writable)
    rules.allow(*filter(os.path.exists, _DEVICES), rules=FSAccess.WRITE_FILE)
    rules.apply()
