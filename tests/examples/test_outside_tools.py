"""The examples for MCP, traces, pytest and Dask run."""

import json
import subprocess
import sys
from pathlib import Path

EXAMPLES = Path(__file__).parents[2] / "examples"


def python(*arguments):
    return subprocess.check_output([sys.executable, *arguments], text=True)


def test_mcp(here):
    printed = python(EXAMPLES / "mcp/client.py")
    assert printed.startswith("ok: Saved.\nerror: save_note is not confirmed.")


def test_spans(here):
    span = json.JSONDecoder().raw_decode(python(EXAMPLES / "traces/spans.py"))[0]
    assert (span["name"], span["attributes"]["didso.status"]) == ("verify write_report", "gap")
    assert span["parent_id"]


def test_a_trace_is_audited(cli):
    code, printed = cli("audit", EXAMPLES / "traces/trace.json")
    assert code == 2 and "(otlp)" in printed and "run_failed" in printed


def test_pytest(here):
    printed = python("-m", "pytest", "-p", "no:cacheprovider", EXAMPLES / "testing")
    assert "2 passed, 1 xfailed" in printed


def test_dask(here):
    assert python(EXAMPLES / "dask/audit_on_a_cluster.py") == "{'gap': 20, 'verified': 180}\n"
