"""What is mounted where, and which file systems can take an overlay."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

KERNEL_FOLDERS = (Path("/proc"), Path("/sys"), Path("/dev"))
# GPFS accepts an overlay and can then panic the node, and Lustre and PanFS misbehave. So trying one is no test.
_SAFE_FOR_OVERLAYS = frozenset(
    {"ext2", "ext3", "ext4", "xfs", "btrfs", "f2fs", "zfs", "tmpfs", "overlay", "squashfs", "erofs"}
)
_WITHOUT_USERS_FILES = frozenset(
    {"binfmt_misc", "cgroup", "cgroup2", "devpts", "devtmpfs", "mqueue", "nfsd", "nsfs", "proc", "rpc_pipefs", "sysfs"}
    | {"fuse.gvfsd-fuse", "fuse.lxcfs", "fuse.portal", "fuse.snapfuse"}
)


class Mount(NamedTuple):
    point: Path
    kind: str
    is_writable: bool

    @property
    def takes_overlay(self) -> bool:
        return self.kind in _SAFE_FOR_OVERLAYS

    @property
    def holds_users_files(self) -> bool:
        system = (*KERNEL_FOLDERS, Path("/boot"), Path("/efi"))
        is_systems = any(map(self.point.is_relative_to, system)) and not self.point.is_relative_to("/dev/shm")
        return not is_systems and self.kind not in _WITHOUT_USERS_FILES


def read_mounts() -> dict[Path, Mount]:
    """Of two mounts at one place, the one on top."""
    mounts = {Path("/"): Mount(Path("/"), "unknown", True)}  # a chroot lists no root
    for line in Path("/proc/self/mountinfo").read_bytes().splitlines():
        own, shared = (part.split(b" ") for part in line.split(b" - ", 1))
        point = Path(os.fsdecode(re.sub(rb"\\(\d{3})", lambda code: bytes([int(code[1], 8)]), own[4])))
        mounts[point] = Mount(point, shared[0].decode(), own[5].startswith(b"rw") and shared[2].startswith(b"rw"))
    return mounts


def mount_of(path: Path, mounts: Mapping[Path, Mount]) -> Mount:
    return next(mounts[each] for each in (path, *path.parents) if each in mounts)
