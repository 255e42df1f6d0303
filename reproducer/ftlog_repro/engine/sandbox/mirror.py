"""On macOS, which can neither mount nor trace, the job works in a likeness of the user's folders.

A path in the mirror is the mirror's own path followed by the real one. Small files are copies, and the rest are links.
"""

import os
import shutil
from collections import deque
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ftlog_probe.core.journal import MIRROR
from ftlog_repro.engine.sandbox.plan import CACHES, Plan, entries, is_bulk, named_path

_SMALL, _BYTES, _ENTRIES = 1 << 20, 64 << 20, 5000  # the last two for each place


def enter(plan: Plan) -> Plan:
    """Builds the mirror, moves there, and returns the plan with its paths leading there."""
    mirror = _Mirror(plan)
    for place in dict.fromkeys(plan.places()):
        mirror.fill(place)
    mirror.follow(plan.home / ".cache/huggingface")  # on a cluster, often a link to a larger disk
    mirror.open((plan.home / ".cache").resolve())
    os.chdir(mirror.at(plan.folder))

    def moved(argument: str) -> str:
        path = named_path(argument)
        if not path.startswith("/") or Path(path).is_relative_to(plan.scratch):
            return argument
        return argument.removesuffix(path) + f"{plan.mirror}{path}"

    environment = plan.environment | {
        name: moved(plan.environment[name]) for name in CACHES if name in plan.environment
    }
    environment |= {"HOME": str(mirror.at(plan.home)), "PWD": os.getcwd(), "TMPDIR": str(plan.for_sockets)}
    command = [plan.command[0], *map(moved, plan.command[1:])]
    for path in filter(
        os.path.isabs, [*map(named_path, plan.command[1:]), *(plan.environment.get(n, "") for n in CACHES)]
    ):
        mirror.follow(Path(path))
    for link in plan.links:
        mirror.link(Path(link.path), Path(link.target), is_own=Path(link.target).is_relative_to(plan.scratch))
    return replace(plan, command=command, links=(), environment=environment | {MIRROR: str(plan.mirror)})


class _Mirror:
    def __init__(self, plan: Plan) -> None:
        self._root = plan.mirror
        self._opened: set[Path] = set()
        self._filled = {plan.private, plan.scratch, Path("/proc"), Path("/sys"), Path("/dev")}

    def at(self, path: Path) -> Path:
        return self._root / path.relative_to("/")

    def open(self, folder: Path) -> None:
        """Makes a real path's folder, and those above it, folders of links, in which new files can be made."""
        for each in [*reversed(folder.parents), folder]:
            if each in self._opened:
                continue
            if not os.path.isdir(each):
                return
            if self.at(each).is_symlink():
                self.at(each).unlink()
            self.at(each).mkdir(exist_ok=True)
            self._opened.add(each)
            for entry in entries(each):
                self.at(entry).symlink_to(entry)

    def link(self, path: Path, target: Path, is_own: bool) -> None:
        self.open(path.parent)
        if self.at(path).is_dir() and not self.at(path).is_symlink():
            shutil.rmtree(self.at(path))
        self.at(path).unlink(missing_ok=True)
        self.at(path).symlink_to(target if is_own else self.at(target))

    def follow(self, path: Path) -> None:
        """Keeps a path inside the mirror although it passes through links."""
        for each in [*reversed(path.parents), path]:
            if os.path.islink(each) and os.path.isdir(each):
                link, target = Path(os.path.realpath(each.parent), each.name), Path(os.path.realpath(each))
                self.open(link.parent)
                self.open(target)
                if self.at(link).is_symlink():
                    self.at(link).unlink()
                    self.at(link).symlink_to(self.at(target))

    def fill(self, top: Path) -> None:
        """The nearest files first, as far as the budget goes."""
        self.open(top)
        queue, room, count = deque([top]), _BYTES, _ENTRIES
        while queue and count > 0:
            folder = queue.popleft()
            found = entries(folder)
            if folder in self._filled or (folder != top and (is_bulk(folder) or len(found) > _ENTRIES)):
                continue
            self._filled.add(folder)
            self.open(folder)
            count -= len(found)
            for entry in found:
                with suppress(OSError):  # it stays a link
                    if entry.is_dir():
                        self.follow(entry)
                        queue.append(entry.resolve())
                    elif entry.is_file() and not entry.is_symlink() and entry.stat().st_size <= min(_SMALL, room):
                        room -= entry.stat().st_size
                        os.replace(shutil.copy2(entry, self._root.with_name("copy")), self.at(entry))
