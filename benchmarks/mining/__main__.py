"""`python -m benchmarks.mining`: mines from half of the airline's tasks, and tries the other."""

from __future__ import annotations

import logging
import os
import sys
import tempfile
from pathlib import Path

from benchmarks.mining.halves import Figures, measure
from benchmarks.tau_airline.airline import Airline
from benchmarks.tau_airline.replay import read_lines
from tests.servers.postgres import temporary_postgres

TARGETS = ("book_reservation", "cancel_reservation", "update_reservation_flights")
LEAST_CAUGHT = 0.95


def _line(label: str, figures: Figures) -> str:
    caught, tried = figures.caught.total(), figures.tried.total()
    missed = ", ".join(f"{name} {n}" for name, n in (figures.tried - figures.caught).items())
    return (
        f"    {label:22} false alarms {figures.alarms}/{figures.correct}"
        f"  faults caught {caught}/{tried} ({caught / max(tried, 1):.1%})"
        + (f"  real bugs caught {figures.bugs_caught}/{figures.bugs}" if figures.bugs else "")
        + (f"  missed: {missed}" if missed else "")
    )


def show(url: str, data: Path, halves: tuple[int, ...]) -> list[str]:
    """Print one database's figures, and give the targets that it missed."""
    airline, calls, missed = Airline(url, data), read_lines(data / "calls.jsonl"), []
    for half in halves:
        print(f"\n{url.partition(':')[0]}, mined from the {('even', 'odd')[half]} tasks")
        for tool in sorted({call["tool"] for call in calls}):
            mined, results = measure(airline, calls, tool, half)
            suspects = [each.argument for each in mined.suspects]
            print(
                f"  {tool}: {mined.calls} calls, {len(mined.proposals)} proposals,",
                f"suspects {suspects}",
            )
            for label, figures in results.items():
                print(_line(label, figures))
            best = [*results.values()][-1] if results else None
            if tool in TARGETS and not (best and best.meets(LEAST_CAUGHT)):
                missed.append(f"{tool}, half {half}")
            if tool == "update_reservation_flights" and "cabin" not in suspects:
                missed.append(f"the suspect cabin, half {half}")
    airline.connection.close()
    return missed


def main() -> int:
    data = Path(os.environ.get("DIDSO_DATA", "../shared/data")) / "tau-airline"
    if not data.is_dir():
        print(f"skipped: there is no {data}; set DIDSO_DATA")
        return 1 if os.environ.get("CI") else 0
    logging.getLogger("didso").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as folder:
        missed = show(f"sqlite:///{folder}/airline.db", data, (0, 1))
    with temporary_postgres() as server:
        missed += show(server.new_database(), data, (0,))
    print("".join(f"\nMISSED: {each}" for each in missed))
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
