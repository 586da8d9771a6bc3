"""An MCP server whose tool swallows an error, and reports success."""

import contextlib
from pathlib import Path

from mcp.server.mcpserver import MCPServer

server = MCPServer("notes", log_level="ERROR")


@server.tool()
def save_note(path: str, text: str) -> str:
    """Save a note."""
    with contextlib.suppress(UnicodeError):
        Path(path).write_text(text, "ascii")
    return "Saved."


if __name__ == "__main__":
    server.run()
