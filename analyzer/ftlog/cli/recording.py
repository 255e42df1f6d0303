"""The folder of `ftlog run --record`: a case that is kept up to date, and beside it the probe's private files."""

import os
import shutil
import sys
import threading
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ftlog.base.errors import InputError
from ftlog.cli.outputs import write_output
from ftlog.diagnosis.findings import Report
from ftlog.run.case import dump_case
from ftlog.run.settings import Settings
from ftlog.sources.probe.folder import CASE, RECORDED, ProbeFolder
from ftlog.sources.probe.seen import memory_at_the_end, seen_settings
from ftlog_probe.journal import BATCH, ORDERS

_POLL_SECONDS = 0.05
_MOST_ROWS = 32
_MEMORY_WORDS = {
    "failure.peak_ram": "{} of RAM at most",
    "failure.peak_allocated": "{} on the card at most",
    "failure.last_allocated": "{} on the card at the end",
}
UNSEEN = (
    "ftlog could not see into the job. That needs Python 3.10 or later, without -I or -S, and PYTHONPATH passed on."
)


class Recording:
    """An earlier recording in the folder is replaced, and nothing else in it is touched."""

    def __init__(self, folder: Path) -> None:
        self.case, self._private = folder / CASE, folder / RECORDED
        self._has_ended = threading.Event()
        self._thread = threading.Thread(target=self._follow, daemon=True)
        is_ours = (self._private / ORDERS).is_file() and not self._private.is_symlink()
        if not is_ours and (taken := next(filter(os.path.lexists, (self.case, self._private)), None)):
            raise InputError(f"{taken} is not from a recording and would be overwritten; give --record another folder")
        try:
            folder.mkdir(0o700, parents=True, exist_ok=True)
            _claim(folder)
            if is_ours:
                shutil.rmtree(self._private)
            self._private.mkdir(0o700)
            (self._private / ".gitignore").write_text("*\n")  # the batches must not be committed by a slip
            (self._private / ORDERS).touch(0o600)
        except OSError as error:
            raise InputError(
                f"cannot record in {folder}: {error.strerror}; give --record a folder you can write to"
            ) from None
        self.folder = ProbeFolder(self._private)
        write_output(self.case, dump_case(Settings()))

    def start(self) -> None:
        self._thread.start()

    def seen(self) -> Settings:
        """Once the job has ended."""
        self._has_ended.set()
        self._thread.join()
        self._update()
        return seen_settings(self.folder)

    def close(self, report: Report) -> Report:
        """Completes the case with the failure, and says in the report what was kept."""
        batches, notes = self.folder.files(BATCH), list[str]()
        if report.cause:
            report.settings.merge(memory_at_the_end(self.folder))
            notes += [*self._failed_rows(), *_memory(report.settings)]
        else:  # with no failure to replay, there is no reason to keep the user's data
            for path in batches:
                with suppress(OSError):
                    path.unlink()
        try:
            write_output(self.case, dump_case(report.settings))
            notes.append(f"The settings are in {self.case}.")
        except InputError as error:
            notes.append(f"The recording is incomplete: {error}.")
        if report.cause and batches:
            notes[-1] += f" The last batches, which are your data, are in {self._private}; only you can read them."
        if not self.folder.of_kind("started"):
            notes.append(UNSEEN)
        notes += [f"Part of the job went unrecorded ({entry['what']})." for entry in self.folder.of_kind("fault")[:1]]
        return replace(report, notes=(*report.notes, *notes))

    def _failed_rows(self) -> list[str]:
        return [
            f"A loader last raised {entry['exception']} on the batch with index {', '.join(map(str, entry['rows'][:_MOST_ROWS]))}"
            f"{' and more' if entry['rows'][_MOST_ROWS:] else ''} of its dataset."
            for entry in self.folder.of_kind("loader failed")[-1:]
            if entry["rows"]
        ]

    def _follow(self) -> None:
        while not self._has_ended.wait(_POLL_SECONDS):
            self._update()

    def _update(self) -> None:
        with suppress(Exception):  # as a full disk; `close` tries again, and says so
            if self.folder.read():
                write_output(self.case, dump_case(seen_settings(self.folder)))


def _memory(settings: Settings) -> list[str]:
    parts = [words.format(settings.get(key)) for key, words in _MEMORY_WORDS.items() if key in settings]
    return [f"Memory of the largest process: {', '.join(parts)}."] if parts else []


def _claim(folder: Path) -> None:
    """For as long as ftlog lives, so that a second one cannot clear a recording that is under way."""
    if sys.platform == "win32":
        return
    import fcntl

    try:
        fcntl.flock(os.open(folder, os.O_RDONLY), fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise InputError(f"another ftlog is recording in {folder}; give each job its own folder") from None
    except OSError:  # a file system without locks
        pass
