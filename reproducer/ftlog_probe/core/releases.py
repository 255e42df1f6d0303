"""Compares releases. The job's environment need not have `packaging`."""

import re
import sys

from ftlog_probe.core import config


def is_older(version: object, than: str) -> bool:
    """False when the version is unknown. A pre-release counts as its release."""
    own, other = (re.match(r"(\d+)\.(\d+)(?:\.(\d+))?", str(each)) for each in (version, than))
    return bool(own and other and [*map(int, own.groups(0))] < [*map(int, other.groups(0))])


def installed(package: str) -> str | None:
    module = sys.modules.get(package)
    if module and not hasattr(module, "__version__"):  # a package may set it last, after its modules were patched
        from importlib import metadata

        return next((each.version for each in metadata.distributions(name=package)), None)
    return getattr(module, "__version__", None)


def imitated(package: str) -> str | None:
    """The release whose behaviour on a GPU is acted out: a case's own, or else the installed one."""
    return config.get().imitated_releases.get(package) or installed(package)
