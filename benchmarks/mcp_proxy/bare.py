"""The least that a proxy on the SDK can do: its two transports, joined."""

import sys
from typing import Any

import anyio
from mcp.client.stdio import StdioServerParameters, stdio_client
from mcp.server.stdio import stdio_server


async def pump(incoming: Any, outgoing: Any) -> None:
    async with outgoing:
        async for message in incoming:
            await outgoing.send(message)


async def main() -> None:
    parameters = StdioServerParameters(command=sys.argv[1], args=sys.argv[2:])
    async with (
        stdio_server() as client,
        stdio_client(parameters) as server,
        anyio.create_task_group() as group,
    ):
        group.start_soon(pump, server[0], client[1])
        await pump(client[0], server[1])
        group.cancel_scope.cancel()


if __name__ == "__main__":
    anyio.run(main)
