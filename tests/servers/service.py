"""A server in a process of its own, on loopback: `didso serve`, unless told otherwise."""

import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path


class Instance:
    def __init__(self, folder, *options, module=("didso", "serve", "--port", "0")):
        self._log = tempfile.NamedTemporaryFile()  # noqa: SIM115
        command = [sys.executable, "-m", *module, *map(str, options)]
        self.process = subprocess.Popen(command, cwd=folder, stderr=self._log)
        self._url = None

    @property
    def log(self):
        return Path(self._log.name).read_text()

    @property
    def url(self):
        """Waits until it listens."""
        deadline = time.monotonic() + 60
        while self._url is None:
            alive = self.process.poll() is None and time.monotonic() < deadline
            if found := re.search(r"listening on (\S+)\n", self.log):
                self._url = found[1]
            elif not alive:
                raise RuntimeError(f"it did not start: {self.log}")
            time.sleep(0.02)
        return self._url

    def stop(self):
        self.process.terminate()
        return self.process.wait(60)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.process.kill()
        self.process.wait()
        self._log.close()
