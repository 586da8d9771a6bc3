"""Reads a request's body, and refuses quickly one that is too large, deep or slow."""

from __future__ import annotations

import asyncio
from typing import Any, TypeVar

import msgspec
from starlette.requests import ClientDisconnect, Request

from didso.core import limits
from didso.core.decoding import decode
from didso.service.messages import Refusal

T = TypeVar("T", bound=msgspec.Struct)


async def read(request: Request, kind: type[T], most: int) -> T:
    too_large = Refusal(413, "too_large", f"a body may have {most:,} bytes (max_body_bytes)")
    if int(request.headers.get("content-length", 0)) > most:
        raise too_large
    data = bytearray()
    try:
        async with asyncio.timeout(limits.SERVICE_BODY_SECONDS):
            async for chunk in request.stream():
                data += chunk
                if len(data) > most:
                    raise too_large
    except (TimeoutError, ClientDisconnect):
        words = f"the body did not arrive within {limits.SERVICE_BODY_SECONDS:g}s"
        raise Refusal(408, "too_slow", words) from None
    too_deep = Refusal(400, "too_deep", f"data may be nested {limits.NESTING} levels deep")
    try:
        # PowerShell and Notepad send a BOM, or UTF-16.
        body = msgspec.json.decode(data if data[:2] == b'{"' else decode(bytes(data)), type=kind)
    except RecursionError:
        raise too_deep from None
    except (msgspec.DecodeError, ValueError) as error:
        fields = ", ".join(kind.__struct_fields__)
        words = f"{str(error)[:300]}; expected a JSON object with {fields}"
        raise Refusal(400, "bad_request", words) from None
    if _is_too_deep(list(msgspec.structs.astuple(body))):
        raise too_deep
    return body


def _is_too_deep(level: list[Any]) -> bool:
    for _ in range(limits.NESTING):
        nested = (each.values() if isinstance(each, dict) else each for each in _holders(level))
        if not (level := [item for each in nested for item in each]):
            return False
    return bool(_holders(level))


def _holders(level: list[Any]) -> list[Any]:
    return [each for each in level if isinstance(each, dict | list)]
