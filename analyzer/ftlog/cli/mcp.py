"""`ftlog mcp`."""

import click

from ftlog.base.errors import CannotRunError


@click.command()
@click.option("--allow-rehearse", is_flag=True, help="Let the agent rehearse commands of its choice, always protected.")
def mcp(allow_rehearse: bool) -> None:
    """Serve a coding agent over standard input and output."""
    try:
        from ftlog.agent.tools import create_server
    except ImportError:
        raise CannotRunError(
            "mcp needs the MCP SDK 2; run pipx install --force '.[mcp]' in ftlog's source folder"
        ) from None
    create_server(allow_rehearse).run()
