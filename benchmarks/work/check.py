"""`work check` on a store of a thousand assertions, and on one of a million."""

from __future__ import annotations

import contextlib
import random
import subprocess
import tempfile
import time

import didso
from benchmarks.overhead.timing import Batch, batch, in_turns, target
from benchmarks.work.inputs import DIDSO, PER_KEY, evidence
from tests.servers.postgres import Server

_SIZES = (1_000, 1_000_000)
_KEYS_AN_IMPORT = 50_000


def _fill(work: didso.Work, keys: int) -> None:
    began = time.perf_counter()
    for start in range(0, keys, _KEYS_AN_IMPORT):
        work.import_(evidence(range(start, min(start + _KEYS_AN_IMPORT, keys))))
    print(f"  made and imported {keys * PER_KEY:,} in {time.perf_counter() - began:.1f} s")


def _checks(work: didso.Work, place: str, keys: int) -> tuple[Batch, Batch]:
    """Random keys, of which half have evidence; through the command, and in Python."""
    chance = random.Random(0)

    def command() -> None:
        number = chance.randrange(2 * keys)
        line = [DIDSO, "work", "check", f"job.{number}", "--store", place]
        code = subprocess.run(line, stdout=subprocess.DEVNULL).returncode
        assert code in ((2, 3) if number < keys else (0,))

    def call() -> None:
        number = chance.randrange(2 * keys)
        assert bool(work.check(f"job.{number}").evidence) == (number < keys)

    return batch(command, 1), batch(call, 200)


def measure(server: Server) -> list[bool]:
    met = []
    for kind in ("SQLite", "PostgreSQL"):
        print(f"One check, on {kind}")
        with contextlib.ExitStack() as stack:
            folder = stack.enter_context(tempfile.TemporaryDirectory())
            commands, calls = {}, {}
            for size in _SIZES:
                place = f"{folder}/{size}.db" if kind == "SQLite" else server.new_database()
                work = stack.enter_context(didso.Work(place))
                _fill(work, size // PER_KEY)
                command, call = _checks(work, place, size // PER_KEY)
                commands[f"the command, {size:,} assertions"] = command
                calls[f"Work.check, {size:,} assertions"] = call
            small, large = in_turns(commands, 41).values()
            met.append(target("the command: a million / a thousand", large / small, 1.1))
            small, large = in_turns(calls, 41).values()
            print(f"  {'Work.check: a million / a thousand':52}{large / small:12.2f} ×")
    return met
