"""ftlog's side of the probe's folder: it writes the orders, and reads the journal as it grows."""

import copy
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ftlog.sources.probe.folder import python_path
from ftlog_probe.journal import JOURNAL, ORDERS, VARIABLE

Entry = dict[str, Any]


class Journal:
    def __init__(self, folder: Path, orders: Mapping[str, Any]) -> None:
        self.entries: list[Entry] = []
        self._path, self._read = folder / JOURNAL, 0
        self._path.touch()
        (folder / ORDERS).write_text(json.dumps(orders), "utf-8")
        # What brings the probe into a job.
        self.environment = {VARIABLE: str(folder), "PYTHONPATH": python_path()}

    def read(self) -> list[Entry]:
        """The entries that are new since the last call."""
        with self._path.open("rb") as file:
            file.seek(self._read)
            lines = [line for line in file if line.endswith(b"\n")]
        self._read += sum(map(len, lines))
        new = [json.loads(line) for line in lines]
        self.entries += new
        return new

    def taken(self) -> "Journal":
        """What has been read so far. This journal goes on without it."""
        earlier, self.entries = copy.copy(self), []
        return earlier

    def of_kind(self, kind: str) -> list[Entry]:
        return [entry for entry in self.entries if entry["kind"] == kind]
