"""ftlog's side of the probe's folder: it writes the config, and reads the journal as it grows."""

import copy
import json
import os
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeVar

import ftlog_probe
from ftlog_probe.core import config, journal
from ftlog_probe.core.events import Event

Document = dict[str, Any]
Kind = TypeVar("Kind", bound=Event)
CASE, RECORDED = "case.yaml", "recorded"
BOOT = Path(ftlog_probe.__file__).parent / "boot"


def python_path() -> str:
    """The PYTHONPATH with which Python loads the probe as it starts."""
    return os.pathsep.join(filter(None, [str(BOOT), os.environ.get("PYTHONPATH")]))


class ProbeFolder:
    """A job may be killed in the middle of any write, so whatever cannot be read is passed over."""

    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        self.events: list[Event] = []
        self._read = 0

    @classmethod
    def beside(cls, case: Path) -> "ProbeFolder | None":
        """The recording that this case belongs to."""
        folder = cls(case.parent / RECORDED)
        return folder if case.name == CASE and folder.read() else None

    def configure(self, wanted: config.Config) -> dict[str, str]:
        """Returns the variables that bring the probe into a job."""
        for name in (journal.JOURNAL, journal.MOVED, journal.QUESTION):
            journal.write(str(self.path / name), b"")
        journal.write(str(self.path / config.FILE), json.dumps(asdict(wanted)).encode())
        variable = config.REAL_VARIABLE if wanted.record or wanted.stall else config.REHEARSAL_VARIABLE
        return {variable: str(self.path), "PYTHONPATH": python_path()}

    def read(self) -> list[Event]:
        """The events that are new since the last call."""
        data = b""
        with suppress(OSError), (self.path / journal.JOURNAL).open("rb") as file:
            file.seek(self._read)
            data = file.read()  # not by lines: one that is still being written would come in two parts
        whole = data[: data.rfind(b"\n") + 1]
        self._read += len(whole)
        new = [event for line in whole.splitlines() if (event := Event.parse(_parsed(line)))]
        self.events += new
        return new

    def taken(self) -> "ProbeFolder":
        """What has been read so far. This one goes on without it."""
        earlier, self.events = copy.copy(self), []
        return earlier

    def of(self, kind: type[Kind]) -> list[Kind]:
        return [event for event in self.events if isinstance(event, kind)]

    def files(self, suffix: str) -> list[Path]:
        return sorted(self.path.glob(f"rank*{suffix}"))

    def documents(self, suffix: str) -> list[Document]:
        """Those of which each process has one."""
        found = []
        for path in self.files(suffix):
            with suppress(OSError):
                found.append(_parsed(path.read_bytes()))
        return list(filter(None, found))


def _parsed(data: bytes) -> Document:
    try:
        return dict(json.loads(data))
    except (ValueError, TypeError):
        return {}
