"""One rehearsal, from the command to what it found."""

import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ftlog.base.masking import is_secret_key, masked
from ftlog.diagnosis.findings import Evidence, Finding
from ftlog.diagnosis.rules.library import Library
from ftlog.diagnosis.silent import silent_faults
from ftlog.run.settings import Origin, Settings
from ftlog.sources.probe.folder import ProbeFolder
from ftlog.sources.probe.seen import origin_of
from ftlog_probe.core import events
from ftlog_probe.core.config import Config
from ftlog_repro.engine import account, endings
from ftlog_repro.engine.crash import Crash, read_crash
from ftlog_repro.engine.launch import SCRATCH_PREFIX, Launched, Terms, launch

Progress = Callable[[events.Event | None], None]  # None says that the command starts again
FIT = "whether it fits the GPU"
_ALWAYS_SKIPPED = ("the real weights, and so the loss", FIT)
_MOST_REFUSALS = 5
_SECONDS_AFTER_A_CRASH = 15  # a parent may wait for ever for a child that has died
_KILLED = "A Python process of the job was killed before its end, and the command's exit status does not show it."


@dataclass(frozen=True)
class Rehearsal:
    """`doubts` say why there is no verdict. `row` is one training row, as stretches of text that are learnt or not."""

    settings: Settings
    stages: dict[str, str]
    findings: tuple[Finding, ...]
    doubts: tuple[str, ...]
    crash: Crash | None
    sweeps: list[account.Sweep]
    offending_rows: list[dict[str, str]]
    row: list[tuple[str, bool]]
    skipped: tuple[str, ...]
    protection: str
    output: bytes
    journal: ProbeFolder

    @property
    def status(self) -> str:
        return "failed" if self.findings else "inconclusive" if self.doubts else "ok"

    def to_dict(self) -> dict[str, Any]:
        settings = {key: value for key, value in self.settings.as_dict().items() if not is_secret_key(key)}
        result = {
            "schema": 1,
            "status": self.status,
            "settings": settings,
            "stages": self.stages,
            "findings": [finding.to_dict() for finding in self.findings],
            "offending_rows": self.offending_rows,
            "sweeps": [
                {key: value for key, value in vars(sweep).items() if key != "extremes"} for sweep in self.sweeps
            ],
            "row": [{"text": text, "learnt": is_learnt} for text, is_learnt in self.row],
            "not_exercised": list(self.skipped),
            "protection": self.protection,
            "memory": None,
            "notes": list(self.doubts),
        }
        return dict(masked(result))


def rehearse(
    command: Sequence[str], config: Config, terms: Terms, library: Library, progress: Progress = lambda _: None
) -> Rehearsal:
    launched, journal = run_once(command, config, terms, progress)
    if endings.failed_status(launched, journal) and ends_after_cut_evaluation(journal):
        # A metric may expect every row, and then the crash is the rehearsal's doing.
        progress(None)
        launched, journal = run_once(command, replace(config, whole_evaluation=True), terms, progress)
    return judged(launched, journal, library)


def run_once(
    command: Sequence[str], config: Config, terms: Terms, progress: Progress = lambda _: None
) -> tuple[Launched, ProbeFolder]:
    with tempfile.TemporaryDirectory(prefix=SCRATCH_PREFIX, ignore_cleanup_errors=True) as scratch:
        journal, crashes = ProbeFolder(Path(scratch)), list[float]()

        def watch() -> str:
            for event in journal.read():
                progress(event)
                if isinstance(event, events.Crashed):
                    crashes.append(time.monotonic())
            has_died = crashes and time.monotonic() - crashes[0] > _SECONDS_AFTER_A_CRASH
            is_over = has_died or journal.of(events.GaveUp) or account.waiting_ranks(journal)
            return "there is no more to learn" if is_over else ""

        launched = launch(command, journal.configure(config), Path(scratch), terms, watch)
        watch()
        endings.add_fatal_signal(journal)
    return launched, journal


def ends_after_cut_evaluation(journal: ProbeFolder) -> bool:
    return any(not event.is_training for event in journal.of(events.Cut))


def judged(launched: Launched, journal: ProbeFolder, library: Library) -> Rehearsal:
    settings, waiting = account.settings_of(journal), account.waiting_ranks(journal)
    doubts = [event.reason for event in journal.of(events.GaveUp)][:1]
    crash, findings = None, list[Finding]()
    if waiting:
        settings.put("seen.waiting", [event.operation for event in waiting], Origin("seen"))
    elif endings.failed_status(launched, journal) and not doubts:
        crash = read_crash(launched, settings, journal, library)
        if crash.known_limit:
            ending = crash.finding.evidence[0].text if crash.finding.evidence else launched.status
            doubts.append(f"{crash.known_limit} It ended with: {ending}")
        else:
            findings.append(crash.finding)
    elif launched.stopped and not doubts:
        doubts.append(f"The rehearsal was stopped, since {launched.stopped}.")
    elif endings.was_killed(journal) and not doubts:
        doubts.append(_KILLED)
    elif not doubts:
        settings.put("seen.finished", True, Origin("seen"))
        doubts += _nothing_trained(journal, settings)
    for finding in silent_faults(library, settings):
        is_hang = finding.role == "cause"
        findings.append(replace(finding, evidence=tuple(map(_standing, waiting))) if is_hang else finding)
    left_out = [event.what for event in journal.of(events.Skipped)]
    left_out += [f"an observer of the settings ({event.what})" for event in journal.of(events.Fault)]
    skipped = (*dict.fromkeys(left_out), *map(str, launched.refused_requests[:_MOST_REFUSALS]), *_ALWAYS_SKIPPED)
    stages = account.stages_of(journal, has_failed=bool(waiting or (crash and not crash.known_limit)))
    rows = account.offending_rows(journal, settings) if findings else []
    return Rehearsal(
        settings, stages, tuple(findings), tuple(doubts), crash, account.sweeps(journal), rows,
        account.shown_row(journal), skipped, launched.protection, crash.output if crash else launched.output, journal,
    )  # fmt: skip


def _nothing_trained(journal: ProbeFolder, settings: Settings) -> list[str]:
    if not journal.of(events.Started):
        return ["The command started no Python that ftlog could see into, as with python -I or -S."]
    return [] if settings.get("seen.backward_passes") else ["The command ran to its end, and trained nothing."]


def _standing(event: events.Waiting) -> Evidence:
    origin, note = origin_of(event.place), f"rank {event.rank} waits in {event.operation}"
    return Evidence(origin.source or f"rank {event.rank}", origin.line, origin.text or event.operation, note)
