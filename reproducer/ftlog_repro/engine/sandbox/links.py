"""Mapped paths. Each becomes a symbolic link that only the job sees, so what lay there is neither moved nor copied."""

import os
import sys
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from ftlog.base.errors import CannotRunError, InputError
from ftlog_repro.engine.sandbox.plan import Link


def settled(links: Iterable[Link], scratch: Path) -> tuple[Link, ...]:
    """Each then has a target, and lies directly in a real folder. Folders that lead to one are made in `scratch`."""
    made: dict[str, Link] = {}
    for link in sorted(links):  # a folder before what is in it
        try:
            _settle(link, made, scratch)
        except (InputError, CannotRunError):
            if link.is_required:
                raise
    return tuple(made.values())


def _settle(link: Link, made: dict[str, Link], scratch: Path) -> None:
    def put(path: str, target: str) -> str:
        target = target or tempfile.mkdtemp(prefix="mapped-", dir=scratch)
        if Path(path).is_relative_to(scratch):
            os.symlink(target, path)
        else:
            made[path] = Link(path, target, link.is_required)
        return target

    if sys.platform == "darwin" and not Path(link.path).is_relative_to(os.getcwd()):
        raise CannotRunError(
            f"--map cannot put anything at {link.path}: macOS cannot give one program another view of an absolute path. "
            "Map a path within the working folder, or rehearse in a Linux container."
        )
    folder, (*above, name) = "/", Path(link.path).parts[1:]
    for part in above:
        folder = os.path.join(folder, part)
        folder = folder if folder in made else os.path.realpath(folder)
        if folder in made:
            made[folder] = made[folder]._replace(is_required=made[folder].is_required or link.is_required)
            folder = made[folder].target
        if os.path.exists(folder) and not os.path.isdir(folder):
            raise InputError(f"--map cannot put anything at {link.path}, since {folder} is a file")
        if Path(folder).is_relative_to(scratch):
            os.makedirs(folder, exist_ok=True)
        elif not os.access(folder, os.X_OK):  # it is missing, or closed to this user as /root is
            folder = put(folder, "")
    path = os.path.join(folder, name)
    if path == link.target:
        return
    for needed in filter(None, (link.target, os.getcwd(), str(scratch), sys.prefix, sys.base_prefix)):
        if Path(os.path.realpath(needed)).is_relative_to(path):
            raise InputError(f"--map cannot replace {link.path}, since that would hide {needed}")
    put(path, link.target)


def missing(links: Sequence[Link]) -> list[Link]:
    """Those that this process does not see."""
    return [link for link in links if not (os.path.islink(link.path) and os.readlink(link.path) == link.target)]
