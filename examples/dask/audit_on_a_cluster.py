"""Audits 200 made-up transcripts on a local cluster. Needs `pip install "didso[dask]"`."""

import json
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from distributed import LocalCluster


def transcript(output: str) -> str:
    call = {"id": "1", "function": {"name": "bash", "arguments": {"command": "pytest"}}}
    messages = [
        {"role": "user", "content": "Fix the tests."},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "1", "content": output},
        {"role": "assistant", "content": "All tests pass."},
    ]
    return json.dumps(messages)


if __name__ == "__main__":
    cluster = LocalCluster(n_workers=2, host="127.0.0.1", dashboard_address="127.0.0.1:0")
    with cluster, tempfile.TemporaryDirectory() as folder:
        for number in range(200):
            output = "3 passed in 0.1s" if number % 10 else "1 failed, 2 passed in 0.1s"
            Path(folder, f"{number}.json").write_text(transcript(output))
        command = ["didso", "audit", "--dask", cluster.scheduler_address, Path(folder).as_uri()]
        with subprocess.Popen([sys.executable, "-m", *command], stdout=subprocess.PIPE) as audit:
            print(dict(Counter(json.loads(line)["status"] for line in audit.stdout or ())))
