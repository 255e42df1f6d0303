"""Options that `repro` and `check` share."""

from collections.abc import Callable
from typing import Any

import click

from ftlog.base.errors import InputError
from ftlog.cli.options import read_size, rules_option
from ftlog.report.page import inert
from ftlog.run import gpus
from ftlog.run.settings import Origin, Settings

EXIT_STATUS = {"ok": 0, "failed": 1, "inconclusive": 3}


def gpu_options(command: Callable[..., Any]) -> Callable[..., Any]:
    memory = click.option("--gpu-memory", metavar="SIZE", callback=read_size, help="The GPU's memory, such as 24GiB.")
    return click.option("--gpu", metavar="NAME", help="The GPU, such as T4 or 'A100 80GB'.")(memory(command))


def worker_options(command: Callable[..., Any]) -> Callable[..., Any]:
    options = (
        gpu_options,
        rules_option,
        click.option("--download", is_flag=True, help="Fetch the model's config and tokenizer, never its weights."),
        click.option(
            "--timeout",
            type=click.FloatRange(0, 1e6, min_open=True),
            default=300,
            show_default=True,
            help="Seconds for each attempt.",
        ),
        click.option(
            "--memory-limit",
            metavar="SIZE",
            default="16GiB",
            show_default=True,
            callback=read_size,
            help="RAM for each attempt.",
        ),
    )
    for option in reversed(options):
        command = option(command)
    return command


def use_gpu(settings: Settings, name: str | None, memory: int | None) -> None:
    if name:
        found = gpus.find_gpu(name)
        if not memory and not (found and found.memory):
            raise InputError(
                f"the memory of {name} is not known; add --gpu-memory, or name one of {', '.join(gpus.NAMES)}"
            )
        settings.forget("gpu.memory")
        settings.forget("gpu.capability")
        settings.put("gpu.name", name, Origin("given"))
    if memory:
        settings.put("gpu.memory", f"{memory} bytes", Origin("given"))


def show_progress(step: str) -> None:
    click.echo(f"... {inert(step)}", err=True)
