"""The memory of `didso audit --dask`'s client, as the number of files grows twentyfold."""

from __future__ import annotations

import subprocess
import sys
import tempfile
from pathlib import Path

from distributed import LocalCluster

from benchmarks.overhead.timing import target
from examples.dask.audit_on_a_cluster import transcript

FEW, MANY, IN_A_FOLDER = 5_000, 100_000, 1_000
# A child's own rusage starts from its parent's size, so it reads its high-water mark instead.
CLIENT = """
import re, sys
from didso.cli.main import run
code = run(sys.argv[1:])
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1], file=sys.stderr)
sys.exit(code)
"""


def peak(address: str, files: int) -> float:
    with tempfile.TemporaryDirectory() as root:
        for number in range(files):
            folder = Path(root, str(number // IN_A_FOLDER))
            folder.mkdir(exist_ok=True)
            (folder / f"{number}.json").write_text(transcript("3 passed in 0.1s"))
        command = [sys.executable, "-c", CLIENT, "audit", "--dask", address, root]
        ran = subprocess.run(command, capture_output=True, check=True)
    assert ran.stdout.count(b"\n") == files
    mebibytes = int(ran.stderr.split()[-1]) / 1024
    print(f"  {f'{files:,} files':52}{mebibytes:12,.0f} MiB")
    return mebibytes


if __name__ == "__main__":
    with LocalCluster(n_workers=2, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster:
        print("The client's peak memory, with two workers on loopback")
        few, many = (peak(cluster.scheduler_address, files) for files in (FEW, MANY))
    sys.exit(not target("many files to few", many / few, 1.2))
