"""The service's routes, and their OpenAPI description."""

from __future__ import annotations

import importlib.metadata
from typing import Any, NamedTuple

import msgspec

from didso.service import messages as m
from didso.signing.attestations import Attestation


class Endpoint(NamedTuple):
    """One route. `name` is its method in the app, and its label in the metrics."""

    name: str
    path: str
    summary: str
    answer: Any = dict[str, Any]
    body: Any = None
    public: bool = False

    @property
    def method(self) -> str:
        return "GET" if self.body is None else "POST"


_ONE = "/v1/operations/{id}"
ENDPOINTS = (
    Endpoint("begin", "/v1/operations", "Apply gates and read the before-state.", m.Begun, m.Begin),
    Endpoint("finish", f"{_ONE}/finish", "Read again and judge, once.", m.Finished, m.Finish),
    Endpoint("show", _ONE, "An operation's outcome.", m.Finished),
    Endpoint("accept", "/v1/attestations/accept", "Spend an attestation.", Attestation, m.Accept),
    Endpoint("contracts", "/v1/contracts", "What the caller may begin.", m.Contracts),
    Endpoint("checkpoint", "/v1/checkpoint", "This instance's newest checkpoint."),
    Endpoint("metrics", "/metrics", "Prometheus metrics.", str),
    Endpoint("jwks", "/.well-known/jwks.json", "The public keys.", public=True),
    Endpoint("health", "/healthz", "Whether the process answers.", public=True),
    Endpoint("ready", "/readyz", "Whether the store and the key can be used.", public=True),
    Endpoint("openapi", "/openapi.json", "This description.", public=True),
)


def description() -> dict[str, Any]:
    bodies = (each.body for each in ENDPOINTS if each.body)
    kinds = list(dict.fromkeys([m.Refused, *bodies, *(each.answer for each in ENDPOINTS)]))
    schemas, components = msgspec.json.schema_components(
        kinds, ref_template="#/components/schemas/{name}"
    )

    def content(kind: Any) -> dict[str, Any]:
        media = "text/plain" if kind is str else "application/json"
        return {"content": {media: {"schema": schemas[kinds.index(kind)]}}}

    paths = {}
    for each in ENDPOINTS:
        operation: dict[str, Any] = {
            "operationId": each.name,
            "summary": each.summary,
            "security": [] if each.public else [{"token": []}, {}],
            "responses": {
                "200": {"description": "Done.", **content(each.answer)},
                "default": {"description": "Refused.", **content(m.Refused)},
            },
        }
        if each.body is not None:
            operation["requestBody"] = {"required": True, **content(each.body)}
        if "{id}" in each.path:
            text = {"type": "string"}
            operation["parameters"] = [
                {"name": "id", "in": "path", "required": True, "schema": text}
            ]
        paths[each.path] = {each.method.lower(): operation}
    return {
        "openapi": "3.1.0",
        "info": {"title": "didso", "version": importlib.metadata.version("didso")},
        "paths": paths,
        "components": {
            "schemas": components,
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }
