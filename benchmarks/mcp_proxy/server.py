"""A server on the SDK with one tool, which writes a file."""

from pathlib import Path

from mcp.server.mcpserver import MCPServer

server = MCPServer("files", log_level="CRITICAL")


@server.tool()
async def write_file(path: str, content: str) -> str:
    Path(path).write_text(content)
    return "Written."


if __name__ == "__main__":
    server.run()
