"""`ftlog rehearse`."""

import sys
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import click

from ftlog.base.errors import CannotRunError, InputError
from ftlog.base.masking import mask, masked
from ftlog.base.sizes import parse_size
from ftlog.cli.options import PATH, format_option, read_size, rules_option, show, show_json
from ftlog.diagnosis.rules.library import load_library
from ftlog.report.outputs import refuse_overwrite, refuse_unwritable, write_output
from ftlog.run.gpus import find_gpu
from ftlog.run.settings import Settings
from ftlog_probe.core import events
from ftlog_probe.core.config import Config
from ftlog_repro.commands.options import EXIT_STATUS, gpu_options, show_progress, use_gpu
from ftlog_repro.commands.rehearsal_text import render_rehearsal
from ftlog_repro.engine import notebooks, rehearsal
from ftlog_repro.engine.attempts import Attempts
from ftlog_repro.engine.cluster.allocation import asked_by
from ftlog_repro.engine.cluster.gpus import with_gpus_of
from ftlog_repro.engine.launch import Terms
from ftlog_repro.engine.maps import read_maps
from ftlog_repro.memory.forecast import Forecast
from ftlog_repro.memory.head_start import HeadStart
from ftlog_repro.memory.plan import gpu_bytes, logged_request
from ftlog_repro.memory.rehearsed import measure, with_headroom, with_memory
from ftlog_repro.proof.against import Logged, judge

_STAGE_WORDS = {
    "load": "loading",
    "data": "preparing the rows",
    "train": "training",
    "evaluate": "evaluating",
    "save": "saving",
}
_BAR_WIDTH = 24
_FIRST_LINE_SECONDS, _MOST_SECONDS_A_LINE = 5, 60


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("command", nargs=-1, required=True, metavar="-- COMMAND...")
@gpu_options
@click.option(
    "--gpus", type=click.IntRange(1, 1024), help="The GPUs of one machine.  [default: as in a Slurm header, or 1]"
)
@click.option("--largest", is_flag=True, help="Also find the largest batch and length that fit. Takes longer.")
@click.option(
    "--download", is_flag=True, help="Fetch the configs, tokenizers and data that the command names. Never weights."
)
@click.option(
    "--map",
    "map_options",
    multiple=True,
    metavar="PATH=HERE",
    help="Show a file or folder of this machine, or a model's hub id, at a path that the job uses.",
)
@click.option(
    "--unprotected", is_flag=True, help="Run even where the kernel cannot protect your files. They may be overwritten."
)
@click.option(
    "--sweep",
    type=click.FloatRange(0.1, 1e6),
    metavar="SECONDS",
    help="Go through only a sample of each set of rows, for this long.  [default: all rows]",
)
@click.option(
    "--timeout",
    type=click.FloatRange(0, 1e6, min_open=True),
    default=480,
    show_default=True,
    metavar="SECONDS",
    help="For the whole job.",
)
@click.option(
    "--memory-limit",
    metavar="SIZE",
    default="12GiB",
    show_default=True,
    callback=read_size,
    help="RAM for the whole job.",
)
@click.option("--against", type=PATH, metavar="LOG_OR_CASE", help="Say whether this failure of a real run is met.")
@click.option(
    "--patch", "patch_file", type=PATH, metavar="OUT.diff", help="Fix what is found, and write the diff here."
)
@click.option("--log", "log_file", type=PATH, metavar="OUT.log", help="Write the job's output here.")
@rules_option
@format_option
def rehearse(
    command: tuple[str, ...],
    gpu: str | None,
    gpu_memory: int | None,
    gpus: int | None,
    largest: bool,
    download: bool,
    map_options: tuple[str, ...],
    unprotected: bool,
    sweep: float | None,
    timeout: float,
    memory_limit: int,
    against: Path | None,
    patch_file: Path | None,
    log_file: Path | None,
    rule_folders: tuple[Path, ...],
    output_format: str,
) -> None:
    """Run your own command or notebook briefly, with no GPU and no weights, where it can change nothing.

    Exits with 0 if it ran to its end and nothing was found, 1 for something found, 2 for bad input,
    3 if it cannot tell or cannot run here.
    """
    _require_posix()
    if patch_file and unprotected:
        raise InputError("--patch tries its edits on protected copies of your files; leave --unprotected out")
    if map_options and unprotected:
        raise InputError("--map changes only the job's protected view of your files; leave --unprotected out")
    if largest and not (gpu or gpu_memory):
        raise InputError("--largest needs a GPU; add --gpu or --gpu-memory")
    refuse_overwrite([patch_file, log_file], [against, *map(Path, command)])
    refuse_unwritable([patch_file, log_file])
    maps, hosted = read_maps(map_options), notebooks.hosted_folders(command)
    library = load_library(rule_folders)
    logged = Logged.read(against, library) if against else None
    ran_out = logged.settings if logged and logged.phases(library) else None
    if ran_out and not (gpu or gpu_memory):
        gpu, gpu_memory = ran_out.get("gpu.name"), gpu_bytes(ran_out)
    config = replace(_pretending(gpu, gpu_memory), gpu_count=gpus or 1, download=download, sweep_seconds=sweep)
    config = replace(config, is_gpu_stated=bool(gpu or gpu_memory or gpus), is_count_stated=bool(gpus))
    config = replace(config, lists_sources=bool(patch_file or against), lists_sites=bool(gpu or gpu_memory or ran_out))
    config = with_gpus_of(asked_by(command), config)
    mapped = [link.path for link in maps.links]
    config = replace(config, is_protected=not unprotected, mapped=mapped, mapped_models=maps.models)
    links = (*(link for link in hosted if link.path not in mapped), *maps.links)
    terms = Terms(timeout, memory_limit, download, unprotected, links=links, shares_cores=config.lists_sites)
    show_progress("starting the command")
    points = logged.points() if logged else []
    memory = patch = None
    request = logged_request(ran_out) if ran_out else None
    with HeadStart(command, replace(config, logged_request=request), terms) as ahead:
        progress = _Progress(ahead.follow if config.lists_sites else None)
        small = result = rehearsal.rehearse(command, replace(config, points=points), terms, library, progress)
        if config.lists_sites and small.settings.get("seen.finished") and not small.doubts:
            show_progress("again at full size, for the memory")
            memory = measure(command, config, terms, small, request, ahead)
    if memory and largest:
        memory = with_headroom(memory, small, partial(measure, command, config, terms, small), show_progress)
    if memory:
        result = with_memory(small, memory, library)
    verdict = judge(logged, small, command, library, memory) if logged else None
    if patch_file:
        from ftlog_repro.patch.rehearsed import find_patch  # only a patch needs its parsers

        with Attempts(command, config, terms, library, small) as attempts:
            unmeasured = Forecast() if gpu or gpu_memory else None
            patch = find_patch(command, small, attempts, show_progress, memory or unmeasured)
        if patch.diff:
            patch_file = write_output(patch_file, patch.diff)
    if output_format == "json":
        more = {"verdict": verdict.name, "reason": verdict.reason} if verdict else {}
        more |= patch.to_dict() if patch else {}
        show_json(result.to_dict() | masked(more) | {"memory": memory and memory.to_dict()})
    else:
        show(render_rehearsal(result, memory, verdict, patch, patch_file))
    if log_file:
        write_output(log_file, mask(result.output.decode(errors="replace")))
    is_open = verdict and verdict.name == "inconclusive" and not result.findings
    sys.exit(EXIT_STATUS["inconclusive" if is_open else result.status])


def _require_posix() -> None:
    try:
        import fcntl  # noqa: F401
    except ImportError:
        raise CannotRunError("rehearse cannot run on Windows; run it under WSL 2, or use ftlog check") from None


def _pretending(name: str | None, memory: int | None) -> Config:
    name = name or Config.gpu_name
    use_gpu(Settings(), name, memory)
    gpu = find_gpu(name)
    size = parse_size(str(gpu and gpu.memory))
    capability = gpu.capability if gpu else Config.gpu_capability
    return Config(gpu_name=name, gpu_capability=capability, gpu_memory=memory or (size.bytes if size else 0))


class _Progress:
    """Each stage once, and for a sweep that takes a while a bar, or in a log a line now and then."""

    def __init__(self, follow: rehearsal.Progress | None = None) -> None:
        self._follow = follow
        self._said: set[str] = set()
        self._has_bar = False
        self._next_line, self._pause = 0.0, _FIRST_LINE_SECONDS

    def __call__(self, event: events.Event | str) -> None:
        if self._follow:
            self._follow(event)
        if self._has_bar and isinstance(event, str | events.Swept | events.Staged):
            click.echo(err=True)
            self._has_bar = False
        if isinstance(event, str):
            self._said.clear()
            show_progress(f"again {event}")
        elif event.rank:
            return
        elif isinstance(event, events.Sweeping):
            self._show_sweep(event.rows, event.total)
        elif isinstance(event, events.Staged) and event.stage not in self._said:
            self._said.add(event.stage)
            show_progress(_STAGE_WORDS[event.stage])

    def _show_sweep(self, rows: int, total: int | None) -> None:
        count, now = f"{rows:,}{f' of {total:,}' if total else ''} rows", time.monotonic()
        if sys.stderr.isatty():
            bar = f"[{'#' * min(_BAR_WIDTH * rows // total, _BAR_WIDTH):<{_BAR_WIDTH}}] " if total else ""
            click.echo(f"\r... sweeping {bar}{count}", err=True, nl=False)
            self._has_bar = True
        elif now >= self._next_line:
            if self._next_line:
                show_progress(f"sweeping: {count}")
            self._next_line, self._pause = now + self._pause, min(2 * self._pause, _MOST_SECONDS_A_LINE)
