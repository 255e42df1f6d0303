"""Copy-on-write without a mount: says which real file, or which copy in the mirror, a path of the job's means.

An entry is taken into the mirror when the job is about to change it, and from then on the mirror alone decides whether
it exists. So the kernel itself does each rename, link and removal there. A file is taken as an empty placeholder, and
gets its content only when it is written to. A folder gets all its entries only when it is listed after a change.
"""

import errno
import os
import shutil
import stat
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

from ftlog_repro.engine.sandbox import linux

_PLACEHOLDER_TIME = 86_400 * 10**9  # tells a placeholder from a new file that has got a removed one's inode
_MOST_LINKS, _SMALL = 40, 1 << 20


class Zone(Enum):
    OWN = auto()  # the job's writes are harmless there
    COPIED = auto()
    READ_ONLY = auto()


class Use(Enum):
    READ = auto()
    OPEN = auto()  # for reading, and so perhaps for listing
    ENTER = auto()
    NAME = auto()  # make, link or move it
    REMOVE = auto()
    WRITE = auto()
    OVERWRITE = auto()
    ATTRIBUTES = auto()


LOOKS = (Use.READ, Use.OPEN, Use.ENTER)


@dataclass
class _Unlisted:
    """A folder of the mirror whose other entries are still those of a real one."""

    real: str
    taken: set[str] = field(default_factory=set)


class Node(NamedTuple):
    """`name` is the job's path with no link in it, and empty for the root. `path` is where its content is now."""

    name: str
    path: str
    zone: Zone
    parent: "Node | None" = None
    status: os.stat_result | None = None
    is_taken: bool = False

    def is_a(self, kind: int) -> bool:
        return self.status is not None and stat.S_IFMT(self.status.st_mode) == kind


class Copies:
    """`zones` gives the zone that starts at each path, the root among them."""

    def __init__(self, mirror: Path, zones: Mapping[Path, Zone], is_alone: bool = False) -> None:
        self.mirror, self.is_alone = str(mirror), is_alone
        self._zones = {str(path).rstrip("/"): zone for path, zone in zones.items()}
        self.last_seen: dict[str, str] = {}  # what each folder's last stat was of: the real one or its copy
        self._folders: dict[str, Node] = {}
        self._placeholders: dict[int, str] = {}
        self._unlisted = {mirror.stat().st_ino: _Unlisted("")}
        self._root = Node("", self.mirror, self._zones[""], None, mirror.stat(), True)
        mirror.chmod(_mode_for_this_user("/", os.stat("/")))

    def link(self, path: str, target: str) -> None:
        """Puts a link in a real folder, in any zone and whatever its mode, over what lies there."""
        folder, _, name = path.rpartition("/")
        self._take_real(folder)
        self._zones[path] = Zone.COPIED
        self._unlisted[os.stat(self.mirror + folder).st_ino].taken.add(name)
        with _edited_unseen(self.mirror + folder):
            os.symlink(target, self.mirror + path)

    def find(self, path: str, follows: bool) -> Node:
        """Follows links as the kernel would, had the job's changes been real."""
        folder, _, name = path.rpartition("/")
        if not (start := self._folders.get(folder)):
            start = self._walk(self._root, f"{folder}/", follows=True)
            if start.is_a(stat.S_IFDIR):
                self._folders[folder] = start
        return self._walk(start, name, follows)

    def forget_folders(self) -> None:
        """When something may have changed. Imports look into the same few folders thousands of times."""
        self._folders.clear()

    def _walk(self, node: Node, path: str, follows: bool) -> Node:
        left, links = path.split("/")[::-1], 0
        while left:
            name = left.pop()
            if name in ("", "."):
                continue
            if node.name == self.mirror:  # the kernel shows such paths in /proc
                node = self._root
            if f"{node.name}/".startswith("/proc/"):  # only the kernel can follow its links
                path = "/".join([node.name, name, *left[::-1]])
                return Node(path, path, Zone.READ_ONLY)
            if not node.is_a(stat.S_IFDIR):
                os.stat(f"{node.path}/{name}")  # raises what the kernel would
            if name == "..":
                node = node.parent or node
                continue
            child = self._child(node, name)
            if child.is_a(stat.S_IFLNK) and (left or follows):
                if (links := links + 1) > _MOST_LINKS:
                    raise OSError(errno.ELOOP, path)
                target = os.readlink(child.path)
                left += target.split("/")[::-1]
                node = self._root if target.startswith("/") else node
            else:
                node = child
        return node

    def prepare(self, node: Node, use: Use) -> str | None:
        """The path to give the kernel. None if the call should only seem to succeed."""
        path = self._prepared(node, use)
        if path and use is Use.READ and node.is_a(stat.S_IFDIR):
            self.last_seen[node.name] = path
        return path

    def _prepared(self, node: Node, use: Use) -> str | None:
        if node.name == self.mirror and use is not Use.READ:  # or `rm -r /tmp/*` would find every file in it
            raise OSError(errno.EACCES, node.name)
        if use not in LOOKS:
            self.forget_folders()
        if node.zone is Zone.READ_ONLY and use is Use.ATTRIBUTES:  # Landlock does not guard these
            raise OSError(errno.EROFS, node.name)
        if node.zone is not Zone.COPIED:
            return node.name or "/"
        is_folder = node.is_a(stat.S_IFDIR)
        # A folder that has moved is taken even to be looked at, so that its path and its descriptor agree.
        is_unchanged = node.path == node.name if is_folder else not node.is_a(stat.S_IFIFO)
        if use in LOOKS and is_unchanged:
            return node.path
        if is_folder and use is Use.ENTER and os.path.realpath(node.name) == node.name and os.path.isdir(node.name):
            return node.name
        self.forget_folders()
        copy = self._take(node)
        if is_folder and use in (Use.OPEN, Use.REMOVE):
            self._take_all(copy)
        elif is_folder and use is Use.ATTRIBUTES and (unlisted := self._unlisted.get(os.stat(copy).st_ino)):
            unlisted.taken.add(".")
        elif node.is_a(stat.S_IFREG) and (real := self._real_file(os.lstat(copy))):
            if use is Use.ATTRIBUTES and not _is_small_or_a_program(real):  # `chmod -R` must not copy a data set
                return None
            if use is Use.ATTRIBUTES or (use in (Use.WRITE, Use.OVERWRITE) and os.access(copy, os.W_OK)):
                _fill(copy, real, has_content=use is not Use.OVERWRITE)
        return copy

    def _child(self, parent: Node, name: str) -> Node:
        own = f"{parent.name}/{name}"
        zone = self._zones.get(own, parent.zone)
        if zone is not Zone.COPIED:
            return Node(own, own, zone, parent, _status(own))
        if parent.zone is not Zone.COPIED:
            self._take_real(own)
        elif not parent.is_taken:
            return Node(own, real := f"{parent.path}/{name}", zone, parent, _status(real))
        elif parent.status and (unlisted := self._unlisted.get(parent.status.st_ino)) and name not in unlisted.taken:
            return Node(own, real := f"{unlisted.real}/{name}", zone, parent, _status(real))
        path = self.mirror + own
        if status := _status(path):
            unlisted = self._unlisted.get(status.st_ino)
            is_unchanged = unlisted and not unlisted.taken and unlisted.real == own
            path = own if is_unchanged else self._real_file(status) or path
        return Node(own, path, zone, parent, status, True)

    def _real_file(self, status: os.stat_result) -> str | None:
        return self._placeholders.get(status.st_ino) if status.st_mtime_ns == _PLACEHOLDER_TIME else None

    def _take(self, node: Node) -> str:
        if not node.is_taken and node.parent:
            self._take_entry(self._take(node.parent), node.name.rpartition("/")[2])
        return self.mirror + node.name

    def _take_real(self, path: str) -> None:
        folder = self.mirror
        for name in path.split("/")[1:]:
            self._take_entry(folder, name)
            folder += f"/{name}"

    def _take_all(self, folder: str) -> None:
        """Only a folder that has all its entries can be removed, so no inode in `_unlisted` is ever used again."""
        if unlisted := self._unlisted.get(inode := os.stat(folder).st_ino):
            for name in os.listdir(unlisted.real or "/"):
                self._take_entry(folder, name)
            del self._unlisted[inode]

    def _take_entry(self, folder: str, name: str) -> None:
        unlisted = self._unlisted.get(os.stat(folder).st_ino)
        if not unlisted or name in unlisted.taken:
            return
        real, copy = f"{unlisted.real}/{name}", f"{folder}/{name}"
        if status := _status(real):
            with _edited_unseen(folder):
                self._make_placeholder(real, copy, status)
        unlisted.taken.add(name)

    def _make_placeholder(self, real: str, copy: str, status: os.stat_result) -> None:
        kind, times = stat.S_IFMT(status.st_mode), (status.st_atime_ns, status.st_mtime_ns)
        if kind == stat.S_IFLNK:
            os.symlink(os.readlink(real), copy)
            return
        if kind == stat.S_IFDIR:
            os.mkdir(copy)
            self._unlisted[os.stat(copy).st_ino] = _Unlisted(real)
        else:  # a pipe or a socket leads nowhere
            os.mknod(copy, kind if kind in (stat.S_IFREG, stat.S_IFIFO) else stat.S_IFSOCK)
        if kind == stat.S_IFREG:
            self._placeholders[os.stat(copy).st_ino], times = real, (0, _PLACEHOLDER_TIME)
        os.chmod(copy, _mode_for_this_user(real, status))
        os.utime(copy, ns=times)


def _status(path: str) -> os.stat_result | None:
    try:
        return os.lstat(path)
    except OSError:
        return None


def _is_small_or_a_program(path: str) -> bool:
    with open(path, "rb") as file:
        return os.fstat(file.fileno()).st_size <= _SMALL or file.read(4).startswith((b"\x7fELF", b"#!"))


def _fill(placeholder: str, real: str, has_content: bool) -> None:
    with _edited_unseen(placeholder):
        if has_content:
            shutil.copyfile(real, placeholder)
    status = os.stat(real)
    os.utime(placeholder, ns=(status.st_atime_ns, status.st_mtime_ns))


@contextmanager
def _edited_unseen(path: str) -> Iterator[None]:
    status = os.stat(path)
    os.chmod(path, 0o700)
    try:
        yield
    finally:
        os.chmod(path, status.st_mode)
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def _mode_for_this_user(real: str, status: os.stat_result) -> int:
    """The copy is this user's own, and must allow only what the real one does."""
    if os.geteuid() == 0:
        return stat.S_IMODE(status.st_mode)
    mode = status.st_mode & 0o7077
    for right in (os.R_OK, os.W_OK, os.X_OK):
        with suppress(PermissionError, FileNotFoundError):
            _check_access(real, right)
            mode |= right << 6
    return mode


def _check_access(path: str, right: int) -> None:
    try:
        linux.call("access", os.fsencode(path), right)
    except OSError as error:
        if error.errno != errno.EROFS:  # which is the protection's doing, and comes only after the permissions
            raise PermissionError from error
