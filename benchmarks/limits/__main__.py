"""Runs each case under a cap on memory and time: python -m benchmarks.limits [WORDS]"""

from __future__ import annotations

import os
import resource
import sys
import tempfile
import traceback

import didso
from benchmarks.limits.cases import CASES

_BYTES, _SECONDS = 2**30, 60


def _holds(name: str) -> bool:
    work, expected = CASES[name]
    resource.setrlimit(resource.RLIMIT_AS, (_BYTES, _BYTES))
    resource.setrlimit(resource.RLIMIT_CPU, (_SECONDS, _SECONDS))
    try:
        outcome = str(work())
    except didso.Error as error:
        outcome = str(error)
    if expected not in outcome or "MemoryError" in outcome:
        print(f"  expected {expected!r}, found {outcome[-300:]!r}", flush=True)
        return False
    return True


def main(words: str = "") -> bool:
    failed = 0
    for name in (each for each in CASES if words in each):
        with tempfile.TemporaryDirectory() as folder:
            if not (child := os.fork()):
                try:
                    os.chdir(folder)
                    os._exit(not _holds(name))
                finally:
                    traceback.print_exc(-1)
                    os._exit(1)
            _, status, usage = os.wait4(child, 0)
        failed += status != 0
        seconds, memory = usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024
        print(f"{name:32}{seconds:6.1f} s{memory:6.0f} MB  {'FAILED' * bool(status)}", flush=True)
    return not failed


if __name__ == "__main__":
    sys.exit(0 if main(*sys.argv[1:]) else 1)
