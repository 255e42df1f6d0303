"""One run of many: which files it has, and the little that is kept of its diagnosis."""

import hashlib
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from ftlog.base.errors import InputError
from ftlog.base.masking import masked
from ftlog.diagnosis.analysis import diagnose
from ftlog.diagnosis.findings import UNKNOWN_CLASS, Finding
from ftlog.diagnosis.rules.library import Library, load_library
from ftlog.sources.log.hosts import hosts_in
from ftlog.sources.log.names import is_lost_log
from ftlog.sources.log.source import hides_log
from ftlog.sources.log.transcript import Transcript
from ftlog.sources.logs import read_logs
from ftlog.sources.script.text import ScriptText
from ftlog.triage.data_files import could_be_log, is_data

# What differs between two runs that died the same way: paths, addresses, sizes and other numbers.
_INCIDENTAL = re.compile(r"[^\s'\"]*[/\\][^\s'\"]*|\b(?:0x)?[0-9a-f]{8,}\b|\d[\d,.]*(?: ?[KMGT]i?B| bytes)?")


@dataclass(frozen=True)
class Verdict:
    """`status` is a report's, or "unreadable" if what was not read may hide a failure. `problems` name those files."""

    run: str
    status: str
    fingerprint: str = ""
    cause: dict[str, Any] | None = None
    hosts: tuple[str, ...] = ()
    problems: tuple[tuple[str, str], ...] = ()


def find_runs(folder: Path) -> tuple[list[str], list[str]]:
    """The runs, and the files that could have been runs but look like data."""
    try:
        entries = sorted(folder.iterdir())
    except OSError as error:
        raise InputError(f"cannot list {folder}: {error.strerror}; give a folder of logs") from None
    runs: list[str] = []
    skipped: list[str] = []
    for entry in filter(could_be_log, entries):
        (skipped if is_data(entry, folder) else runs).append(entry.name)
    return runs, skipped


def examine_runs(
    folder: Path, names: Sequence[str], rule_folders: tuple[Path, ...], ignore: tuple[str, ...]
) -> list[Verdict]:
    """The unit of work, on a core here or on a node of a cluster."""
    verdicts = []
    for name in names:
        try:
            verdicts.append(_examine(folder, name, _library(rule_folders), ignore))
        except Exception as error:  # one run must not cost the others
            reason = (
                str(error)
                if isinstance(error, InputError | OSError)
                else f"ftlog failed on it with a {type(error).__name__}"
            )
            verdicts.append(Verdict(name, "unreadable", problems=((name, reason),)))
    return verdicts


_library = cache(load_library)


def _examine(folder: Path, name: str, library: Library, ignore: tuple[str, ...]) -> Verdict:
    path = folder / name
    files, problems = _files_in(path, folder) if path.is_dir() else ([path], [])
    is_partly_read = bool(problems)
    scripts = [file for file in files if file.suffix == ".py"]
    script = None
    with suppress(InputError):  # a script that is empty or too large does not cost the run its diagnosis
        script = ScriptText.of_file(scripts[0]) if len(scripts) == 1 else None
    transcripts: list[Transcript] = []
    for file in files:
        # A rank that printed nothing is no problem, and neither are the checkpoints beside the logs.
        if file != path and (is_data(file, folder) or (file.is_file() and not file.stat().st_size)):
            continue
        try:
            if not file.is_file():  # reading a pipe could wait for ever
                raise InputError(f"{file} is not a readable file")
            read, cells = read_logs([file], library.scanner)
            transcripts += read
            script = script or cells
        except InputError as error:
            is_partly_read |= hides_log(error, file.name)
            problems.append((str(file.relative_to(folder)), str(error).replace(f"{folder}{os.sep}", "")))
    if not transcripts:
        return Verdict(name, "unreadable", problems=tuple(problems) or ((name, f"{path} holds no log"),))
    for transcript in transcripts:  # listed here, so that they do not stop the diagnosis
        source = os.path.relpath(transcript.source, folder)
        problems += [(source, reason.replace(f"{folder}{os.sep}", "")) for reason in transcript.unread]
        is_partly_read |= bool(transcript.unread)
        transcript.unread = []
    report = diagnose(transcripts, library, script, ignore=ignore)
    if not report.cause:
        return Verdict(name, "unreadable" if is_partly_read else report.status, problems=tuple(problems))
    hosts = hosts_in(line for each in transcripts for seen in each.lines for line in (seen.event, seen.latest))
    evidence = tuple(replace(item, source=os.path.relpath(item.source, folder)) for item in report.cause.evidence)
    cause = masked(replace(report.cause, evidence=evidence).to_dict())
    return Verdict(name, "failed", fingerprint(report.cause), cause, tuple(hosts), tuple(problems))


def _files_in(run: Path, folder: Path) -> tuple[list[Path], list[tuple[str, str]]]:
    """Its files with the links to logs that are gone, and a problem for each folder that cannot be listed."""
    errors: list[OSError] = []
    paths = (Path(parent, name) for parent, _, names in os.walk(run, onerror=errors.append) for name in names)
    files = sorted(path for path in paths if path.is_file() or is_lost_log(path.relative_to(folder).parts))
    closed = ((os.path.relpath(error.filename, folder), error.strerror) for error in errors)
    return files, [(name, f"cannot list {name}: {reason}") for name, reason in closed]


def fingerprint(cause: Finding) -> str:
    """The same for the same failure, whatever its numbers, paths, rank and log format."""
    places = [item.note.rpartition(" in ")[2] for item in cause.evidence if item.note.startswith("your deepest frame")]
    parts = [cause.class_id, _INCIDENTAL.sub("#", cause.summary), *(places if cause.class_id == UNKNOWN_CLASS else ())]
    return hashlib.sha256("\n".join(parts).encode(errors="replace")).hexdigest()[:12]
