"""The system calls at which a traced job is stopped, and those that the kernel answers without the tracer."""

import errno
import socket

from ftlog_repro.engine.sandbox.seccomp import EQUALS, FAIL, HAS_BITS, TRACE, Condition, Rule, rules
from ftlog_repro.engine.sandbox.tracing import paths, signals, sockets

TRACED = (*paths.CALLS, *signals.CALLS, *sockets.CALLS)
_AT_EMPTY_PATH, _SET_DUMPABLE, _SET_FILE_FLAGS = 0x1000, 4, (0x40086602, 0x401C5820)
# Frequent calls that mostly name nothing.
_ONLY_IF = {
    "newfstatat": (Condition(3, HAS_BITS, _AT_EMPTY_PATH, holds=False),),
    "statx": (Condition(2, HAS_BITS, _AT_EMPTY_PATH, holds=False),),
    "sendto": (Condition(5, EQUALS, 0, holds=False),),
}
RULES = (
    *(Rule(name, TRACE, _ONLY_IF.get(name, ())) for name in TRACED),
    # These only seem to succeed. An owner makes no difference, the tracer must be able to read a process, and a port
    # that is shared would take a running server's connections.
    *rules("chown lchown fchown fchownat", FAIL),
    Rule("prctl", FAIL, (Condition(0, EQUALS, _SET_DUMPABLE),)),
    Rule("setsockopt", FAIL, (Condition(1, EQUALS, socket.SOL_SOCKET), Condition(2, EQUALS, socket.SO_REUSEPORT))),
    # As on a disk that has no extended attributes.
    *rules("setxattr lsetxattr fsetxattr removexattr lremovexattr fremovexattr", FAIL | errno.EOPNOTSUPP),
    *(Rule("ioctl", FAIL | errno.EOPNOTSUPP, (Condition(1, EQUALS, request),)) for request in _SET_FILE_FLAGS),
    # Newer ways to do what is traced, for which programs have a fallback.
    *rules("io_uring_setup open_by_handle_at openat2 fchmodat2 pidfd_send_signal file_setattr", FAIL | errno.ENOSYS),
    *rules("setxattrat removexattrat getxattrat listxattrat", FAIL | errno.ENOSYS),
    # Objects that all of the machine's processes share.
    *rules("shmget shmat shmctl semget semop semtimedop semctl", FAIL | errno.ENOSYS),
    *rules("msgget msgsnd msgrcv msgctl mq_open mq_unlink", FAIL | errno.ENOSYS),
)
