"""The kinds of protection, the best first."""

import errno
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ftlog_repro.engine.sandbox import landlock, links, linux, mirror, namespaces, seatbelt, seccomp
from ftlog_repro.engine.sandbox.mounts import KERNEL_FOLDERS, Mount, read_mounts
from ftlog_repro.engine.sandbox.plan import Plan
from ftlog_repro.engine.sandbox.tracing import tracer
from ftlog_repro.engine.sandbox.tracing.copies import Zone

_DOWNLOADS = "From the network it could only read configs, tokenizers and data."


@dataclass(frozen=True)
class Confined:
    """`prefix` goes before a command."""

    plan: Plan
    prefix: tuple[str, ...] = ()


@dataclass(frozen=True)
class Protection:
    name: str
    enter: Callable[[Plan], Confined]
    description: str


def protections(plan: Plan, sites: list[Path]) -> list[Protection]:
    """`sites` are folders of Python packages, which must be writable inside."""
    if plan.unprotected:
        return [Protection("none", _unprotected, "Nothing protected your files. Nothing closed the network.")]
    if sys.platform == "darwin":
        files = "The job worked in a scratch mirror of your folders, and sandbox-exec kept the real ones read-only."
        network = f"It could reach this machine's ports. {_DOWNLOADS if plan.download else 'It had no other network.'}"
        return [Protection("sandbox-exec", _seatbelt, f"{files} {network}")]
    network = _DOWNLOADS if plan.download else "It could not reach the network."
    overlaid = f"The job wrote to an overlay that was thrown away, so your files are unchanged. {network}"
    copied = f"The job wrote to copies that were thrown away, and Landlock kept your files read-only. {network}"
    traced = (
        "ftlog traced the job and sent its writes to copies that were thrown away. "
        f"The kernel could not also keep your files read-only. {network}"
    )
    return [
        Protection("namespaces", partial(_namespaces, sites=sites, in_memory=False), overlaid),
        # Not every disk can hold an overlay's upper layer.
        Protection("namespaces", partial(_namespaces, sites=sites, in_memory=True), overlaid),
        Protection("Landlock", partial(_traced, has_landlock=True), copied),
        Protection("tracing", partial(_traced, has_landlock=False), traced),
    ]


def _unprotected(plan: Plan) -> Confined:
    os.chdir(plan.folder)
    return Confined(plan)


def _namespaces(plan: Plan, sites: list[Path], in_memory: bool) -> Confined:
    read_only = namespaces.enter(plan, sites, in_memory)
    _give_up_rights()
    # Tracing costs time, so only a disk that took no overlay calls for it.
    left = links.missing(plan.links)
    has_files = any(mount.holds_users_files and os.access(path, os.X_OK) for path, mount in read_only.items())
    if has_files or any(link.is_required for link in left):
        zones = {path: _zone(mount) for path, mount in read_only.items()}
        tracer.enter(plan, {Path("/"): Zone.OWN} | zones, left)
    return Confined(plan)


def _traced(plan: Plan, has_landlock: bool) -> Confined:
    os.chdir(plan.folder)
    if has_landlock:
        landlock.restrict(plan.writable)
    _give_up_rights()
    zones = {point: _zone(mount) for point, mount in read_mounts().items()}
    zones |= dict.fromkeys(KERNEL_FOLDERS, Zone.READ_ONLY) | {Path("/dev/shm"): Zone.COPIED}
    tracer.enter(plan, zones, plan.links, is_alone=not has_landlock)
    return Confined(plan)


def _give_up_rights() -> None:
    linux.drop_capabilities()
    seccomp.install(seccomp.rules("add_key keyctl", seccomp.FAIL | errno.ENOSYS))  # Kerberos keeps its tickets there


def _zone(mount: Mount) -> Zone:
    return Zone.COPIED if mount.is_writable and mount.holds_users_files else Zone.READ_ONLY


def _seatbelt(plan: Plan) -> Confined:
    return Confined(mirror.enter(plan), tuple(seatbelt.prefix(plan)))
