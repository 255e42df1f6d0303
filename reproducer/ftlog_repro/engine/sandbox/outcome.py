"""What the supervisor and ftlog say to each other once the job has its plan. This loads on any system."""

import os
import shutil
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from ftlog_probe.core.downloads import Refusal

STOP, DONE = "stop", "done"


@dataclass
class Outcome:
    """`failures` has the reason for each protection that was not to be had. `refused` is why the command would not start."""

    status: int = -9
    protection: str = ""
    refused: str = ""
    unmapped: str = ""  # a path that a protection could not show
    failures: dict[str, str] = field(default_factory=dict)
    refused_requests: list[Refusal] = field(default_factory=list)


def remove(folder: Path) -> None:
    """Also what a job or an overlay has made unreadable."""
    with suppress(OSError):
        folder.chmod(0o700)
    for parent, names, _ in os.walk(folder):
        for path in (os.path.join(parent, name) for name in names):
            if not os.path.islink(path):
                with suppress(OSError):
                    os.chmod(path, 0o700)
    shutil.rmtree(folder, ignore_errors=True)
