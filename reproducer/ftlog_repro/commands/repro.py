"""`ftlog repro`."""

import sys
from dataclasses import replace
from pathlib import Path

import click

from ftlog.base.errors import CannotRunError, InputError
from ftlog.base.files import open_input
from ftlog.cli.options import PATH, format_option, model_option, script_option, show, show_json
from ftlog.diagnosis.analysis import analyze
from ftlog.diagnosis.rules.library import load_library
from ftlog.report.commands import rehearse_command, shell_command
from ftlog.report.outputs import refuse_overwrite, refuse_unwritable, write_output
from ftlog.run.case import is_case_file, load_case
from ftlog.run.settings import Settings
from ftlog.sources.gather import gather, given_model
from ftlog.sources.probe.folder import ProbeFolder
from ftlog.sources.script.text import ScriptText
from ftlog_repro.commands.options import show_progress, use_gpu, worker_options
from ftlog_repro.commands.text import APPLY_WITH, DECIDE_WITH, render_reproduction
from ftlog_repro.proof.replay import replayed
from ftlog_repro.proof.reproduce import reproduce
from ftlog_repro.results import Reproduction
from ftlog_repro.standin.attempts import Attempts
from ftlog_repro.standin.facts import Facts, use_model
from ftlog_repro.standin.limits import refuse_absurd
from ftlog_repro.standin.local_gpu import usable_gpu
from ftlog_repro.standin.worker import Worker, require_libraries

_ENGINES = ("cpu", "emulated", "cuda", "simulated")


@click.command()
@click.argument("source", type=PATH, metavar="CASE_OR_LOG")
@script_option
@model_option
@worker_options
@click.option("--data", type=PATH, help="Your rows, as JSON Lines, CSV, Parquet or text. The offending ones are named.")
@click.option(
    "--engine",
    type=click.Choice(_ENGINES),
    help="Where the stand-in runs. Chosen if left out.",
)
@click.option(
    "--patch", "patch_file", type=PATH, metavar="OUT.diff", help="Write a fix that passed as a diff to --script."
)
@click.option("--emit", "emit_file", type=PATH, metavar="OUT.py", help="Write the stand-in script here.")
@format_option
def repro(
    source: Path,
    script: Path | None,
    model: str | None,
    gpu: str | None,
    gpu_memory: int | None,
    data: Path | None,
    engine: str | None,
    rule_folders: tuple[Path, ...],
    download: bool,
    patch_file: Path | None,
    emit_file: Path | None,
    timeout: float,
    memory_limit: int,
    output_format: str,
) -> None:
    """Write a small stand-in for a failed run, test each candidate cause, then each fix.

    The case of `ftlog run --record` has its last batches beside it. Those are replayed first, to name the row.

    Exits with 0 for a confirmed or plausible cause whose fix passed, 1 otherwise, 2 for bad input,
    3 if it cannot run here.
    """
    if patch_file and not script:
        raise InputError("--patch needs the file to patch; add --script")
    refuse_overwrite([patch_file, emit_file], [source, script, data])
    refuse_unwritable([patch_file, emit_file])
    if data:
        open_input(data, "data").close()
    library, settings = load_library(rule_folders), _settings(source, script, model, rule_folders)
    refuse_absurd(settings)
    use_gpu(settings, gpu, gpu_memory)
    require_libraries()
    if engine == "cuda" and not usable_gpu():
        raise CannotRunError("the cuda engine needs a GPU and a CUDA build of torch; leave --engine out")
    with Worker(timeout, memory_limit, show_progress) as worker:
        facts = Facts(worker, library, download)
        # Each of these options asks for something that only the stand-in run has.
        recording = None if model or data or emit_file or engine not in (None, "cpu") else ProbeFolder.beside(source)
        result = replayed(recording, settings, facts) if recording else ""
        if isinstance(result, str):
            own = reproduce(settings, Attempts(facts), engine, data)
            result = replace(own, notes=(*filter(None, [result]), *own.notes))
    notes = [_write_patch(result, settings, script, patch_file)] if script and patch_file else []
    notes += [_write_script(result, emit_file)] if emit_file else []
    if result.best.verdict in ("plausible", "inconclusive") and library.is_rehearsable(result.best.class_id):
        notes.append(f"{DECIDE_WITH}{rehearse_command(source)}")
    result = replace(result, notes=(*result.notes, *notes))
    show_json(result.to_dict()) if output_format == "json" else show(render_reproduction(result))
    sys.exit(0 if result.is_solved else 1)


def _settings(source: Path, script: Path | None, model: str | None, rules: tuple[Path, ...]) -> Settings:
    if source.suffix.lower() not in (".yaml", ".yml") and not is_case_file(source):
        return analyze(source, script=script, model=model, rules=rules).settings
    settings = load_case(source)
    if script:
        settings.merge(gather([], ScriptText.of_file(script), Settings())[0])
    if model:
        use_model(settings, given_model(model).get("model.name"))
    return settings


def _write_patch(result: Reproduction, settings: Settings, script: Path, output: Path) -> str:
    from ftlog_repro.patch.reread import patch_for  # only a patch needs its parsers

    diff, note = patch_for(result.best, settings, script)
    if not diff:
        return f"No patch: {note}"
    output = write_output(output, diff)
    return f"{note} {APPLY_WITH}{shell_command('patch', script, output)}"


def _write_script(result: Reproduction, output: Path) -> str:
    if not result.best.script:
        return "Nothing was run, so there is no script to emit."
    output = write_output(output, result.best.script)
    return f"{output} holds the stand-in run."
