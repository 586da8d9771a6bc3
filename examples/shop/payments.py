"""The shop's outside service: charges, support tickets and customer profiles, over REST."""

from __future__ import annotations

import json
import threading
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

TOKEN = "shop-token"


class Service(ThreadingHTTPServer):
    """A server on loopback. Refunds are only accepted; they land on `settle_refunds`."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.documents: dict[str, dict[str, Any]] = {
            "/charges/ch_1": {"amount": "40.00", "refunded": "0.00", "state": "paid"},
            "/charges/ch_2": {"amount": "15.00", "refunded": "0.00", "state": "paid"},
            "/tickets/7": {"state": "open", "tag": "urgent"},
            "/profiles/sam": {"name": "Sam", "tier": {"title": "Basic"}, "call_at": None},
        }
        self.accepted: list[tuple[str, float]] = []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *exception: object) -> None:
        self.shutdown()
        self.server_close()

    def settle_refunds(self) -> None:
        while self.accepted:
            path, amount = self.accepted.pop()
            charge = self.documents[path]
            charge.update(refunded=f"{float(charge['refunded']) + amount:.2f}", state="paid")

    def answer(self, method: str, path: str, body: dict[str, Any]) -> tuple[int, Any]:
        path = path.removesuffix("/refunds")
        if path not in self.documents:
            return 404, {"error": "not found"}
        if method == "POST":
            self.accepted.append((path, body["amount"]))
            self.documents[path]["state"] = "processing"
            return 202, {}
        self.documents[path].update({name: _tidied(name, value) for name, value in body.items()})
        return 200, {"data": self.documents[path]}


def _tidied(name: str, value: Any) -> Any:
    if name == "tier":
        return {"title": value.title()}
    if name == "call_at":
        return datetime.fromisoformat(value).astimezone(UTC).isoformat()
    return value.strip() if isinstance(value, str) else value


class _Handler(BaseHTTPRequestHandler):
    server: Service

    def do_GET(self) -> None:
        sent = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
        known = self.headers["Authorization"] == f"Bearer {TOKEN}"
        status, body = self.server.answer(self.command, self.path, sent) if known else (401, {})
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    do_PATCH = do_POST = do_GET

    def log_message(self, *arguments: object) -> None:
        pass
