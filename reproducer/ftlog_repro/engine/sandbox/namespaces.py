"""Gives the job its own processes, its own network, and a copy-on-write view of every file at its usual path."""

import fcntl
import os
import re
import shutil
import signal
import socket
import struct
import tempfile
import time
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from ftlog_repro.engine.sandbox import linux
from ftlog_repro.engine.sandbox.mounts import KERNEL_FOLDERS, Mount, mount_of, read_mounts
from ftlog_repro.engine.sandbox.plan import Plan, entries, is_bulk

_MOUNTS, _HOSTNAME, _IPC, _USERS, _PIDS, _NETWORK = 0x20000, 0x4000000, 0x8000000, 0x10000000, 0x20000000, 0x40000000
_READ_ONLY, _BIND, _RECURSIVE, _PRIVATE = 1, 0x1000, 0x4000, 0x40000
_AT_CWD, _AT_RECURSIVE = -100, 0x8000
_SET_INTERFACE_FLAGS, _UP = 0x8914, 1
_SMALL = 1 << 20


def enter(plan: Plan, sites: list[Path], in_memory: bool) -> dict[Path, Mount]:
    """Returns in a new process, the first of its namespace: when that one ends, the kernel ends all the others.

    The result has the folders that took no overlay and are read-only instead, each with its real mount.
    """
    kinds = _MOUNTS | _IPC | _PIDS | _NETWORK | _HOSTNAME
    places = [place for place in plan.places() if os.path.exists(place)]  # which also mounts them, under autofs
    shared, links = [], {Path(link.path): link.target for link in plan.links}
    try:
        linux.call("unshare", kinds)
        options = "redirect_dir=on,metacopy=on"
        ready = {folder: folder.stat().st_mode for path in links for folder in path.parents}
    except PermissionError:
        options, ready = "userxattr", _folders_to_prepare(plan, [*sites, *(path.parent for path in links)])
        user, group = os.geteuid(), os.getegid()
        # Without root, an overlay cannot copy a file of the user's other groups, such as a team's.
        shared = [place for place in places if place.stat().st_gid in set(os.getgroups()) - {group}]
        linux.call("unshare", kinds | _USERS)
        for name, text in ("setgroups", "deny"), ("uid_map", f"{user} {user} 1"), ("gid_map", f"{group} {group} 1"):
            Path("/proc/self", name).write_text(text)
    if os.fork():
        os.wait()
        os._exit(0)
    linux.prctl(linux.PARENT_DEATH_SIGNAL, signal.SIGKILL)
    _mount("none", Path("/"), flags=_RECURSIVE | _PRIVATE)
    view = _View(Path(tempfile.mkdtemp(dir=plan.private)), options, ready, shared, links)
    view.build(plan, in_memory)
    os.chroot(view.root)
    os.chdir(plan.folder)
    socket.sethostname("localhost")  # torchrun's ranks meet at the host's name
    with socket.socket() as handle:
        fcntl.ioctl(handle, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))
    return view.without_overlay


class _View:
    def __init__(
        self, store: Path, options: str, ready: dict[Path, int], shared: list[Path], links: dict[Path, str]
    ) -> None:
        self.root = store / "root"
        self._store, self._options, self._ready, self._links = store, options, ready, links
        self._mounts = read_mounts()
        self._shared_mounts = {mount_of(place, self._mounts) for place in shared}
        self.without_overlay: dict[Path, Mount] = {}

    def at(self, path: Path) -> Path:
        return self.root / path.relative_to("/")

    def build(self, plan: Plan, in_memory: bool) -> None:
        if in_memory:
            _mount("tmpfs", self._store, "tmpfs", options=f"size={min(plan.disk, plan.memory)}")
        elif not mount_of(self._store, self._mounts).takes_overlay:
            raise OSError("the temporary folder takes no overlay")
        self.root.mkdir()
        if not self._overlay(Path(tempfile.mkdtemp(dir=self._store)), at=Path(tempfile.mkdtemp(dir=self._store))):
            raise OSError("no overlay can be mounted")
        self._cover(Path("/"))
        self._processes()
        self._show(Path("/sys"))
        self._devices(plan)
        _mount("tmpfs", self.at(self._store), "tmpfs", _READ_ONLY)  # an overlay cannot show its own layers
        for folder in plan.writable:
            _mount(str(folder), self.at(folder), flags=_BIND)

    def _cover(self, path: Path) -> None:
        if path in KERNEL_FOLDERS or any(map(path.is_relative_to, self._links)):
            return
        below = {mount for mount in self._mounts if path in mount.parents}
        own = mount_of(path, self._mounts)
        takes_overlay = own.takes_overlay and own not in self._shared_mounts
        if not os.path.isdir(path):
            if os.path.isfile(path) and self.at(path).exists():  # a mounted socket, pipe or device would lead out
                self._show(path)
        elif takes_overlay and self._overlay(path, flags=0 if own.is_writable else _READ_ONLY):
            for mount in below:
                if below.isdisjoint(mount.parents):
                    self._cover(mount)
        elif below and takes_overlay:  # only real root may lay an overlay on a folder with mounts in it
            for entry in {*entries(path), *(each for each in self._links if each.parent == path)}:
                with suppress(OSError):  # what is left out is missing from the view, and so is safe
                    self._rebuild(entry)
        else:
            with suppress(FileNotFoundError, PermissionError):
                self._show(path)
                self.without_overlay |= {path: own} | {point: self._mounts[point] for point in below}

    def _rebuild(self, path: Path) -> None:
        if path in self._links or path.is_symlink():
            self.at(path).symlink_to(self._links.get(path) or os.readlink(path))
        elif path.is_dir():
            self.at(path).mkdir()
            self._cover(path)
        elif path.is_file() and path.stat().st_size <= _SMALL and path.stat().st_uid == os.geteuid():
            shutil.copy2(path, self.at(path))
        elif path.is_file():
            self.at(path).touch()
            self._show(path)

    def _overlay(self, path: Path, at: Path | None = None, flags: int = 0) -> bool:
        layers = Path(tempfile.mkdtemp(dir=self._store))
        upper, work = layers / "upper", layers / "work"
        upper.mkdir()
        work.mkdir()
        inside = sorted(folder for folder in self._ready if folder.parts[: len(path.parts)] == path.parts)
        for folder in inside:
            (upper / folder.relative_to(path)).mkdir(exist_ok=True)
        try:
            for link, target in self._links.items():
                if link.is_relative_to(
                    path
                ):  # in the upper layer it hides what lies below, and needs no right to write
                    (upper / link.relative_to(path)).symlink_to(target)
            upper.chmod(path.stat().st_mode)
            for folder in reversed(inside):
                if "metacopy" in self._options:  # as root, which keeps each folder's owner
                    with suppress(OSError):
                        os.chown(upper / folder.relative_to(path), folder.stat().st_uid, folder.stat().st_gid)
                os.utime(upper / folder.relative_to(path), (time.time(), folder.stat().st_mtime))
                (upper / folder.relative_to(path)).chmod(self._ready[folder])
            lower, top, spare = (re.sub(r"([\\,:])", r"\\\1", str(each)) for each in (path, upper, work))
            options = (
                f"lowerdir={lower},upperdir={top},workdir={spare},volatile,{self._options}"  # volatile: no syncing
            )
            _mount("overlay", at or self.at(path), "overlay", flags, options)
        except OSError:
            return False
        return True

    def _show(self, path: Path, source: Path | None = None) -> None:
        """Read-only, with all that is mounted in it."""
        _mount(str(source or path), self.at(path), flags=_BIND | _RECURSIVE)
        change = struct.pack("4Q", _READ_ONLY, 0, 0, 0)
        try:
            linux.call(
                "syscall",
                linux.number_of("mount_setattr"),
                _AT_CWD,
                bytes(self.at(path)),
                _AT_RECURSIVE,
                change,
                len(change),
            )
        except OSError as error:  # no caller may go on, since the real files now lie open
            raise RuntimeError(f"{path} cannot be made read-only") from error

    def _processes(self) -> None:
        """Whatever in /proc is no process belongs to the whole machine, such as the kernel's settings."""
        _mount("proc", self.at(Path("/proc")), "proc")
        for entry in entries(self.at(Path("/proc"))):
            if not entry.name.isdigit() and not entry.is_symlink() and (entry.is_dir() or entry.stat().st_mode & 0o222):
                self._show(Path("/proc", entry.name), entry)

    def _devices(self, plan: Plan) -> None:
        """No disks and no GPUs."""
        devices = self.at(Path("/dev"))
        _mount("tmpfs", devices, "tmpfs", options=f"mode=755,size={plan.memory}")
        for name in ("null", "zero", "full", "random", "urandom", "tty"):
            (devices / name).touch()
            _mount(f"/dev/{name}", devices / name, flags=_BIND)
        for name, target in ("fd", ""), ("stdin", "0"), ("stdout", "1"), ("stderr", "2"):
            (devices / name).symlink_to(f"/proc/self/fd/{target}")
        (devices / "pts").mkdir()
        _mount("devpts", devices / "pts", "devpts", options="newinstance,ptmxmode=666")
        (devices / "ptmx").symlink_to("pts/ptmx")
        (devices / "shm").mkdir()
        self._cover(Path("/dev/shm"))  # people keep data there


def _mount(source: str, target: Path, kind: str = "", flags: int = 0, options: str = "") -> None:
    linux.call("mount", os.fsencode(source), bytes(target), kind.encode(), flags, os.fsencode(options))


def _folders_to_prepare(plan: Plan, sites: list[Path]) -> dict[Path, int]:
    """Without root, an overlay cannot copy a folder of another owner or group, and so cannot write anywhere below it.

    Such folders are made in its upper layer beforehand, with a mode that allows what the real one allows this user.
    """
    near = [*_walk(plan.places(), depth=6), *_walk([Path("/")], depth=4), plan.home]
    wanted = [*sites, *(folder for folder in near if os.access(folder, os.W_OK))]
    folders = {each for folder in wanted for each in (folder, *folder.parents) if os.path.isdir(each)}
    rights = ((os.R_OK, 0o444), (os.W_OK, 0o200), (os.X_OK, 0o111))
    return {folder: sum(bits for right, bits in rights if os.access(folder, right)) for folder in folders}


def _walk(tops: Iterable[Path], depth: int) -> Iterator[Path]:
    """The nearest folders first, for a moment only: a network drive is slow. It passes by what needs no preparing."""
    queue, seen = deque((top, depth) for top in tops), {*KERNEL_FOLDERS, Path("/usr"), Path("/etc")}
    end = time.monotonic() + 0.5
    while queue:
        folder, left = queue.popleft()
        if folder in seen:
            continue
        seen.add(folder)
        with suppress(OSError):
            if not folder.exists():
                queue.append((folder.parent, 0))
                continue
            status, parent = folder.stat(), folder.parent.stat()
            if {(each.st_uid, each.st_gid) for each in (status, parent)} != {
                (os.geteuid(), os.getegid())
            } or left == depth:
                yield folder
            if left and time.monotonic() < end and not is_bulk(folder):
                for entry in os.scandir(folder):
                    if entry.is_dir():
                        linked = entry.is_symlink()
                        queue.append((Path(entry).resolve(), depth) if linked else (Path(entry), left - 1))
