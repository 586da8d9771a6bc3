"""`python -m benchmarks.exactly_once`: exits 1 unless every effect happened exactly once."""

import sys
import tempfile

from benchmarks.exactly_once.race import Plan, race
from tests.servers.postgres import temporary_postgres

KEYS = 2_000

with temporary_postgres() as server, tempfile.TemporaryDirectory() as folder:
    stores = {
        "plain retries": None,
        "didso, SQLite store": f"{folder}/didso.db",
        "didso, PostgreSQL store": server.new_database(),
    }
    sound = True
    for name, store in stores.items():
        plan = Plan(server.new_database(), store, KEYS, workers=8, lease=5, deaths=0.02)
        found = race(plan, lambda: (server.stop(), server.start()))
        print(name, *(f"\n  {what}: {figure}" for what, figure in found.items()), flush=True)
        sound &= store is None or (found["once"], found["chain"]) == (KEYS, "intact")
sys.exit(0 if sound else 1)
