"""`ftlog run`."""

import math
import os
import sys
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path

import click

from ftlog.base.errors import InputError
from ftlog.base.masking import mask
from ftlog.cli.analyze import repro_hint
from ftlog.cli.job import Job
from ftlog.cli.options import PATH, model_option, script_option, show_on_stderr, warn
from ftlog.cli.outputs import place_for, refuse_overwrite
from ftlog.cli.recording import Recording
from ftlog.cli.reporting import deliver, report_options
from ftlog.cli.shell_words import split_variables
from ftlog.cli.stalls import StallWatch
from ftlog.diagnosis.analysis import diagnose
from ftlog.diagnosis.rules.library import Library, load_library
from ftlog.sources.gather import given_model
from ftlog.sources.installed import installed_for
from ftlog.sources.log.commands import parse_flags
from ftlog.sources.log.source import EmptyLogError
from ftlog.sources.log.transcript import Transcript
from ftlog.sources.logs import read_logs
from ftlog.sources.probe.folder import CASE, ProbeFolder
from ftlog.sources.script.text import ScriptText


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("words", metavar="COMMAND...", nargs=-1, required=True, type=click.UNPROCESSED)
@click.option(
    "--record", type=PATH, metavar="DIR", help="Keep the job's real settings and last batches there, for `ftlog repro`."
)
@click.option(
    "--stall",
    type=click.FloatRange(min=1),
    metavar="SECONDS",
    help="Report where each rank stands once nothing has moved for that long.",
)
@click.option("--kill-on-stall", is_flag=True, help="Then end the job, if it hangs and shows no sign of work.")
@script_option
@model_option
@report_options
def run(
    words: tuple[str, ...],
    record: Path | None,
    stall: float | None,
    kill_on_stall: bool,
    script: Path | None,
    model: str | None,
    case: Path | None,
    rule_folders: tuple[Path, ...],
    ignore: tuple[str, ...],
    output_format: str,
    output: Path | None,
) -> None:
    """Run a job, pass its output through, and diagnose it: ftlog run -- python train.py

    The report goes to standard error. Exits with the job's own status.
    """
    if kill_on_stall and not stall:
        raise InputError("--kill-on-stall needs to know how long to wait; add --stall SECONDS")
    if stall and not math.isfinite(stall):
        raise InputError(f"--stall takes a number of seconds, not {stall}")
    assigned, command = split_variables(words)
    os.environ.update(assigned)
    found, arguments = find_script(command)
    refuse_overwrite([case, output], [script, found, *map(Path, command)])
    if record and os.path.realpath(record / CASE) in [os.path.realpath(path) for path in (case, output) if path]:
        raise InputError(f"{record / CASE} is named for two outputs; give each its own file")
    library, given = load_library(rule_folders), given_model(model)
    library.require(ignore)
    # Read now, since the file may be edited while the job runs.
    text = ScriptText.of_file(script) if script else _readable(found)
    cleanup, notes = ExitStack(), list[str]()
    recording = _recording(record, bool(stall), notes) if record else None
    folder, variables = (recording.folder.path, recording.variables) if recording else (None, {})
    if stall and not recording:
        folder, variables = _scratch_probe(cleanup)
    try:
        job = Job(command, variables)
    except OSError as error:
        cleanup.close()
        if recording:
            recording.cancel()
        warn(f"cannot start {command[0]!r}: {error.strerror}; check the command after --")
        sys.exit(127 if isinstance(error, FileNotFoundError) else 126)
    try:
        watch = StallWatch(folder, job, stall, kill_on_stall) if stall else None
        if recording:
            cleanup.callback(recording.release)
            recording.start()
        try:
            transcript = _read_output(job, library, keeps_text=output_format == "html")
        finally:
            status = job.wait()
        if status:
            given.merge(installed_for(command, transcript))
        if recording:
            given.merge(recording.seen())
        report = diagnose([transcript], library, text, given, status, ignore, parse_flags(arguments), command=command)
        report = replace(report, notes=(*report.notes, *job.output.relay.notes, *notes))
        report = watch.close(report, library, ignore) if watch else report
        report = recording.close(report) if recording else report
        case = case and place_for(case)
        hint = repro_hint(report, (), script, model, recording.case if recording else case)
        deliver(report, output_format, output, case, hint, after_job=True, show=show_on_stderr)
    except InputError as error:
        warn(str(error))
    except Exception as error:
        warn(f"no diagnosis: {mask(repr(error)):.300}")
    finally:  # the job's status matters more than its diagnosis
        cleanup.close()
        job.leave()


def _read_output(job: Job, library: Library, keeps_text: bool) -> Transcript:
    """A job's output may be its result and no log. Its status then decides alone, and the report says so."""
    transcript, is_read = Transcript(job.output.name), False
    try:
        transcript = read_logs([job.output], library.scanner, keeps_text=keeps_text)[0][0]
        is_read = not transcript.unread
    except InputError as error:
        is_read = isinstance(error, EmptyLogError)
    if not is_read:
        transcript.unread.clear()
        transcript.notes.append("Not all of the job's output could be read as a log, so this rests on its exit status.")
    return transcript


def find_script(command: Sequence[str]) -> tuple[Path | None, Sequence[str]]:
    """The script or the training config in a command line, and the arguments after it."""
    for suffixes in ((".py", ".ipynb"), (".yaml", ".yml", ".json")):
        for index, word in enumerate(command):
            previous = command[index - 1] if index else ""
            name = f"{word.replace('.', '/')}.py" if previous == "-m" else word
            is_launchers = previous in ("--config_file", "--deepspeed")
            if name.endswith(suffixes) and os.path.isfile(name) and not is_launchers:
                return Path(name), command[index + 1 :]
    return None, command


def _readable(path: Path | None) -> ScriptText | None:
    with suppress(Exception):  # a script that ftlog cannot read may still run
        return ScriptText.of_file(path) if path else None
    return None


def _recording(folder: Path, watches_stalls: bool, notes: list[str]) -> Recording | None:
    try:
        return Recording(folder, watches_stalls)
    except OSError as error:
        warn(f"cannot record in {folder}: {error.strerror}; the job runs without a recording")
        notes.append(f"Nothing was recorded in {folder}: {error.strerror}.")
        return None


def _scratch_probe(cleanup: ExitStack) -> tuple[Path | None, dict[str, str]]:
    """The probe's folder, and the variables that bring the probe into the job."""
    try:
        scratch = tempfile.TemporaryDirectory(prefix="ftlog-", ignore_cleanup_errors=True)
        folder = ProbeFolder(Path(cleanup.enter_context(scratch)))
        return folder.path, folder.order(record=False, stall=True)
    except OSError as error:
        warn(f"cannot write a temporary folder: {error.strerror}; a stall is reported without its place")
        return None, {}
