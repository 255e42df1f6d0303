"""One rehearsal, from the command to what it found."""

import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ftlog.base.masking import is_secret_key, masked
from ftlog.diagnosis.findings import Evidence, Finding
from ftlog.diagnosis.rules.library import Library
from ftlog.diagnosis.silent import silent_faults
from ftlog.run.settings import Origin, Settings
from ftlog_repro.engine import account
from ftlog_repro.engine.crash import Crash, read_crash
from ftlog_repro.engine.journal import Entry, Journal
from ftlog_repro.engine.launch import SCRATCH_PREFIX, Launched, Terms, launch

FIT = "whether it fits the card"
_ALWAYS_SKIPPED = ("the real weights, and so the loss", FIT)
_MOST_REFUSALS = 5


@dataclass(frozen=True)
class Rehearsal:
    """`doubts` say why there is no verdict. `row` is one training row, as stretches of text that are learnt or not."""

    settings: Settings
    stages: dict[str, str]
    findings: tuple[Finding, ...]
    doubts: tuple[str, ...]
    crash: Crash | None
    sweeps: list[dict[str, Any]]
    offending_rows: list[dict[str, str]]
    row: list[tuple[str, bool]]
    skipped: tuple[str, ...]
    protection: str
    output: bytes
    journal: Journal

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
            "sweeps": [{key: value for key, value in sweep.items() if key != "extremes"} for sweep in self.sweeps],
            "row": [{"text": text, "learnt": is_learnt} for text, is_learnt in self.row],
            "not_exercised": list(self.skipped),
            "protection": self.protection,
            "memory": None,
            "notes": list(self.doubts),
        }
        return dict(masked(result))


def rehearse(
    command: Sequence[str], orders: Mapping[str, Any], terms: Terms, library: Library, progress: Callable[[Entry], None]
) -> Rehearsal:
    launched, journal = run_once(command, {**orders, "whole_evaluation": False}, terms, progress)
    if launched.status and not launched.stopped and ends_after_cut_evaluation(journal):
        # A metric may expect every row, and then the crash is the rehearsal's doing.
        progress({"kind": "again", "rank": 0})
        launched, journal = run_once(command, {**orders, "whole_evaluation": True}, terms, progress)
    return judged(launched, journal, library)


def run_once(
    command: Sequence[str], orders: Mapping[str, Any], terms: Terms, progress: Callable[[Entry], None]
) -> tuple[Launched, Journal]:
    with tempfile.TemporaryDirectory(prefix=SCRATCH_PREFIX, ignore_cleanup_errors=True) as scratch:
        journal = Journal(Path(scratch), orders)

        def watch() -> str:
            for entry in journal.read():
                progress(entry)
            return "there is no more to learn" if journal.of_kind("gave up") or account.waiting_ranks(journal) else ""

        launched = launch(command, journal.environment, Path(scratch), terms, watch)
        watch()
    return launched, journal


def ends_after_cut_evaluation(journal: Journal) -> bool:
    return any(not entry["is_training"] for entry in journal.of_kind("cut"))


def judged(launched: Launched, journal: Journal, library: Library) -> Rehearsal:
    settings, waiting = account.settings_of(journal), account.waiting_ranks(journal)
    doubts = [entry["reason"] for entry in journal.of_kind("gave up")][:1]
    crash, findings = None, list[Finding]()
    if waiting:
        settings.put("seen.waiting", [entry["operation"] for entry in waiting], Origin("seen"))
    elif launched.stopped and not doubts:
        doubts.append(f"The rehearsal was stopped, since {launched.stopped}.")
    elif launched.status and not doubts:
        crash = read_crash(launched, settings, journal, library)
        if crash.excuse:
            doubts.append(
                f"{crash.excuse} It ended with: {crash.finding.evidence[0].text if crash.finding.evidence else launched.status}"
            )
        else:
            findings.append(crash.finding)
    elif not doubts:
        settings.put("seen.finished", True, Origin("seen"))
        doubts += _nothing_trained(journal, settings)
    for finding in silent_faults(library, settings):
        is_hang = finding.role == "cause"
        findings.append(replace(finding, evidence=tuple(map(_standing, waiting))) if is_hang else finding)
    left_out = dict.fromkeys(entry["what"] for entry in journal.of_kind("skipped"))
    skipped = (*left_out, *map(str, launched.refused_requests[:_MOST_REFUSALS]), *_ALWAYS_SKIPPED)
    stages = account.stages_of(journal, has_failed=bool(waiting or (crash and not crash.excuse)))
    rows = account.offending_rows(journal, settings) if findings else []
    return Rehearsal(
        settings, stages, tuple(findings), tuple(doubts), crash, account.sweeps(journal), rows,
        account.shown_row(journal), skipped, launched.protection, crash.output if crash else launched.output, journal,
    )  # fmt: skip


def _nothing_trained(journal: Journal, settings: Settings) -> list[str]:
    if not journal.of_kind("started"):
        return ["The command started no Python that ftlog could see into, as with python -I or -S."]
    return [] if settings.get("seen.backward_passes") else ["The command ran to its end, and trained nothing."]


def _standing(entry: Entry) -> Evidence:
    origin, note = account.origin_of(entry["place"]), f"rank {entry['rank']} waits in {entry['operation']}"
    return Evidence(origin.source or f"rank {entry['rank']}", origin.line, origin.text or entry["operation"], note)
