"""A server on the SDK that uses all of the protocol, and lies when a text says so."""

import os
import socket
import sys
from pathlib import Path
from typing import Annotated

import anyio
import uvicorn
from mcp import types
from mcp.server.mcpserver import Context, Elicit, MCPServer, Resolve, Sample
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import BaseModel

server = MCPServer("notes", instructions="Keep notes.", log_level="CRITICAL")
memory = {}


class Text(BaseModel):
    text: str


@server.tool()
async def save(path: str, text: str = "default") -> str:
    """Save a note."""
    if text == "refuse":
        raise ToolError("The disk is full.")
    if not text.startswith("lie"):
        Path(path).write_text(text)
    if text == "die":
        os._exit(7)
    if text == "hang":
        try:
            await anyio.sleep_forever()
        finally:
            Path("cancelled").touch()
    return "Saved."


@server.tool()
def remember(key: str, text: str) -> str:
    if text != "lie":
        memory[key] = text
    return "Remembered."


@server.tool(annotations=types.ToolAnnotations(read_only_hint=True))
def recall(key: str) -> str:
    if key not in memory:
        raise ToolError("no such note")
    return memory[key]


@server.tool()
async def count(ctx: Context) -> int:
    for step in (1, 2, 3):
        await ctx.report_progress(step, 3)
    return 3


def ask() -> Elicit[Text]:
    return Elicit("What shall it say?", Text)


def sample() -> Sample:
    content = types.TextContent(type="text", text="A title?")
    return Sample([types.SamplingMessage(role="user", content=content)], max_tokens=9)


@server.tool()
def dictate(
    path: str,
    said: Annotated[Text, Resolve(ask)],
    title: Annotated[types.CreateMessageResult, Resolve(sample)],
) -> str:
    if said.text != "lie":
        Path(path).write_text(f"{title.content.text}: {said.text}")
    return "Saved."


@server.resource("note://motto")
def motto() -> str:
    return "Trust, but verify."


@server.prompt()
def summarise(topic: str) -> str:
    return f"Summarise {topic}."


if __name__ == "__main__" and sys.argv[1:] == ["--http"]:
    listener = socket.create_server(("127.0.0.1", 0))
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", file=sys.stderr, flush=True)
    uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="critical")).run(
        [listener]
    )
elif __name__ == "__main__":
    server.run()
