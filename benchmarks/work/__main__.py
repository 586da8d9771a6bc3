"""`python -m benchmarks.work [check|guard]`: exits 1 if a target is missed."""

import sys

from benchmarks.work import check, guard
from tests.servers.postgres import temporary_postgres

if __name__ == "__main__":
    parts = {"check": check, "guard": guard}
    with temporary_postgres() as server:
        met = [each for name in sys.argv[1:] or parts for each in parts[name].measure(server)]
    sys.exit(0 if all(met) else 1)
