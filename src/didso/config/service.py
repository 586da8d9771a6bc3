"""Finds the faults in a file's `[service]` table."""

from __future__ import annotations

import re
from collections.abc import Iterator

from didso.config import schema
from didso.config.shapes import Problem
from didso.core import limits
from didso.core.errors import ContractError, did_you_mean
from didso.text.durations import seconds


def token_hashes(actor: schema.Actor) -> list[str]:
    given = actor.token_sha256
    return [each.lower() for each in ([given] if isinstance(given, str) else given)]


def problems(file: schema.File) -> Iterator[Problem]:
    if (service := file.service) is None:
        return
    for name in ("attestation_lifetime", "operation_lifetime", "checkpoint_every"):
        try:
            time = seconds(getattr(service, name), name)
            if time <= 0:
                raise ContractError("it must be above zero")
            if name == "attestation_lifetime" and time > limits.ATTESTATION_LONGEST_SECONDS:
                raise ContractError("an attestation lives for a day at most")
        except ContractError as error:
            yield Problem(f"service.{name}", str(error))
    owners: dict[str, str] = {}
    for name, actor in service.actors.items():
        place = f"service.actors.{name}"
        for digest in token_hashes(actor):
            if not re.fullmatch("[0-9a-f]{64}", digest):
                # It may be the token itself, so it is not repeated.
                yield Problem(place, "token_sha256 is 64 hex digits, from `didso keys token`")
            elif owners.setdefault(digest, name) != name:
                yield Problem(place, f"it has the same token as {owners[digest]}")
        for contract in actor.contracts:
            if contract != "*" and contract not in file.tools:
                hint = did_you_mean(contract, file.tools)
                yield Problem(place, f"there is no contract {contract!r}{hint}")
