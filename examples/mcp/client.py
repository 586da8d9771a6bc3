"""Calls server.py through `didso mcp`. Needs `pip install "didso[mcp]"`."""

import asyncio
import sys
import tempfile
from pathlib import Path

from mcp import Client
from mcp.client.stdio import StdioServerParameters

HERE = Path(__file__).resolve().parent


async def main(folder: str) -> None:
    proxy = ["-m", "didso", "mcp", "--config", str(HERE / "didso.toml"), "--root", folder]
    words = [*proxy, "--", sys.executable, str(HERE / "server.py")]
    async with Client(StdioServerParameters(command=sys.executable, args=words, cwd=folder)) as mcp:
        for text in ("Tea at four", "Café at five"):
            result = await mcp.call_tool("save_note", {"path": "note.txt", "text": text})
            print("error:" if result.is_error else "ok:", result.content[0].text)


with tempfile.TemporaryDirectory() as scratch:
    asyncio.run(main(scratch))
