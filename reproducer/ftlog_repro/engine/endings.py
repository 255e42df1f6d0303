"""How the job's Python processes ended, which its own exit status may hide."""

from contextlib import suppress

from ftlog.sources.probe.folder import ProbeFolder
from ftlog_probe.core import events
from ftlog_probe.core.journal import FATAL
from ftlog_repro.engine.launch import Launched


def add_fatal_signal(journal: ProbeFolder) -> None:
    """A process that a signal kills can write no event, only Python's own dump."""
    with suppress(OSError):
        if dump := (journal.path / FATAL).read_text("utf-8", "replace"):
            journal.events.append(events.Crashed(dump))


def first_crash(journal: ProbeFolder) -> events.Crashed | None:
    return next(iter(journal.of(events.Crashed)), None)


def failed_status(launched: Launched, journal: ProbeFolder) -> int:
    """The job's own, or else that of a process that failed behind a pipe or a parent. 0 if none failed."""
    own = 0 if launched.stopped else launched.status
    working = _working(journal)
    hidden = next((each.status for each in journal.of(events.Exited) if each.status and each.pid in working), 0)
    return own or hidden or int(first_crash(journal) is not None)


def was_killed(journal: ProbeFolder) -> bool:
    return bool(_working(journal) - {event.pid for event in journal.of(events.Exited)})


def hidden_traceback(launched: Launched, journal: ProbeFolder) -> bytes:
    """That of the first crash, unless the job's output and status show it as the one that ended the job."""
    if not (crash := first_crash(journal)):
        return b""
    went_on = any(isinstance(each, events.Started) for each in journal.events[journal.events.index(crash) :])
    opening = crash.message.strip().partition("\n")[0][:60] or "".join(crash.kinds[:1])
    is_shown = launched.status and not (launched.stopped or went_on) and opening.encode() in launched.output
    return b"" if is_shown else crash.traceback.encode(errors="replace")


def _working(journal: ProbeFolder) -> set[int]:
    """Those that load, train or evaluate. A pool kills its forked workers as a matter of course."""
    started = {event.pid for event in journal.of(events.Started)}
    return {event.pid for event in journal.of(events.Staged) if event.pid in started or event.stage == "train"}
