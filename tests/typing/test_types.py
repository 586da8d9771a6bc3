import subprocess
import sys
from pathlib import Path


def test_wrapped_tools_keep_their_types():
    root = Path(__file__).parents[2]
    command = [sys.executable, "-m", "mypy", "tests/typing/api.py"]
    checked = subprocess.run(command, cwd=root, capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout
