"""Messages on standard error."""

import os
from contextlib import suppress

import click

from ftlog.report.page import inert


def show_on_stderr(text: str) -> None:
    """A failed write is ignored, since there is nowhere left to report it."""
    with suppress(OSError):
        click.echo(text, err=True, color=False if os.environ.get("NO_COLOR") else None)


def warn(text: str) -> None:
    show_on_stderr(f"ftlog: {inert(text)}")
