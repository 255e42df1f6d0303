"""Leads each system call that takes a path to the real file or to its copy."""

import errno
import os
import re
from typing import NamedTuple

from ftlog_repro.engine.sandbox.tracing import scripts, signals
from ftlog_repro.engine.sandbox.tracing.calls import Call
from ftlog_repro.engine.sandbox.tracing.copies import LOOKS, Copies, Node, Use, Zone

_AT_CWD, _AT_LINK_FLAGS = -100, 0x100 | 0x400  # AT_SYMLINK_NOFOLLOW and AT_SYMLINK_FOLLOW
_OWN_DESCRIPTOR = re.compile(r"/proc/self/fd/+(\d+)")  # how glibc sets the mode of what may be a link
_HARMLESS = re.compile(r"/dev/(?:null|zero|full|tty|ptmx|pts/.+)|[^/].*").fullmatch  # the last is a pipe or a socket
_PROCESS = re.compile(r"/proc/(\d+)(?:/|$)")


class _Path(NamedTuple):
    """With `at`, the argument before it is its folder. The argument `flags` may turn `follows` round."""

    argument: int
    use: Use
    follows: bool = True
    at: bool = False
    flags: int | None = None


def _each(names: str, *paths: _Path) -> dict[str, tuple[_Path, ...]]:
    return dict.fromkeys(names.split(), paths)


_PATHS = {
    **_each("stat statfs getxattr listxattr execve access", _Path(0, Use.READ)),
    **_each("lstat readlink lgetxattr llistxattr", _Path(0, Use.READ, False)),
    **_each("inotify_add_watch", _Path(1, Use.READ)),
    **_each("faccessat", _Path(1, Use.READ, at=True)),
    **_each("readlinkat", _Path(1, Use.READ, False, at=True)),
    **_each("newfstatat faccessat2", _Path(1, Use.READ, at=True, flags=3)),
    **_each("statx", _Path(1, Use.READ, at=True, flags=2)),
    **_each("execveat", _Path(1, Use.READ, at=True, flags=4)),
    **_each("chdir", _Path(0, Use.ENTER)),
    **_each("open", _Path(0, Use.OPEN)),
    **_each("openat", _Path(1, Use.OPEN, at=True)),
    **_each("creat", _Path(0, Use.OVERWRITE)),
    **_each("truncate", _Path(0, Use.WRITE)),
    **_each("mkdir mknod", _Path(0, Use.NAME, False)),
    **_each("mkdirat mknodat", _Path(1, Use.NAME, False, at=True)),
    **_each("symlink", _Path(1, Use.NAME, False)),
    **_each("symlinkat", _Path(2, Use.NAME, False, at=True)),
    **_each("link", _Path(0, Use.NAME, False), _Path(1, Use.NAME, False)),
    **_each("linkat", _Path(1, Use.NAME, False, at=True, flags=4), _Path(3, Use.NAME, False, at=True)),
    **_each("unlink rmdir", _Path(0, Use.REMOVE, False)),
    **_each("unlinkat", _Path(1, Use.REMOVE, False, at=True)),
    **_each("rename", _Path(0, Use.NAME, False), _Path(1, Use.REMOVE, False)),
    **_each("renameat renameat2", _Path(1, Use.NAME, False, at=True), _Path(3, Use.REMOVE, False, at=True)),
    **_each("chmod utime utimes", _Path(0, Use.ATTRIBUTES)),
    **_each("fchmodat futimesat", _Path(1, Use.ATTRIBUTES, at=True)),
    **_each("utimensat", _Path(1, Use.ATTRIBUTES, at=True, flags=3)),
}
CALLS = (*_PATHS, "fchmod", "flock", "getcwd")


def redirect(name: str, call: Call, copies: Copies) -> int | None:
    """The call's result, or None if the kernel is to do it."""
    if name == "getcwd":
        return _working_folder(call, copies)
    if name in ("fchmod", "flock"):
        return _only_on_own_file(call, call.integer(0), copies)
    for path in _PATHS[name]:
        given, folder = call.text(path.argument), call.integer(path.argument - 1) if path.at else _AT_CWD
        use, follows = _use(name, path, call)
        if use is Use.ATTRIBUTES and (not given or (own := _OWN_DESCRIPTOR.fullmatch(given))):
            return _only_on_own_file(call, int(own[1]) if given and own else folder, copies)
        if not given and name == "linkat":  # the copy would be the real file under a second name
            raise OSError(errno.ENOENT, name)
        if not given:
            continue
        whole = absolute(call, given, folder)
        node = copies.find(whole, follows)
        _hide_other_processes(node.name)
        if copies.is_alone and node.zone is Zone.READ_ONLY and use not in LOOKS and "access" not in name:
            _refuse_change(name, node, use, call, copies)
        ending = {"": "/", ".": "/."}.get(given.rpartition("/")[2], "")  # by these the job insists on a folder
        # find and rm climb back by "..", and check that it is the very folder that they came from.
        is_back = given == ".." and folder != _AT_CWD and use is Use.OPEN and node.name in copies.last_seen
        use = Use.NAME if ending and use is Use.OVERWRITE else use
        target = copies.last_seen[node.name] if is_back else copies.prepare(node, use)
        if target is None:
            return 0
        if name == "execve":
            _execute(call, whole, target, copies)
        elif target + ending != given:
            call.replace(path.argument, os.fsencode(target + ending) + b"\0")
    return None


def absolute(call: Call, path: str, folder: int = _AT_CWD) -> str:
    return path if path.startswith("/") else f"{_opened(call, folder)}/{path}"


def _opened(call: Call, descriptor: int) -> str:
    return os.readlink(f"/proc/{call.pid}/cwd" if descriptor == _AT_CWD else f"/proc/{call.pid}/fd/{descriptor}")


def _use(name: str, path: _Path, call: Call) -> tuple[Use, bool]:
    after = call.arguments[path.argument + 1]
    if path.use is Use.OPEN:
        is_new = after & os.O_CREAT and after & os.O_EXCL
        use = Use.WRITE if after & (os.O_ACCMODE | os.O_CREAT) else Use.OPEN
        use = Use.NAME if is_new else Use.OVERWRITE if after & os.O_TRUNC else use
        return use, not (is_new or after & os.O_NOFOLLOW)
    follows = path.follows != bool(path.flags and call.arguments[path.flags] & _AT_LINK_FLAGS)
    return Use.NAME if "access" in name and after & os.W_OK else path.use, follows


def _refuse_change(name: str, node: Node, use: Use, call: Call, copies: Copies) -> None:
    """As Landlock would. A harmless device may be written to, and so may what the job has open for its output."""
    if use in (Use.WRITE, Use.OVERWRITE):
        path = _opened(call, int(own[1])) if (own := _OWN_DESCRIPTOR.fullmatch(node.name)) else node.name
        if _HARMLESS(path) or (own and _is_own(path, copies)):
            return
    raise OSError(errno.EEXIST if name.startswith("mkdir") and node.status else errno.EROFS, node.name)


def _is_own(path: str, copies: Copies) -> bool:
    return path.startswith(copies.mirror) or copies.find(path, False).zone is Zone.OWN


def _hide_other_processes(path: str) -> None:
    """As a namespace would. A script that has stopped the previous run may wait until `ps` no longer shows it."""
    if (process := _PROCESS.match(path)) and process[1] != "1" and not signals.is_traced(int(process[1])):
        raise OSError(errno.ENOENT, path)


def _execute(call: Call, given: str, target: str, copies: Copies) -> None:
    """A real program keeps the name that it was started under, by which it may tell what to do."""
    is_real = _is_same_file(given, target)
    if interpreter := scripts.interpreter_of(target):
        named = absolute(call, os.fsdecode(interpreter[0]))
        program = copies.find(named, follows=True).path
        if not (is_real and _is_same_file(named, program)):
            scripts.start_with(call, program, interpreter)
    elif not is_real:
        call.replace(0, os.fsencode(target) + b"\0")


def _only_on_own_file(call: Call, descriptor: int, copies: Copies) -> int | None:
    """Landlock would let a real file be locked, or its mode and times be changed, once it is open for reading."""
    return None if _is_own(_opened(call, descriptor), copies) else 0


def _working_folder(call: Call, copies: Copies) -> int | None:
    folder = _opened(call, _AT_CWD)
    if not folder.startswith(copies.mirror):
        return None
    shown = os.fsencode(folder.removeprefix(copies.mirror) or "/") + b"\0"
    if len(shown) > call.arguments[1]:
        return -errno.ERANGE
    call.write(call.arguments[0], shown)
    return len(shown)


def _is_same_file(first: str, second: str) -> bool:
    return os.path.exists(first) and os.path.exists(second) and os.path.samefile(first, second)
