"""One rehearsal, from the command to what it found."""

import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from ftlog.base.files import shown_path
from ftlog.base.masking import is_secret_key, masked
from ftlog.diagnosis.findings import Evidence, Finding
from ftlog.diagnosis.rules.library import Library
from ftlog.diagnosis.silent import silent_faults
from ftlog.run.settings import Origin, Settings
from ftlog.sources.probe.folder import ProbeFolder
from ftlog.sources.probe.seen import origin_of
from ftlog_probe.core import events
from ftlog_probe.core.config import Config
from ftlog_repro.engine import account, controls, elsewhere, endings
from ftlog_repro.engine.crash import Crash, read_crash
from ftlog_repro.engine.installs import Installs
from ftlog_repro.engine.launch import SCRATCH_PREFIX, Launched, Terms, launch

Progress = Callable[[events.Event | str], None]  # a phrase says how the command starts again
Run = Callable[[Config, Terms], tuple[Launched, ProbeFolder]]
FIT = "whether it fits the GPU"
_ALWAYS_SKIPPED = ("the real weights, and so the loss", FIT)
_MOST_REFUSALS = 5
_SHARE_FOR_SWEEPS = 0.7
_SECONDS_AFTER_A_CRASH = 15  # a parent may wait for ever for a child that has died
_REFUSAL = "unexpected keyword argument"
_KILLED = "A Python process of the job was killed before its end, and the command's exit status does not show it."


@dataclass(frozen=True)
class Rehearsal:
    """`doubts` say why there is no verdict, and `gaps` what a run that came to its end has left untried.

    `row` is one training row, as stretches of text that are learnt or not.
    """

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
    gaps: tuple[str, ...] = ()

    @property
    def status(self) -> str:
        return "failed" if self.findings else "inconclusive" if self.doubts or self.gaps else "ok"

    @property
    def stages_passed(self) -> int:
        """A stage may come round again and fail then, as the rows do: first mapped, later collated."""
        return len({event.stage for event in self.journal.of(events.Staged) if event.has_passed})

    @property
    def needs(self) -> list[str]:
        """The packages that the machine that trains must have, and that stand-ins took the place of."""
        return list(dict.fromkeys(event.package for event in self.journal.of(events.Needed)))

    @property
    def notes(self) -> list[str]:
        difference = Installs.of(self.journal).difference()
        is_said = not difference or any(difference in doubt for doubt in self.doubts)
        return [*self.doubts, *self.gaps, *([] if is_said else [difference])]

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
            "needs": self.needs,
            "protection": self.protection,
            "memory": None,
            "notes": self.notes,
        }
        return dict(masked(result))


def rehearse(
    command: Sequence[str], config: Config, terms: Terms, library: Library, progress: Progress = lambda _: None
) -> Rehearsal:
    return controlled(partial(run_once, command, progress=progress), config, terms, library, progress)


def controlled(
    run: Run, config: Config, terms: Terms, library: Library, progress: Progress = lambda _: None
) -> Rehearsal:
    """Runs the command, and after a crash again without each change of ours that may have caused it."""

    def timed(config: Config, seconds: float) -> tuple[Launched, Rehearsal, float]:
        start = time.time()
        config = replace(config, sweep_deadline=start + _SHARE_FOR_SWEEPS * terms.seconds)
        launched, journal = run(config, replace(terms, seconds=seconds))
        return launched, judged(launched, journal, library), time.time() - start

    launched, result, seconds = timed(config, terms.seconds)
    tried: list[str] = []
    while result.crash:
        stage = next((name for name, state in result.stages.items() if state == "failed"), "")
        suspects = controls.controls_for(result.crash, result.journal, bool(result.offending_rows), stage)
        if not (control := next((each for each in suspects if str([*each.changes]) not in tried), None)):
            break
        tried.append(str([*control.changes]))
        if control.is_affordable:
            progress(control.purpose)
            changed = replace(config, **control.changes)
            ended, again, taken = timed(changed, min(terms.seconds, seconds + controls.MOST_SECONDS))
            if again.crash and controls.stays_open(control, result.crash, again.crash, again.journal):
                return judged(launched, result.journal, library, control.doubt)
            if again.crash or again.findings or again.settings.get("seen.finished"):
                config, launched, result, seconds = changed, ended, again, taken
                continue
        if control.doubt:
            return judged(launched, result.journal, library, control.doubt)
    return result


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


def judged(launched: Launched, journal: ProbeFolder, library: Library, doubt: str = "") -> Rehearsal:
    """`doubt` says why a crash may be the rehearsal's own."""
    settings, waiting = account.settings_of(journal), account.waiting_ranks(journal)
    doubts = [event.reason for event in journal.of(events.GaveUp)][:1]
    crash, findings = None, list[Finding]()
    if waiting:
        settings.put("seen.waiting", [event.operation for event in waiting], Origin("seen"))
    elif endings.failed_status(launched, journal) and not doubts:
        crash = read_crash(launched, settings, journal, library)
        crash = replace(crash, known_limit=crash.known_limit or doubt)
        if crash.known_limit:
            ending = crash.finding.evidence[0].text if crash.finding.evidence else launched.status
            doubts.append(f"{crash.known_limit} It ended with: {ending}")
        else:
            findings.append(crash.finding)
    elif launched.stopped and not doubts:
        doubts.append(f"The rehearsal was stopped, since {launched.stopped}.")
    elif endings.was_killed(journal) and not doubts:
        doubts.append(_KILLED)
    elif not doubts and (crash := _refused_and_caught(launched, journal, settings, library)):
        findings.append(crash.finding)
    elif not doubts:
        settings.put("seen.finished", True, Origin("seen"))
        doubts += _nothing_trained(launched, journal, settings)
    for finding in silent_faults(library, settings):
        is_hang = finding.role == "cause"
        findings.append(replace(finding, evidence=tuple(map(_standing, waiting))) if is_hang else finding)
    gaps = _gaps(journal, launched.output) if settings.get("seen.finished") else []
    left_out = [event.what for event in journal.of(events.Skipped)]
    left_out += ["the job's installs" for _ in journal.of(events.Installs)]
    left_out += [f"`{elsewhere.shown(event.command)}`, which failed here" for event in journal.of(events.ShellFailed)]
    left_out += [_unreached(event) for event in journal.of(events.Unreached) if not event.rank]
    left_out += [f"an observer of the settings ({event.what})" for event in journal.of(events.Fault)]
    skipped = (*dict.fromkeys(left_out), *map(str, launched.refused_requests[:_MOST_REFUSALS]), *_ALWAYS_SKIPPED)
    stages = account.stages_of(journal, has_failed=bool(waiting or (crash and not crash.known_limit)))
    rows = account.offending_rows(journal, settings) if findings else []
    return Rehearsal(
        settings, stages, tuple(findings), tuple(doubts), crash, account.sweeps(journal), rows,
        account.shown_row(journal), skipped, launched.protection, crash.output if crash else launched.output, journal,
        tuple(gaps),
    )  # fmt: skip


def _gaps(journal: ProbeFolder, output: bytes) -> list[str]:
    gaps = [
        f"The job ran to its end without {_unreached(event)}."
        for event in journal.of(events.Unreached)
        if event.is_periodic and not event.rank
    ]
    gaps += elsewhere.failed_jobs(journal, output)
    if any(not (event.is_whole or event.is_sample) for event in journal.of(events.Swept)):
        gaps.append(
            "The job ran to its end, but the time did not suffice to sweep all its rows. "
            "--timeout gives more, and --sweep asks for a sample."
        )
    return list(dict.fromkeys(gaps))


def _unreached(event: events.Unreached) -> str:
    where = f"{shown_path(event.place['path'])}:{event.place['line']}"
    return f"the code behind `{event.place['text']}` ({where}), not reached in {event.steps:,} steps"


def _refused_and_caught(launched: Launched, journal: ProbeFolder, settings: Settings, library: Library) -> Crash | None:
    """A job may print an error and end well. If it trained nothing, a keyword that a library refused is the reason."""
    if settings.get("seen.backward_passes") or _REFUSAL.encode() not in launched.output:
        return None
    crash = read_crash(launched, settings, journal, library)
    is_explained = crash.finding.confidence == "high" and any(_REFUSAL in each.text for each in crash.finding.evidence)
    return crash if is_explained and not crash.known_limit else None


def _nothing_trained(launched: Launched, journal: ProbeFolder, settings: Settings) -> list[str]:
    if not journal.of(events.Started):
        return ["The command started no Python that ftlog could see into, as with python -I or -S."]
    if settings.get("seen.backward_passes"):
        return []
    return [f"The command ran to its end, and trained nothing. {elsewhere.looked_for(journal, launched.links)}".strip()]


def _standing(event: events.Waiting) -> Evidence:
    origin, note = origin_of(event.place), f"rank {event.rank} waits in {event.operation}"
    return Evidence(origin.source or f"rank {event.rank}", origin.line, origin.text or event.operation, note)
