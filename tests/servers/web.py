"""An HTTP server on loopback whose answers a test writes as functions."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import parse_qs, urlsplit


class Request(NamedTuple):
    method: str
    path: str
    query: dict
    headers: object
    body: bytes


class Web:
    """`routes[path]` is an answer, or a function of the Request that gives one.

    An answer is a body, or `(status, body)`, or `(status, body, headers)`. `routes["*"]` takes
    every other path.
    """

    def __init__(self):
        self.routes = {"*": (404, {"message": "Not Found"})}
        self.requests = []
        self.url = ""

    def answer(self, request):
        self.requests.append(request)
        route = self.routes.get(request.path, self.routes["*"])
        answer = route(request) if callable(route) else route
        status, body, *headers = answer if isinstance(answer, tuple) else (200, answer)
        if isinstance(body, str):
            body = body.encode()
        elif not isinstance(body, bytes):
            body = json.dumps(body).encode()
        return status, body, headers[0] if headers else {}


@contextlib.contextmanager
def serving():
    web = Web()

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_GET(self):
            url = urlsplit(self.path)
            sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            request = Request(self.command, url.path, parse_qs(url.query), self.headers, sent)
            status, body, headers = web.answer(request)
            with contextlib.suppress(ConnectionError):
                self.send_response(status)
                for name, value in {"Content-Length": len(body), **headers}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body)

        do_POST = do_GET

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        web.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield web
        finally:
            server.shutdown()
