"""macOS's sandbox, to go with the mirror."""

from ftlog_repro.engine.sandbox.plan import Plan

_PROFILE = """(version 1)
(allow default)
(deny file-write*)
(allow file-write* (subpath (param "SCRATCH")) (subpath (param "MIRROR")) (subpath (param "TMP")))
(allow file-write-data file-ioctl (regex #"^/dev/(null|zero|tty.*|ptmx|dtracehelper|stdout|stderr|fd/.*)$"))
(deny signal)
(allow signal (target same-sandbox))
(deny network-outbound)
(allow network-outbound (remote ip "localhost:*"))
(allow network-outbound (subpath (param "MIRROR")) (subpath (param "TMP")))
"""


def prefix(plan: Plan) -> list[str]:
    folders = dict(zip(("SCRATCH", "MIRROR", "TMP"), plan.writable, strict=True))
    definitions = [word for name, folder in folders.items() for word in ("-D", f"{name}={folder}")]
    return ["/usr/bin/sandbox-exec", *definitions, "-p", _PROFILE]
