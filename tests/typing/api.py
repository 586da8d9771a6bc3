"""Typical calls. This file is only type-checked."""

from typing import assert_type

import didso


@didso.verified("file {path} contains DONE")
def write(path: str) -> int:
    return len(path)


async def book(slot: str) -> str:
    return slot


async def main(verifier: didso.Verifier) -> None:
    contract = didso.Contract(
        reads={"slot": didso.rows("db", "bookings", slot="{slot}")},
        effect=lambda after: len(after["slot"]) == 1,
        invariants=[didso.row_count("slot", change=1)],
    )
    assert_type(write("a"), int)
    assert_type(await verifier.wrap(book, contract)("Tue"), str)
    assert_type(verifier.call("write", {"path": "a"}, write).verdict, didso.Verdict)
    assert_type(verifier.last, didso.Verdict | None)
