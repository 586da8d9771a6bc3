"""The Claude Agent SDK: verify the options."""

import asyncio
from typing import Any

import scripted
from claude_agent_sdk import ClaudeAgentOptions, ResultMessage, create_sdk_mcp_server, query, tool
from clinic import REQUEST, book, script, verifier

from didso.integrations.claude_agent_sdk import verify


@tool("book", "Book a slot for a patient.", {"slot": str, "who": str})
async def book_tool(args: dict[str, Any]) -> dict[str, Any]:
    return {"content": [{"type": "text", "text": book(**args)}]}


async def main(env: dict[str, str]) -> None:
    servers = {"clinic": create_sdk_mcp_server("clinic", tools=[book_tool])}
    options = ClaudeAgentOptions(
        tools=[], mcp_servers=servers, allowed_tools=["mcp__clinic__book"], env=env
    )
    async for message in query(prompt=REQUEST, options=verify(options, verifier)):
        if isinstance(message, ResultMessage):
            print(message.result)


with scripted.claude(script) as env:
    asyncio.run(main(env))
