"""`ftlog triage`."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import click

from ftlog.base.errors import InputError
from ftlog.base.words import first_few
from ftlog.cli.options import PATH, format_option, ignore_option, rules_option, show, show_json
from ftlog.diagnosis.rules.library import load_library
from ftlog.report.page import inert
from ftlog.triage import pools
from ftlog.triage.runs import examine_runs, find_runs
from ftlog.triage.summary import Summary, render_summary

_LARGEST_BATCH = 50
_MOST_NAMED = 5


@click.command()
@click.argument("folder", type=PATH, metavar="DIR")
@click.option("--workers", type=click.IntRange(1), help="Processes. One for each core, if left out.")
@click.option("--ray", "address", metavar="ADDRESS", help="Run on this Ray cluster, whose nodes see DIR too.")
@click.option("--exit-zero", is_flag=True, help="Exit with 0 even when runs failed.")
@rules_option
@ignore_option
@format_option
def triage(
    folder: Path,
    workers: int | None,
    address: str | None,
    exit_zero: bool,
    rule_folders: tuple[Path, ...],
    ignore: tuple[str, ...],
    output_format: str,
) -> None:
    """Group many runs by cause. Each file in DIR is a run, and so is each folder of rank logs.

    Exits with 0 if none failed, 1 if one did, 2 for bad input or if none failed and one could not be read.
    """
    load_library(rule_folders).require(ignore)
    runs, skipped = find_runs(folder)
    if skipped:
        names = inert(first_few(skipped, _MOST_NAMED))
        click.echo(f"Taken for data and not read: {names}. A name that ends in .log is always read.", err=True)
    if not runs:
        raise InputError(f"{folder} holds no logs; each file or folder in it should be one run")
    workers = workers or pools.core_count()
    size = max(min(len(runs) // (8 * workers), _LARGEST_BATCH), 1)
    batches = [runs[start : start + size] for start in range(0, len(runs), size)]
    work = partial(examine_runs, folder.resolve(), rule_folders=tuple(map(Path.resolve, rule_folders)), ignore=ignore)
    summary = Summary()
    with _progress(len(runs)) as advance:
        for verdicts in pools.on_ray(work, batches, address) if address else pools.on_cores(work, batches, workers):
            for verdict in verdicts:
                summary.add(verdict)
            advance(len(verdicts))
    if output_format == "json":
        show_json(summary.to_dict())
    else:
        show(render_summary(summary.to_dict()))
    failed, unreadable = summary.counts["failed"], summary.counts["unreadable"]
    if unreadable == len(runs):
        sys.exit(2)
    if exit_zero:
        return
    if failed:
        sys.exit(1)
    if unreadable:  # what was not read may have failed
        sys.exit(2)


@contextmanager
def _progress(runs: int) -> Iterator[Callable[[int], None]]:
    """The bar needs the system's terminal modules, so it is loaded only for a terminal."""
    label = f"Reading {runs:,} runs"
    if sys.stderr.isatty():
        with click.progressbar(length=runs, label=label, file=sys.stderr, show_pos=True) as bar:
            yield bar.update
    else:
        click.echo(label, err=True)
        yield lambda _: None
