"""`didso mcp`."""

from __future__ import annotations

import re
from typing import Any

import click

from didso.cli.options import DEFAULT_CONFIG, config_option, store_option, store_path
from didso.core.errors import Error


@click.command("mcp", context_settings={"allow_interspersed_args": False})
@click.argument("server", metavar="-- SERVER...", nargs=-1, required=True)
@click.option(
    "--mode",
    type=click.Choice(["monitor", "enforce", "correct"]),
    help="Default: the contract file's, or else correct.",
)
@click.option(
    "--root",
    "roots",
    metavar="FOLDER",
    multiple=True,
    help="Where paths from arguments must stay. Default: the contract file's root; or else its "
    "folder, and those that SERVER names.",
)
@click.option(
    "--port", type=click.IntRange(0, 65535), help="Serve streamable HTTP at /mcp, not stdio."
)
@click.option("--host", metavar="ADDRESS", help="To listen on. Default: 127.0.0.1.")
@click.option(
    "--header",
    "headers",
    metavar="'NAME: VALUE'",
    multiple=True,
    help="For a server at a URL. ${NAME} is an environment variable.",
)
@config_option
@store_option
def command(
    server: tuple[str, ...],
    mode: Any,
    roots: tuple[str, ...],
    port: int | None,
    host: str | None,
    headers: tuple[str, ...],
    config: str | None,
    store: str | None,
) -> None:
    """Stand in front of an MCP server, and verify its tool calls.

    SERVER is its command line, or the URL of its streamable HTTP endpoint.
    """
    import logging

    from didso.config.load import load

    try:
        from didso.proxy.running import run
        from didso.proxy.servers import Server
    except ImportError as error:
        raise Error(f'the proxy needs the MCP SDK ({error}): pip install "didso[mcp]"') from None
    target = Server(server, dict(map(_header, headers)))
    if target.is_remote and len(server) > 1:
        raise click.UsageError("a URL takes no arguments; put didso's options before it")
    if headers and not target.is_remote:
        raise click.UsageError("--header is for a server at a URL")
    if host is not None and port is None:
        raise click.UsageError("--host needs --port")
    loaded = load(config or DEFAULT_CONFIG)
    logging.basicConfig(format="didso: %(message)s")
    logging.getLogger("didso").setLevel(logging.INFO)
    # The SDK logs a traceback for each stray line that a server prints.
    logging.getLogger("mcp.client.stdio").setLevel(logging.CRITICAL)
    address = None if port is None else (host or "127.0.0.1", port)
    run(target, loaded, store=store_path(store, config), mode=mode, roots=roots, address=address)


def _header(given: str) -> tuple[str, str]:
    from didso.config.environment import expand

    match = re.fullmatch(r"([\w-]+):([ -~]*)", expand(given).strip(), re.ASCII)
    if match is None:
        # The text itself may hold a secret.
        raise click.UsageError("a --header is NAME: VALUE, on one line and in ASCII")
    return match[1], match[2].strip()
