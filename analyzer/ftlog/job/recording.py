"""The folder of `ftlog run --record`: a case that is kept up to date, and beside it the probe's private files."""

import errno
import os
import threading
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ftlog.base.errors import InputError
from ftlog.base.files import write_whole
from ftlog.base.seal import sealed
from ftlog.diagnosis.findings import Report
from ftlog.job import earlier_recordings
from ftlog.job.earlier_recordings import ENDED_WELL, GITIGNORE
from ftlog.job.folder_lock import FolderLock
from ftlog.report.outputs import objection_to, write_output
from ftlog.run.case import dump_case
from ftlog.run.settings import Settings
from ftlog.sources.probe.folder import CASE, RECORDED, ProbeFolder
from ftlog.sources.probe.seen import memory_at_the_end, seen_settings
from ftlog_probe.core import events
from ftlog_probe.core.config import Config
from ftlog_probe.core.journal import BATCH

_POLL_SECONDS = 0.05
_MOST_ROWS = 32
_MOST_PLACES = 10_000
_MEMORY_WORDS = {
    "failure.peak_ram": "{} of RAM at most",
    "failure.peak_allocated": "{} on the GPU at most",
    "failure.last_allocated": "{} on the GPU at the end",
}
UNSEEN = (
    "ftlog could not see into the job. That needs Python 3.10 or later, without -I or -S, and PYTHONPATH passed on."
)


class Recording:
    """Raises OSError if none can be made, and then the folder is as it was. An earlier recording is set aside."""

    def __init__(self, folder: Path, watches_stalls: bool) -> None:
        self._place, self._lock = _free_place(folder)
        self.case, self._private = self._place / CASE, self._place / RECORDED
        self._has_ended = threading.Event()
        self._thread = threading.Thread(target=self._follow, daemon=True)
        self._notes = [] if self._place == folder else [f"{folder} was in use, or holds files that are not ftlog's."]
        try:
            self._earlier = earlier_recordings.set_aside(self._place)
        except OSError:
            self._lock.release()
            raise
        try:
            self._private.mkdir(0o700)
            self.folder = ProbeFolder(self._private)
            self.variables = self.folder.configure(Config(record=True, stall=watches_stalls))
            (self._private / GITIGNORE).write_text("*\n")  # the batches must not be committed by mistake
            self._write_case(Settings())
        except OSError:
            self.cancel()
            raise

    def cancel(self) -> None:
        """For a job that did not start."""
        with suppress(OSError):
            earlier_recordings.remove(self._place)
            if self._earlier:
                earlier_recordings.put_back(self._earlier)
        self._lock.release()

    def start(self) -> None:
        self._thread.start()

    def release(self) -> None:
        self._lock.release()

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
            with suppress(OSError):
                (self._private / ENDED_WELL).touch()
        try:
            self.case = write_output(self.case, dump_case(report.settings))
            notes.append(" ".join([*self._notes, f"The settings are in {self.case}."]))
        except InputError as error:
            notes.append(f"The recording is incomplete: {error}.")
        if report.cause and batches:
            notes[-1] += f" The last batches, which are your data, are in {self._private}; only you can read them."
        if self._earlier and os.path.exists(self._earlier):
            notes.append(f"The recording of the run before is now in {self._earlier}.")
        if not self.folder.of(events.Started):
            notes.append(UNSEEN)
        notes += [f"Part of the job went unrecorded ({event.what})." for event in self.folder.of(events.Fault)[:1]]
        return replace(report, notes=(*report.notes, *notes))

    def _failed_rows(self) -> list[str]:
        return [
            f"A loader last raised {event.exception} on the batch with index {', '.join(map(str, event.rows[:_MOST_ROWS]))}"
            f"{' and more' if event.rows[_MOST_ROWS:] else ''} of its dataset."
            for event in self.folder.of(events.LoaderFailed)[-1:]
            if event.rows
        ]

    def _follow(self) -> None:
        with suppress(OSError):
            earlier_recordings.prune(self._place)
        while not self._has_ended.wait(_POLL_SECONDS):
            self._lock.renew()
            self._update()

    def _update(self) -> None:
        with suppress(Exception):  # as a full disk; `close` tries again, and says so
            if self.folder.read():
                self._write_case(seen_settings(self.folder))

    def _write_case(self, settings: Settings) -> None:
        data = sealed(dump_case(settings).encode(errors="surrogateescape"), "hash")
        if not objection_to(self.case):
            write_whole(self.case, data)


def _memory(settings: Settings) -> list[str]:
    parts = [words.format(settings.get(key)) for key, words in _MEMORY_WORDS.items() if key in settings]
    return [f"Memory of the largest process: {', '.join(parts)}."] if parts else []


def _free_place(folder: Path) -> tuple[Path, FolderLock]:
    """The folder, or one inside it where another job or the user has taken a recording's names."""
    for number in range(1, _MOST_PLACES):
        place = folder / f"recording-{number}" if number > 1 else folder
        if place != folder and os.path.lexists(place) and not place.is_dir():
            continue
        place.mkdir(0o700, parents=True, exist_ok=True)
        try:
            lock = FolderLock(place)
        except BlockingIOError:
            continue
        with suppress(OSError):
            if earlier_recordings.is_movable(place):
                return place, lock
        lock.release()
    raise OSError(errno.EBUSY, "Too many jobs share it")
