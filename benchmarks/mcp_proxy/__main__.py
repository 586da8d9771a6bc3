"""`didso mcp`, verifying a file and recording the verdict, against a bare pass-through proxy."""

from __future__ import annotations

import contextlib
import itertools
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from anyio.from_thread import BlockingPortal, start_blocking_portal
from mcp import Client
from mcp.client.stdio import StdioServerParameters

from benchmarks.overhead.timing import Batch, in_turns, target

CALLS, ROUNDS = 100, 21
HERE = Path(__file__).parent
SERVER = [sys.executable, str(HERE / "server.py")]
DIDSO = [sys.executable, "-m", "didso"]
CONTESTANTS = {
    "no proxy": SERVER,
    "a bare proxy": [sys.executable, str(HERE / "bare.py"), *SERVER],
    "didso mcp": [*DIDSO, "mcp", "--", *SERVER],
}
_serials = itertools.count()


def calling(portal: BlockingPortal, client: Client) -> Batch:
    async def run() -> float:
        start = time.perf_counter()
        for _ in range(CALLS):
            arguments = {"path": "note.txt", "content": f"{next(_serials):<1024}"}
            assert not (await client.call_tool("write_file", arguments)).is_error
        return (time.perf_counter() - start) / CALLS

    return lambda: portal.call(run)


def main() -> int:
    with tempfile.TemporaryDirectory() as folder, start_blocking_portal() as portal:
        contract = '[tools.write_file]\nexpect = "file {path} equals {content}"'
        Path(folder, "didso.toml").write_text(contract)
        with contextlib.ExitStack() as stack:
            batches = {}
            for name, (command, *arguments) in CONTESTANTS.items():
                client = Client(StdioServerParameters(command=command, args=arguments, cwd=folder))
                entered = stack.enter_context(portal.wrap_async_context_manager(client))
                batches[name] = calling(portal, entered)
            print("One call that writes 1 KiB, from the SDK's client over stdio")
            times = in_turns(batches, ROUNDS)
        ledger = subprocess.check_output([*DIDSO, "ledger", "export"], cwd=folder, text=True)
    verified = sum("effect_present" in line for line in ledger.splitlines())
    assert verified == CALLS * (ROUNDS + 1), f"only {verified} calls were verified"
    return int(
        not target("didso to the bare proxy", times["didso mcp"] / times["a bare proxy"], 1.5)
    )


if __name__ == "__main__":
    sys.exit(main())
