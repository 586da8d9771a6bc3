"""`python -m benchmarks.overhead [local|remote]`: exits 1 if a target is missed."""

import sys

from benchmarks.overhead import local, remote

if __name__ == "__main__":
    parts = {"local": local, "remote": remote}
    met = [each for name in sys.argv[1:] or parts for each in parts[name].measure()]
    sys.exit(0 if all(met) else 1)
