"""`ftlog run --stall`: notices that nothing moves, asks the probe where each rank stands, and says so."""

import os
import threading
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from math import ceil, inf
from pathlib import Path

from ftlog.diagnosis.findings import Report
from ftlog.diagnosis.rules.library import Library
from ftlog.diagnosis.stall import Kind, Stall, Surroundings, judge
from ftlog.job.activity import Activity, busy_gpus
from ftlog.job.process import Job
from ftlog.job.process_tree import end_job, family_of, marked_with
from ftlog.report.page import inert
from ftlog.report.text import render_standing
from ftlog.run.settings import Origin
from ftlog.sources.probe.folder import Document, ProbeFolder
from ftlog.sources.probe.standing import has_logged, has_moved, others_work, standings
from ftlog_probe.core import config, events, journal

_TICK_SECONDS = 0.25
_CLOSE_SECONDS = 45  # a question to a broken driver may never return
_ANSWER_SECONDS, _SLOW_ANSWER_SECONDS = 1, 5
# How many times the limit must pass with no sign of work before --kill-on-stall acts.
_PATIENCE: dict[Kind, float] = {"deadlock": 1, "idle": 1, "silent": 3, "unclear": inf, "step": inf}
_HEADLINES: dict[Kind, str] = {
    "deadlock": "The job hangs",
    "idle": "The job seems to hang",
    "silent": "The job may hang",
    "unclear": "This may be a long silent step or a hang",
    "step": "This is a long silent step",
}


class StallWatch:
    """Time is counted in the watch's own ticks, so that hours under Ctrl-Z are no stall."""

    def __init__(self, folder: Path | None, job: Job, seconds: float, kills: bool) -> None:
        self._folder = ProbeFolder(folder) if folder else None
        self._job, self._limit, self._kills = job, seconds, kills
        self._now = self._moved_at = self._printed_at = self._worked_at = 0.0
        self._beat, self._output, self._questions = 0, job.output.progress(), 0
        self._current: Stall | None = None
        self._activity = Activity()
        self._notes: list[str] = []
        self._has_killed = False
        self._has_ended = threading.Event()
        self._thread = threading.Thread(target=self._keep_watch, daemon=True)
        self._thread.start()

    def close(self, report: Report, library: Library, ignore: Collection[str]) -> Report:
        """Once the job has ended. A stall becomes its cause only if it was killed for it, or could never have ended."""
        self._has_ended.set()
        self._thread.join(_CLOSE_SECONDS)
        report, stall = replace(report, notes=(*report.notes, *self._notes[-3:])), self._current
        if not stall or not (self._has_killed or report.cause):
            return report
        found = stall.finding(library)
        if found.class_id in ignore:
            return report
        if not (self._has_killed or stall.kind == "deadlock"):
            return (
                replace(report, findings=(*report.findings, replace(found, role="warning")))
                if stall.kind == "idle"
                else report
            )
        # What a job prints as ftlog kills it is ftlog's doing.
        later = [replace(each, role="consequence") if each.role == "cause" else each for each in report.findings]
        kept = [each for each in later if not (self._has_killed and each.role == "consequence")]
        for key in report.settings.section("failure"):
            report.settings.forget(f"failure.{key}")
        report.settings.put("failure.class", found.class_id, Origin("seen"))
        to_paste = "" if self._has_killed else report.to_paste
        return replace(report, status="failed", findings=(found, *kept), to_paste=to_paste)

    def _keep_watch(self) -> None:
        try:
            self._watch()
        except Exception as error:
            self._notes.append(f"The watch for stalls ended early: {error!r:.200}")
            self._say(f"ftlog: {inert(self._notes[-1])}")

    def _watch(self) -> None:
        before: list[Document] = []
        asked_at = 0.0
        while not self._has_killed and self._pass(_TICK_SECONDS):
            if self._now - max(self._moved_at, asked_at) < self._limit / 2:
                continue
            began, answers = self._now, self._ask(before)
            around = self._surroundings(answers)
            if self._moved_at > asked_at:
                before = []
            if has_logged(before, answers):
                self._printed_at = self._now
            if has_moved(before, answers):
                self._move()
            elif answers and not before:  # with nothing to compare, it may have worked until now
                self._worked_at = self._now
            elif self._job.pid:
                chosen = standings(before, answers)
                if not around.other_work and others_work(before, answers, chosen):
                    around = replace(around, other_work="at work")
                self._consider(judge(chosen, around))
            before, asked_at = answers, max(began, self._moved_at)

    def _pass(self, seconds: float) -> bool:
        """False once the job has ended."""
        for _ in range(round(seconds / _TICK_SECONDS)):
            if self._has_ended.wait(_TICK_SECONDS) or not self._job.pid:
                return False
            self._now += _TICK_SECONDS
            output, beat = self._job.output.progress(), self._beat
            if output != self._output:
                self._output, self._printed_at = output, self._now
            with suppress(OSError):
                beat = (self._folder.path / journal.MOVED).stat().st_mtime_ns if self._folder else 0
            if beat != self._beat:
                self._beat = beat
                self._move()
        return True

    def _move(self) -> None:
        if self._current:
            self._say("ftlog: the job moves again.")
        self._moved_at, self._current = self._now, None

    def _ask(self, before: list[Document]) -> list[Document]:
        """Waits a little longer while a rank, or a process that answered before, has not answered."""
        if not self._folder:
            return []
        self._questions += 1
        with suppress(OSError):  # where nothing can be written nobody answers, and the report says that
            for path in self._folder.files(journal.STANDING):
                path.unlink(missing_ok=True)
            os.truncate(self._folder.path / journal.QUESTION, self._questions)
        answers: list[Document] = []
        for _ in range(_SLOW_ANSWER_SECONDS):
            is_running = self._pass(_ANSWER_SECONDS)
            answers = [each for each in self._folder.documents(journal.STANDING) if each["question"] == self._questions]
            ranks = {each["rank"] for each in answers if each["ranks"] and each.get("is_whole")}
            has_ranks = len(ranks) >= max((each["ranks"] for each in answers), default=0)
            if not is_running or (has_ranks and len(answers) >= max(len(before), 1)):
                break
        return answers

    def _surroundings(self, answers: list[Document]) -> Surroundings:
        processes, ranks = set(family_of(pid) if (pid := self._job.pid) else ()), list[events.Rank]()
        if self._folder:
            processes |= set(marked_with(config.REAL_VARIABLE, str(self._folder.path)))
            self._folder.read()
            ranks = self._folder.of(events.Rank)
        work = self._activity.look(processes, {each["pid"] for each in answers}, {each.pid for each in ranks})
        return Surroundings(work, busy_gpus(), {each.number for each in ranks})

    def _consider(self, stall: Stall) -> None:
        if _PATIENCE[stall.kind] == inf:
            self._worked_at = self._now
        # A thread that logs now and then must not hide a deadlock. Any other job that prints is alive.
        quiet = self._now - max(self._moved_at, 0 if stall.kind == "deadlock" else self._printed_at)
        if quiet < self._limit:
            self._current = None
            return
        still = quiet if stall.kind == "deadlock" else min(quiet, self._now - self._worked_at)
        left = self._limit * _PATIENCE[stall.kind] - still if self._kills else inf
        is_due = left <= 0
        if _is_news(stall, self._current):
            headline = f"ftlog: nothing has moved for {quiet:,.0f} s. {_HEADLINES[stall.kind]}: {stall.summary}."
            notes = stall.notes if is_due else (*stall.notes, _outlook(left))
            self._say(render_standing(headline, stall.evidence, notes))
            self._notes.append(f"Nothing moved for {quiet:,.0f} s or more: {stall.summary}.")
        self._current = stall
        if is_due and (pid := self._job.pid):
            self._has_killed = True
            self._notes = [
                f"ftlog ended the job, as --kill-on-stall asks, after {quiet:,.0f} s in which nothing moved."
            ]
            self._say("ftlog: ending the job, as --kill-on-stall asks.")
            end_job(pid)

    def _say(self, text: str) -> None:
        self._job.output.say(f"\n{text}")


def _is_news(stall: Stall, last: Stall | None) -> bool:
    """A job that works is somewhere else at each look, which is not worth a message."""
    return not last or last.kind != stall.kind or (last.summary != stall.summary and stall.kind != "unclear")


def _outlook(seconds: float) -> str:
    if seconds == inf:
        return "It is left running."
    return f"It will be ended if nothing moves for {ceil(seconds):,} s more."
