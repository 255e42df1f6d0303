"""`ftlog run`."""

import math
import os
import sys
from contextlib import suppress
from pathlib import Path

import click

from ftlog.base.errors import InputError
from ftlog.base.masking import mask
from ftlog.cli.analyze import repro_hint
from ftlog.cli.options import PATH, model_option, script_option
from ftlog.cli.reporting import deliver, report_options
from ftlog.diagnosis.rules.library import load_library
from ftlog.job.command_line import find_script, split_variables
from ftlog.job.supervisor import Supervisor
from ftlog.report.outputs import place_for, refuse_overwrite
from ftlog.report.stderr import show_on_stderr, warn
from ftlog.sources.gather import given_model
from ftlog.sources.probe.folder import CASE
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
    found, _ = find_script(command)
    refuse_overwrite([case, output], [script, found, *map(Path, command)])
    if record and os.path.realpath(record / CASE) in [os.path.realpath(path) for path in (case, output) if path]:
        raise InputError(f"{record / CASE} is named for two outputs; give each its own file")
    library, given = load_library(rule_folders), given_model(model)
    library.require(ignore)
    # Read now, since the file may be edited while the job runs.
    text = ScriptText.of_file(script) if script else _readable(found)
    try:
        supervisor = Supervisor(command, record, stall, kill_on_stall)
    except OSError as error:
        warn(f"cannot start {command[0]!r}: {error.strerror}; check the command after --")
        sys.exit(127 if isinstance(error, FileNotFoundError) else 126)
    try:
        report = supervisor.diagnose(library, text, given, ignore, keeps_text=output_format == "html")
        case = case and place_for(case)
        hint = repro_hint(report, (), script, model, supervisor.recording.case if supervisor.recording else case)
        deliver(report, output_format, output, case, hint, after_job=True, show=show_on_stderr)
    except InputError as error:
        warn(str(error))
    except Exception as error:
        warn(f"no diagnosis: {mask(repr(error)):.300}")
    finally:  # the job's status matters more than its diagnosis
        supervisor.leave()


def _readable(path: Path | None) -> ScriptText | None:
    with suppress(Exception):  # a script that ftlog cannot read may still run
        return ScriptText.of_file(path) if path else None
    return None
