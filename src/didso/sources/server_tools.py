"""Reads through a read-only tool of the server that is being called."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from contextvars import ContextVar
from typing import Any

from didso.core import limits
from didso.core.reads import Observation, Request
from didso.core.values import built_in
from didso.sources.source import ABSENT, Source, Unreadable, weigh

Caller = Callable[[str, dict[str, Any]], Awaitable[Any]]
"""Calls a tool, and gives its value or raises ToolFailed."""

current_server: ContextVar[Caller] = ContextVar("didso server")


class ToolFailed(Unreadable):
    """A tool reported an error, which is this one's message."""


class ServerTools(Source):
    """The MCP server that the proxy stands in front of."""

    kinds = ("tool",)
    basis = "same_server"

    def read(self, request: Request, before: bool) -> Any:
        raise Unreadable(f"the tool {request.target} can be read only under `didso mcp`")

    async def aobserve(self, requests: Sequence[Request], before: bool) -> list[Observation]:
        call = current_server.get(None)
        if call is None:
            return self.observe(requests, before)
        observations = []
        for request in requests:
            try:
                observations.append(self.seen(await self._ask(call, request), request))
            except Exception as error:
                observations.append(self.unreadable(error))
        return observations

    async def _ask(self, call: Caller, request: Request) -> Any:
        import asyncio

        options = request.read.options
        seconds = options.get("timeout", limits.READ_SECONDS)
        arguments = {name: built_in(value) for name, _, value in request.filters}
        try:
            async with asyncio.timeout(seconds):
                data = await call(request.target, arguments)
        except TimeoutError:
            raise Unreadable(f"{request.target} did not answer within {seconds:g}s") from None
        except ToolFailed as error:
            if "absent" in options and options["absent"] in str(error):
                return ABSENT
            raise
        self.caps.check(len(data) if isinstance(data, list) else 0, weigh(data))
        return data
