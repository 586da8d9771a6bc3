"""Starts `didso mcp` as a host would."""

import contextlib
import json
import os
import re
import subprocess
import sys
from pathlib import Path

from mcp import Client
from mcp.client.stdio import StdioServerParameters

NOTES = [sys.executable, str(Path(__file__).with_name("notes_server.py"))]
PLAIN = [sys.executable, str(Path(__file__).with_name("plain_server.py"))]
DIDSO = [sys.executable, "-m", "didso"]
SAVE = '[tools.save]\nexpect = "file {path} equals {text}"\n'


@contextlib.contextmanager
def listening(command):
    """The URL that a process prints."""
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield next(m[0] for line in process.stderr if (m := re.search(r"http://\S+", line)))
        finally:
            process.terminate()
            process.communicate(timeout=20)


@contextlib.asynccontextmanager
async def proxied(server, *options, over="stdio", **client):
    command = [*DIDSO, "mcp", *map(str, options)]
    with contextlib.ExitStack() as stack:
        if over == "http":
            target = stack.enter_context(listening([*command, "--port", "0", "--", *server]))
        else:
            words = [*command[1:], "--", *server]
            target = StdioServerParameters(command=command[0], args=words, env=dict(os.environ))
        async with Client(target, read_timeout_seconds=60, **client) as connected:
            yield connected


def text(result):
    return "\n".join(block.text for block in result.content)


def verdicts():
    """Those in the ledger, each as "tool status reason basis"."""
    lines = subprocess.check_output([*DIDSO, "ledger", "export"], text=True).splitlines()
    records = [each.get("record", each) for each in map(json.loads, lines)]
    keys = ("tool", "status", "reason", "basis")
    return [" ".join(map(each.get, keys)) for each in records if each["kind"] == "verdict"]
