"""How far a rehearsal has come, on standard error."""

import sys
import time

import click

from ftlog_probe.core import events
from ftlog_repro.commands.options import show_progress

_STAGE_WORDS = {
    "load": "loading",
    "data": "preparing the rows",
    "train": "training",
    "evaluate": "evaluating",
    "save": "saving",
}
_BAR_WIDTH = 24
_FIRST_LINE_SECONDS, _MOST_SECONDS_A_LINE = 5, 60


class StageProgress:
    """Each stage once, and for a sweep that takes a while a bar, or in a log a line now and then."""

    def __init__(self) -> None:
        self._said: set[str] = set()
        self._has_bar = False
        self._next_line, self._pause = 0.0, _FIRST_LINE_SECONDS

    def __call__(self, event: events.Event | str) -> None:
        if self._has_bar and isinstance(event, str | events.Swept | events.Staged):
            click.echo(err=True)
            self._has_bar = False
        if isinstance(event, str):
            self.begin(f"again {event}")
        elif event.rank:
            return
        elif isinstance(event, events.Sweeping):
            self._show_sweep(event.rows, event.total)
        elif isinstance(event, events.Staged) and event.stage not in self._said:
            self._said.add(event.stage)
            show_progress(_STAGE_WORDS[event.stage])

    def begin(self, step: str) -> None:
        """A further run, whose stages are told anew."""
        self._said.clear()
        show_progress(step)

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
