"""Sixty-four clients at once, and how many exchanges they complete a second."""

import asyncio
import contextlib
import json
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any
from urllib.parse import urlsplit

import httpx2

CLIENTS = 64
Post = Callable[[str, Any], Awaitable[Any]]
Exchange = Callable[[], Awaitable[None]]


@contextlib.asynccontextmanager
async def stock(url: str, token: str) -> AsyncIterator[Post]:
    """The HTTP library that RemoteVerifier uses."""
    headers = {"Authorization": f"Bearer {token}"}
    async with httpx2.AsyncClient(headers=headers, verify=False, trust_env=False) as client:

        async def post(path: str, body: Any) -> Any:
            return (await client.post(url + path, json=body)).raise_for_status().json()

        yield post


@contextlib.asynccontextmanager
async def bare(url: str, token: str) -> AsyncIterator[Post]:
    """A socket, so that next to none of the machine goes to the client."""
    reader, writer = await asyncio.open_connection("127.0.0.1", urlsplit(url).port)

    async def post(path: str, body: Any) -> Any:
        data = json.dumps(body)
        head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {token}\r\n"
        writer.write(f"{head}Content-Length: {len(data)}\r\n\r\n{data}".encode())
        answer = await reader.readuntil(b"\r\n\r\n")
        assert answer.startswith(b"HTTP/1.1 200"), answer
        length = int(answer.partition(b"content-length:")[2].split()[0])
        return json.loads(await reader.readexactly(length))

    with contextlib.closing(writer):
        yield post


async def rate(
    client: Callable[[int], contextlib.AbstractAsyncContextManager[Exchange]],
    seconds: float,
    midway: Callable[[], object] = tuple,
) -> float:
    async def work(exchange: Exchange) -> int:
        count = 0
        while time.monotonic() < start + seconds:
            await exchange()
            count += 1
        return count

    async with contextlib.AsyncExitStack() as stack:
        exchanges = [await stack.enter_async_context(client(n)) for n in range(CLIENTS)]
        await asyncio.gather(*(exchange() for exchange in exchanges))
        start = time.monotonic()
        asyncio.get_running_loop().call_later(seconds / 2, midway)
        return sum(await asyncio.gather(*map(work, exchanges))) / (time.monotonic() - start)
