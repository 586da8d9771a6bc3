"""The yardstick: two routes on the same server stack, which do nothing but one insert."""

import asyncio
import os
import sys

import psycopg
import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route

from didso.service.serving import listen

connection = psycopg.connect(sys.argv[1], autocommit=True)


async def begin(request: Request) -> JSONResponse:
    await request.json()
    return JSONResponse({"id": os.urandom(16).hex()})


async def finish(request: Request) -> JSONResponse:
    await request.json()
    row = [request.path_params["id"]]
    await asyncio.to_thread(connection.execute, "INSERT INTO exchanges VALUES (%s)", row)
    return JSONResponse({})


routes = [
    Route("/v1/operations", begin, methods=["POST"]),
    Route("/v1/operations/{id}/finish", finish, methods=["POST"]),
]
listener = listen("127.0.0.1", 0)
print(f"listening on http://127.0.0.1:{listener.getsockname()[1]}", file=sys.stderr, flush=True)
uvicorn.Server(uvicorn.Config(Starlette(routes=routes), log_config=None)).run([listener])
