"""`ftlog check`."""

import sys
from pathlib import Path

import click

from ftlog.base.errors import InputError
from ftlog.cli.options import PATH, format_option, model_option, show, show_json
from ftlog.diagnosis.rules.library import load_library
from ftlog.run.case import is_case_file, load_case
from ftlog.run.settings import Origin, Settings
from ftlog.sources.config.sharding import read_named_files, use_sharding
from ftlog.sources.gather import gather, given_model
from ftlog.sources.script.reader import Script
from ftlog.sources.script.text import ScriptText
from ftlog_probe.device.meta.allocator import has_expandable_segments
from ftlog_repro.commands.options import EXIT_STATUS, show_progress, use_gpu, worker_options
from ftlog_repro.commands.text import render_preflight
from ftlog_repro.memory.plan import EXPANDABLE
from ftlog_repro.proof.preflight import preflight
from ftlog_repro.standin.attempts import Attempts
from ftlog_repro.standin.facts import Facts, use_model
from ftlog_repro.standin.limits import refuse_absurd
from ftlog_repro.standin.local_gpu import local_gpu
from ftlog_repro.standin.worker import Worker, require_libraries


@click.command()
@click.argument("source", type=PATH, metavar="SCRIPT_OR_CASE")
@model_option
@worker_options
@click.option("--gpus", type=click.IntRange(1, 1024), help="The number of GPUs that the run is spread over.")
@click.option("--sharding", type=PATH, metavar="FILE", help="The accelerate or DeepSpeed config that it starts with.")
@click.option("--largest", is_flag=True, help="Also find the largest batch and length that fit. Takes longer.")
@format_option
def check(
    source: Path,
    model: str | None,
    gpu: str | None,
    gpu_memory: int | None,
    rule_folders: tuple[Path, ...],
    download: bool,
    timeout: float,
    memory_limit: int,
    gpus: int | None,
    sharding: Path | None,
    largest: bool,
    output_format: str,
) -> None:
    """Before a launch, find the failures that a script will meet, and its peak memory.

    Exits with 0 for nothing found, 1 for something found, 2 for bad input, 3 if it cannot tell or cannot run here.
    """
    library = load_library(rule_folders)
    settings, script = _read(source, model)
    if sharding:
        use_sharding(settings, sharding)
    read_named_files(settings, source.parent)
    if gpus:
        settings.put("gpu.count", gpus, Origin("given"))
    if script and has_expandable_segments():  # it is about to run here
        settings.put(EXPANDABLE, True, Origin("given"))
    refuse_absurd(settings)
    use_gpu(settings, gpu, gpu_memory)
    if not (settings.is_fact("gpu.name") or settings.is_fact("gpu.memory")) and (found := local_gpu()):
        settings.put("gpu.name", found.name, Origin("given"))
        settings.put("gpu.memory", f"{found.total_bytes} bytes", Origin("given"))
    if largest and not ("gpu.name" in settings or "gpu.memory" in settings):
        raise InputError("--largest needs a GPU; add --gpu or --gpu-memory")
    require_libraries()
    with Worker(timeout, memory_limit, show_progress) as worker:
        result = preflight(settings, script, Attempts(Facts(worker, library, download)), largest)
    show_json(result.to_dict()) if output_format == "json" else show(render_preflight(result))
    sys.exit(EXIT_STATUS[result.status])


def _read(source: Path, model: str | None) -> tuple[Settings, Script | None]:
    script = None
    # A training config is YAML or JSON too, and has no version.
    if is_case_file(source):
        settings = load_case(source)
        if model:
            use_model(settings, given_model(model).get("model.name"))
    else:
        settings, script = gather([], ScriptText.of_file(source), given_model(model))
    is_program = script and script.reading.whole  # its training may be in a file that it imports
    if not is_program and not any(key.startswith(("model.", "training.", "loop")) for key in settings):
        raise InputError(f"{source} shows no training run; give a training script, or a case with a model")
    return settings, script
