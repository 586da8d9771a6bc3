"""Stands between MCP clients and a server, and verifies the tool calls that pass."""
