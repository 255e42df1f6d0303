"""Holds a rehearsal against the failure of a real run."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ftlog.base.errors import InputError
from ftlog.base.sizes import format_size
from ftlog.diagnosis.analysis import diagnose
from ftlog.diagnosis.findings import UNKNOWN_CLASS
from ftlog.diagnosis.rules.library import Library
from ftlog.run import models
from ftlog.run.case import is_case_file, load_case
from ftlog.run.failure import Failure
from ftlog.run.settings import Settings
from ftlog.sources.log.events import Frame, Line
from ftlog.sources.logs import read_logs
from ftlog.sources.probe.folder import ProbeFolder
from ftlog_probe.core import events
from ftlog_repro.engine.crash import Crash, chain_of, frames_of
from ftlog_repro.engine.rehearsal import Rehearsal
from ftlog_repro.memory.forecast import Forecast
from ftlog_repro.memory.plan import gpu_bytes, logged_sizes
from ftlog_repro.proof.out_of_memory import describe
from ftlog_repro.verdict import allocation_likeness, is_candidate, likeness_of, verdict_on

_PLUMBING = re.compile(
    r"(?:^|/)(?:torch|accelerate|click|typer|fire|hydra|multiprocess|tqdm|IPython|ipykernel)/|/lib/python[\d.]+/(?!\w+-packages)"
    r"|^<|/bin/[\w-]+$|(?<!\.py)$"
)
_ONLY_ON_FAILURE = re.compile(r"(?i)raise|error|fail|handle|^<(?!module)")
_MAKES_ROWS = re.compile(r"torch/utils/data/|datasets/arrow_dataset")


@dataclass(frozen=True)
class Verdict:
    name: str
    reason: str


@dataclass(frozen=True)
class Logged:
    settings: Settings
    frames: tuple[Frame, ...]
    had_started: bool

    @classmethod
    def read(cls, path: Path, library: Library) -> "Logged":
        if path.suffix.lower() in (".yaml", ".yml") or is_case_file(path):
            settings = load_case(path)
            if "failure.class" not in settings and "failure.message" not in settings:
                raise InputError(f"{path} names no failure; give it failure.message, or pass the log itself")
            parts = (re.match(r"(.+?) in (\S+): ?(.*)", text) for text in settings.get("failure.frames") or ())
            frames = (Frame(each[1], 0, each[2], line := Line(str(path), 0, each[3]), line) for each in parts if each)
            return cls(settings, tuple(frames), had_started=True)
        transcripts, cells = read_logs([path], library.scanner)
        report = diagnose(transcripts, library, cells)
        if not report.cause:
            raise InputError(f"{path} shows no failure, so there is nothing to hold the rehearsal against")
        chain = chain_of(report.cause, transcripts)
        return cls(report.settings, frames_of(chain), any(each.started for each in transcripts))

    @property
    def class_id(self) -> str:
        return str(self.settings.get("failure.class", UNKNOWN_CLASS))

    @property
    def landmarks(self) -> list[Frame]:
        """The frames that say where the run was."""
        own = (each for each in self.frames if not _PLUMBING.search(each.path))
        return [each for each in own if each.function and not _ONLY_ON_FAILURE.search(each.function)]

    def phases(self, library: Library) -> list[str]:
        """For a run that ran out of memory, where its allocation is sought."""
        rule = library.rules.get(self.class_id)
        return list(rule.experiment.phases) if rule else []

    def points(self) -> list[dict[str, Any]]:
        """For the probe. The project may lie in another folder than it did, and a library in another environment."""
        return [
            {
                "file": "/".join(frame.path.split("/")[-1 if frame.is_users else -2 :]),
                "function": frame.function,
                "code": _code(frame) if frame.is_users else "",
            }
            for frame in self.landmarks
        ]


def judge(logged: Logged, run: Rehearsal, command: Sequence[str], library: Library, memory: Forecast | None) -> Verdict:
    if run.doubts:
        return Verdict("inconclusive", "The rehearsal did not get to an answer.")
    if run.crash:
        return _by_the_crash(logged, run.crash, run.journal, library)
    if not run.settings.get("seen.finished"):
        return Verdict(
            "inconclusive", "The ranks wait for each other here. A log cannot show that it was the same wait."
        )
    if memory and logged.phases(library):
        return _by_memory(logged, memory, library)
    if doubt := _beyond_a_rehearsal(logged, library) or _not_passed(logged, run, command):
        return Verdict("inconclusive", f"The rehearsal passes, which rules nothing out, since {doubt}.")
    return Verdict(
        "refuted", "The command as it is now passes the point at which the logged run failed, on all the rows."
    )


def _by_memory(logged: Logged, memory: Forecast, library: Library) -> Verdict:
    if not memory.estimate:
        return Verdict("inconclusive", f"There is no figure for the memory. {memory.doubt}")
    requested, in_use = logged_sizes(logged.settings)
    for nearest in filter(None, map(memory.estimate.nearest.get, logged.phases(library))):
        if (likeness := allocation_likeness(logged.settings, nearest)) == "same":
            return Verdict(verdict_on(likeness), f"{describe(nearest)} The log has {requested} with {in_use} in use.")
    figures = f"The command needs {format_size(memory.estimate.peak)}"
    logged_capacity = gpu_bytes(logged.settings)
    if (
        logged_capacity
        and (memory.estimate.capacity or 0) <= logged_capacity
        and memory.verdict == "fits"
        and not memory.notes
    ):
        return Verdict(
            "refuted", f"{figures} on its largest batch, and so fits the logged GPU of {format_size(logged_capacity)}."
        )
    return Verdict("inconclusive", f"{figures}, but no allocation of it matches the log's.")


def _by_the_crash(logged: Logged, crash: Crash, journal: ProbeFolder, library: Library) -> Verdict:
    likeness = likeness_of(logged.settings, crash.settings, library, crash.frames)
    if likeness == "another row" and not _is_refused_too(logged, crash, journal, library):
        reason = (
            "The rehearsal fails in the same place on another value, and nothing shows that this job refuses the log's."
        )
        return Verdict("inconclusive", reason)
    if (name := verdict_on(likeness)) == "confirmed":
        return Verdict(name, "The rehearsal meets the logged failure.")
    reason = "The rehearsal fails in a like way, but with another message or in another place."
    if not is_candidate(logged.settings, crash.finding.class_id, library):
        reason = f"The rehearsal meets another failure than the log's {logged.class_id}. Fix it, and rehearse again."
    elif likeness in ("unspecific", "unstated"):
        reason = "The rehearsal fails too, but the log says too little to tell that it is the same failure."
    return Verdict("inconclusive", reason)


def _is_refused_too(logged: Logged, crash: Crash, journal: ProbeFolder, library: Library) -> bool:
    """Whether this job fails on the value that the log quotes, as it did on the one that it met first."""
    own, rule = Failure.of(logged.settings), library.rules.get(crash.finding.class_id)
    if any(own.likeness(Failure.parse(each.message)) == "same" for each in journal.of(events.AlsoFails)):
        return True
    if not rule or own.likeness(crash.failure) != "other figures":
        return False
    pairs = [pair for pair in zip(_figures(own), _figures(crash.failure), strict=False) if pair[0] != pair[1]]
    if rule.quotes_a_row:
        classes = next((each.classes for each in journal.of(events.Crashed)), None)
        return all(there < 0 or there >= (classes or (here if here > 0 else math.inf)) for there, here in pairs)
    # The other figures are of whichever batch came first. The model's own limits must be the log's.
    sizes = map(crash.settings.number, ("seen.embedding_rows", "model.config.num_labels"))
    limits = {
        models.usable_positions(crash.settings),
        models.dimension(crash.settings, "max_position_embeddings"),
        *sizes,
    }
    return not any(here in limits for _, here in pairs)


def _figures(failure: Failure) -> list[int]:
    texts = (min(piece.values) for piece in failure.pieces if piece.kind == "figure")
    return [int(figure) for text in texts for figure in re.findall(r"-?\d+", text)]


def _beyond_a_rehearsal(logged: Logged, library: Library) -> str:
    rule = library.rules.get(logged.class_id)
    if not rule:
        in_rows = any(_MAKES_ROWS.search(frame.path) for frame in logged.frames)
        is_early = not logged.had_started and logged.frames and logged.frames[-1].is_users
        return "" if in_rows or is_early else "this error may depend on the machine, the weights or a later step"
    if not library.is_rehearsable(logged.class_id) or rule.is_general or Failure.of(logged.settings).is_kernel_assert:
        return f"{logged.class_id} may depend on the real GPU, weights or machine"
    if any(frame.function == "generate" for frame in logged.frames):
        return "the run failed while it generated, which a rehearsal cuts short"
    return ""


def _not_passed(logged: Logged, run: Rehearsal, command: Sequence[str]) -> str:
    if not logged.landmarks:
        return "the log has no traceback that shows where the run failed"
    passed = {event.point for event in run.journal.of(events.Passed)}
    if missed := [frame for index, frame in enumerate(logged.landmarks) if index not in passed]:
        return f"it never came to the log's place in {missed[0].function} of {Path(missed[0].path).name}"
    if not all(sweep.is_whole for sweep in run.sweeps):
        return "not all the rows were swept"
    if not run.sweeps and logged.had_started:
        return "the rows come from no DataLoader, and so were not swept"
    if "unexpected keyword" in str(logged.settings.get("failure.message")) and _is_still_passed(logged, run, command):
        return "the rejected argument is still passed, so the logged run had another release of the library"
    return ""


def _is_still_passed(logged: Logged, run: Rehearsal, command: Sequence[str]) -> bool:
    names = re.findall(r"'-{0,2}(\w+)'", str(logged.settings.get("failure.message")))
    from ftlog_repro.patch.project import Project  # its parsers are slow to load

    text = "\n".join(Project.used_by(command, run.journal).texts.values())
    return not names or any(re.search(rf"\b{name}(?:=|['\"]?:)|--{name}\b", text) for name in names)


def _code(frame: Frame) -> str:
    return frame.code.text.strip() if frame.code else ""
