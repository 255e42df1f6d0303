"""Lets a job reach only its own sockets: another on this machine could be a database, a proxy or the Docker daemon."""

import errno
import ipaddress
import os
import socket
import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from ftlog_repro.engine.sandbox.tracing import paths, signals
from ftlog_repro.engine.sandbox.tracing.calls import Call
from ftlog_repro.engine.sandbox.tracing.copies import Copies, Use, Zone

_ADDRESS_AT = {"bind": 1, "connect": 1, "sendto": 4}  # its length follows
_LONGEST_ADDRESS, _MESSAGE_BYTES = 128, 64
CALLS = (*_ADDRESS_AT, "sendmsg", "sendmmsg")


def confine(name: str, call: Call, copies: Copies, links: Path) -> None:
    """Raises the error that the call is to get. `links` is a folder for short ways into the mirror."""
    for address in _addresses(name, call):
        family = struct.unpack_from("H", address)[0]
        if family == socket.AF_UNIX and address[2:3].strip(b"\0"):
            _redirect(name, call, os.fsdecode(address[2:].partition(b"\0")[0]), copies, links)
        elif name == "bind":
            continue
        elif family == socket.AF_UNIX:
            abstract = os.fsdecode(address[2:].replace(b"\0", b"@"))
            if not any(held.laddr == abstract for held in _held_by_job("unix")):
                raise OSError(errno.ECONNREFUSED, abstract)
        elif family in (socket.AF_INET, socket.AF_INET6):
            _check_port(call, address[4:8] if family == socket.AF_INET else address[8:24], address[2:4])


def _addresses(name: str, call: Call) -> Iterator[bytes]:
    if name in _ADDRESS_AT:
        spans = [(call.arguments[_ADDRESS_AT[name]], call.integer(_ADDRESS_AT[name] + 1))]
    else:
        count = call.integer(2) if name == "sendmmsg" else 1
        headers = (call.read(call.arguments[1] + index * _MESSAGE_BYTES, 12) for index in range(count))
        spans = [struct.unpack("Pi", header) for header in headers]
    return (call.read(start, min(size, _LONGEST_ADDRESS)) for start, size in spans if start and size >= 2)


def _redirect(name: str, call: Call, path: str, copies: Copies, links: Path) -> None:
    node = copies.find(paths.absolute(call, path), follows=name != "bind")
    if node.zone is Zone.OWN:
        return
    if node.zone is Zone.READ_ONLY or name not in _ADDRESS_AT:
        raise OSError(errno.EROFS if name == "bind" else errno.ECONNREFUSED, path)
    copy = Path(str(copies.prepare(node, Use.NAME)))
    link = links / f"{zlib.crc32(bytes(copy.parent)):x}"  # a socket's path has 108 bytes at most
    with suppress(FileExistsError):
        link.symlink_to(copy.parent)
    address = struct.pack("H", socket.AF_UNIX) + bytes(link / copy.name) + b"\0"
    call.replace(_ADDRESS_AT[name], address)
    call.replace(_ADDRESS_AT[name] + 1, len(address))


def _check_port(call: Call, packed_host: bytes, packed_port: bytes) -> None:
    host, port = ipaddress.ip_address(packed_host), int.from_bytes(packed_port, "big")
    host = getattr(host, "ipv4_mapped", None) or host
    local = (each.address.partition("%")[0] for device in psutil.net_if_addrs().values() for each in device)
    if not (host.is_loopback or host.is_unspecified or str(host) in local):
        raise OSError(errno.ENETUNREACH, str(host))
    for held in _held_by_job(_protocol(call)):
        is_open = held.type != socket.SOCK_STREAM or held.status == psutil.CONN_LISTEN
        if held.laddr and held.laddr.port == port and is_open:
            return
    raise OSError(errno.ECONNREFUSED, str(host))


def _protocol(call: Call) -> str:
    try:
        return (
            "tcp" if b"TCP" in os.getxattr(f"/proc/{call.pid}/fd/{call.integer(0)}", "system.sockprotoname") else "udp"
        )
    except OSError as error:
        if error.errno != errno.EOPNOTSUPP:
            raise
        return "inet"  # gVisor does not say


def _held_by_job(kind: str) -> Iterator[Any]:
    for pid in filter(signals.is_traced, psutil.pids()):
        with suppress(psutil.Error):
            yield from psutil.Process(pid).net_connections(kind)
