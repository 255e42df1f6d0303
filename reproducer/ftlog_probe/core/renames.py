"""An overlay refuses to rename an existing folder, and two overlays of one disk count as two disks."""

import errno
import functools
import os
from collections.abc import Callable
from typing import Any

from ftlog_probe.core.calls import pass_on


def _move(original: Callable[..., None], src: Any, dst: Any, **folders: Any) -> None:
    try:
        pass_on(original, src, dst, **folders)
    except OSError as error:
        if (
            error.errno != errno.EXDEV
            or folders
            or (os.path.isdir(dst) and (os.listdir(dst) or not os.path.isdir(src)))
        ):
            raise
        import shutil

        if os.path.isdir(src) and not os.path.islink(src):
            shutil.copytree(src, dst, symlinks=True, dirs_exist_ok=True)
            shutil.rmtree(src)
        else:
            shutil.copy2(src, dst, follow_symlinks=False)
            os.remove(src)


# Not functions: Python 3.10's pathlib keeps these in a class, where a function would become a method.
for _name in ("rename", "replace"):
    _original = getattr(os, _name)
    setattr(os, _name, functools.update_wrapper(functools.partial(_move, _original), _original))
