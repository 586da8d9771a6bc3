"""`didso audit --dask`, URLs and JSON Lines: the same results as one core gives from a folder."""

import json
import os
import signal
import socket
import subprocess
import sys
import zipfile
from pathlib import Path

import dask
import pytest
from distributed import Client, LocalCluster

from didso.audit import cluster as on_cluster
from didso.audit import workers
from didso.audit.auditing import Opened, Settings
from didso.audit.targets import Target
from didso.core import limits
from tests.transcripts.samples import FAILED, PASSED, STORIES, answer, assistant, lines, use, user

LOOPBACK = {
    "host": "127.0.0.1",
    "dashboard_address": "127.0.0.1:0",
    "scheduler_kwargs": {"dashboard": False},
    "silence_logs": 50,
}


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(n_workers=2, threads_per_worker=1, **LOOPBACK) as started:
        yield started


def fill(copies):
    for copy in range(copies):
        Path(f"runs/{copy}").mkdir(parents=True)
        for format, story in STORIES.items():
            text = story(FAILED, 1) if copy % 2 else story(PASSED, 0)
            Path(f"runs/{copy}/{format}.json").write_text(text)
    Path("runs/broken.json").write_text("{")
    Path("runs/other.json").write_text("{}")


def audited(*arguments, **more):
    command = [sys.executable, "-m", "didso", "audit", "--format", "jsonl", *arguments]
    ran = subprocess.run(command, capture_output=True, text=True, **more)
    return ran.returncode, ran.stdout


def test_json_lines_has_the_runs_and_the_errors_of_json(cli):
    fill(2)
    whole = json.JSONDecoder().raw_decode(cli("audit", "--format", "json", "runs")[1])[0]
    code, out = audited("runs")
    expected = [{"version": 1, **each} for each in whole["errors"] + whole["transcripts"]]
    assert (code, list(map(json.loads, out.splitlines()))) == (2, expected)


def test_a_worker_that_is_killed_midway_changes_nothing(here, cluster):
    fill(200)
    with Client(cluster) as client:
        victim = min(client.run(os.getpid).values())
    command = [sys.executable, "-m", "didso", "audit", "--dask", cluster.scheduler_address, "runs"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        # The pipe is far smaller than the output, so the audit cannot have ended.
        out = process.stdout.readline()
        os.kill(victim, signal.SIGKILL)
        out += process.stdout.read()
    assert out.count("\n") == 200 * len(STORIES) + 1
    assert (process.returncode, out) == audited("--jobs", "1", "runs")


def test_standard_input_and_contracts_work_on_a_cluster(here, cluster):
    fill(1)
    Path("didso.toml").write_text('[tools.a]\nexpect = "file exists at a"\nsays = ["made"]')
    same = {"input": STORIES["codex"](FAILED, 1)}
    paths = ("runs", "-", "missing", "runs/0", f"file://{here}/runs/0/*.json")
    assert audited("--dask", cluster.scheduler_address, *paths, **same) == audited(*paths, **same)


def test_only_a_window_of_files_is_out_at_once(here, cluster, monkeypatch):
    fill(1)
    monkeypatch.setattr(workers, "_BATCH", 1)
    listed = ahead = done = 0

    def targets():
        nonlocal listed
        for listed in range(1, 81):  # noqa: B007
            yield Target("runs/0/codex.json", 1)

    with on_cluster.connected(cluster.scheduler_address) as connection:
        for row in connection.audit_all(targets(), Settings()):
            done += isinstance(row, Opened)
            ahead = max(ahead, listed - done)
    assert done == 80 and 1 < ahead <= 16


def test_a_file_that_kills_workers_does_not_take_its_batch_with_it(here):
    def deadly_to_read():
        from didso.audit import cluster

        real = cluster.audit
        cluster.audit = lambda file, *rest: (
            os._exit(1) if "codex" in file.path else real(file, *rest)
        )

    fill(1)
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 0}),
        LocalCluster(n_workers=1, threads_per_worker=1, **LOOPBACK) as small,
        Client(small) as client,
    ):
        client.register_worker_callbacks(deadly_to_read)
        out = audited("--dask", small.scheduler_address, "runs/0")[1]
    rows = list(map(json.loads, out.splitlines()))
    assert len(rows) == len(STORIES)
    assert [row["path"] for row in rows if "error" in row] == ["runs/0/codex.json"]


def test_a_worker_with_another_release_is_refused(cli, cluster, monkeypatch):
    fill(1)
    monkeypatch.setattr(on_cluster, "_version", lambda: "99")
    code, out = cli("audit", "--dask", cluster.scheduler_address, "runs")
    assert code == 1 and "may judge unlike 99" in out


def test_a_cluster_with_no_workers_is_not_waited_on_for_ever(cli, monkeypatch):
    fill(1)
    monkeypatch.setattr(limits, "CLUSTER_IDLE_SECONDS", 0.1)
    with LocalCluster(n_workers=0, **LOOPBACK) as empty:
        code, out = cli("audit", "--dask", empty.scheduler_address, "runs")
    assert code == 1 and "has had no workers" in out


def test_a_scheduler_that_is_not_there_is_a_clear_error(cli):
    fill(1)
    with socket.socket() as silent, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        silent.bind(("127.0.0.1", 0))
        code, out = cli("audit", "--dask", f"tcp://127.0.0.1:{silent.getsockname()[1]}", "runs")
    assert code == 1 and "cannot reach a Dask scheduler" in out


def test_a_url_gives_what_its_folder_gives(cli, here):
    fill(1)
    Path("runs/s/subagents").mkdir(parents=True)
    ran = assistant(use("1", "Bash", command="pytest")), user(answer("1", PASSED))
    Path("runs/s/subagents/agent-a.jsonl").write_text(lines(*ran))
    report = user(answer("1", "Done"), toolUseResult={"agentId": "a"})
    session = user("Go"), assistant(use("1", "Task", prompt="Test")), report
    Path("runs/s.jsonl").write_text(lines(*session, assistant("All tests pass.")))
    Path("runs/talk").mkdir()
    said = {"source": "agent", "action": "message", "args": {"content": "All tests pass."}}
    Path("runs/talk/event-1-a.json").write_text(json.dumps(said))
    with zipfile.ZipFile("all.zip", "w") as archive:
        for path in Path("runs").rglob("*.json*"):
            archive.write(path)

    def found(path):
        report = json.JSONDecoder().raw_decode(cli("audit", "--format", "json", path)[1])[0]
        runs = [{**run, "path": run["path"].partition("runs/")[2]} for run in report["transcripts"]]
        return [{**run, "path": run["path"].partition("::")[0]} for run in runs]

    local = found("runs")
    assert (local[0]["path"], local[0]["status"], local[-1]["path"]) == (
        "s.jsonl",
        "verified",
        "talk",
    )
    assert found(f"file://{here}/runs") == found(f"zip://runs::{here}/all.zip") == local
    assert found(f"zip://runs/*.jsonl::{here}/all.zip") == local[:1]


@pytest.mark.parametrize(
    ("url", "message"),
    [("nonsense://a", "Protocol not known"), ("memory://none/a.json", "memory://none/a.json: ")],
)
def test_a_url_that_cannot_be_read_says_why(cli, url, message):
    code, out = cli("audit", url)
    assert code == 1 and message in out
