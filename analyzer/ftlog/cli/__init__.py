"""The `ftlog` command. Each subcommand is imported when it is used, so `analyze` never pays for the others."""

import atexit
import gc
import io
import os
import sys
import traceback
from collections.abc import Sequence
from contextlib import ExitStack
from importlib import import_module
from typing import Any

import click

from ftlog.base.errors import CannotRunError, InputError
from ftlog.cli.streams import Streams
from ftlog.report.stderr import warn

_COMMANDS = {
    "analyze": "ftlog.cli.analyze",
    "run": "ftlog.cli.run",
    "triage": "ftlog.cli.triage",
    "serve": "ftlog.cli.serve",
    "mcp": "ftlog.cli.mcp",
    "explain": "ftlog.cli.explain",
    "rules": "ftlog.cli.rules",
    "check": "ftlog_repro.commands.check",
    "repro": "ftlog_repro.commands.repro",
    "rehearse": "ftlog_repro.commands.rehearse",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return getattr(import_module(_COMMANDS[cmd_name]), cmd_name) if cmd_name in _COMMANDS else None

    def main(self, args: Sequence[str] | None = None, *rest: Any, **options: Any) -> Any:
        """Under --tee the pass-through starts first and ends last, so that not even a misspelt option can kill the job."""
        gc.set_threshold(50_000)  # start-up makes many objects and frees none, so collecting then is time lost
        atexit.register(gc.freeze)  # so is collecting at the end
        _stand_in_for_closed_streams()
        words = sys.argv[1:] if args is None else args
        if [*words[:1]] != ["analyze"] or "--tee" not in words or {"-h", "--help"} & {*words} or sys.stdin.isatty():
            return super().main(args, *rest, **options)
        with ExitStack() as stack:
            streams = Streams(stack, tee=True)
            try:
                return super().main(args, *rest, obj=streams, **options)
            except Exception:
                traceback.print_exc()
                sys.exit(2)
            finally:
                streams.finish()
                if streams.relay and streams.relay.write_error:
                    warn(f"some of the job's output was lost: {streams.relay.write_error}")
                    sys.exit(2)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (InputError, CannotRunError) as error:
            warn(" ".join(str(error).split()))
            ctx.exit(2 if isinstance(error, InputError) else 3)
        except KeyboardInterrupt:
            click.echo("\nftlog: interrupted", err=True)
            ctx.exit(130)


def _stand_in_for_closed_streams() -> None:
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="ftlog")
def main() -> None:
    """Name the root cause of a failed fine-tuning run, reproduce it, and test the fix."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
