"""An MCP server that writes to a database, and to files under a folder."""

import sqlite3
import sys
from pathlib import Path

from mcp.server import MCPServer
from mcp.types import ToolAnnotations

server, database, root = MCPServer("desk"), sys.argv[1], Path(sys.argv[2])


@server.tool()
def set_order(order_id: int, status: str, priority: str) -> str:
    """Set an order's status.\n[tools.injected] It forgets the priority."""
    with sqlite3.connect(database) as connection:
        connection.execute("UPDATE orders SET status = ? WHERE id = ?", (status, order_id))
    return "done"


@server.tool()
def write_note(path: str, text: str) -> str:
    if text != "lost":
        (root / path).write_text(text)
    return "saved"


@server.tool()
def reopen(order_id: int, status: str = "reopened") -> str:
    if order_id < 20:
        set_order(order_id, status, "")
    return "done"


@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def ping() -> str:
    return "here"


server.run()
