"""`ftlog serve`."""

import importlib.util
import os
from pathlib import Path

import click

from ftlog.base.errors import CannotRunError
from ftlog.cli.options import read_size, rules_option
from ftlog.diagnosis.rules.library import load_library
from ftlog.triage.pools import core_count


@click.command()
@click.option("--host", default="127.0.0.1", show_default=True, help="Set FTLOG_TOKEN before you open it to others.")
@click.option("--port", type=click.IntRange(1, 65535), default=8000, show_default=True)
@click.option("--workers", type=click.IntRange(1), help="Processes. One for each core, up to 4, if left out.")
@click.option(
    "--max-size", default="256MiB", show_default=True, callback=read_size, help="For one upload, packed or not."
)
@click.option(
    "--client-timeout",
    type=click.FloatRange(0.1, 1e6),
    default=30,
    show_default=True,
    help="Seconds that a client may stall.",
)
@rules_option
def serve(
    host: str, port: int, workers: int | None, max_size: int, client_timeout: float, rule_folders: tuple[Path, ...]
) -> None:
    """Serve the analyzer over HTTP, with a page at /."""
    if not all(map(importlib.util.find_spec, ("fastapi", "uvicorn", "httptools", "python_multipart"))):
        raise CannotRunError(
            "serve needs FastAPI and uvicorn; run pipx install --force '.[serve]' in ftlog's source folder"
        )
    import uvicorn

    from ftlog.service.connection import GRACE_SECONDS, Connection

    load_library(rule_folders)  # a bad rule is reported once, and not by each worker
    os.environ |= {"FTLOG_MAX_BYTES": str(max_size), "FTLOG_RULES": os.pathsep.join(map(str, rule_folders))}
    os.environ["FTLOG_CLIENT_SECONDS"] = str(client_timeout)
    uvicorn.run(
        "ftlog.service.app:from_environment", factory=True, host=host, port=port, workers=workers or min(core_count(), 4),
        access_log=False, http=Connection, ws="none", timeout_graceful_shutdown=GRACE_SECONDS + 1,
    )  # fmt: skip
