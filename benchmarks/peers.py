"""Other tools are measured from environments of their own."""

from __future__ import annotations

import subprocess
import venv
from pathlib import Path


def environment(name: str, requirements: Path) -> Path:
    """The folder of its programs."""
    programs = Path(f".venv-{name}") / "bin"
    if not (programs / "python").exists():
        venv.create(programs.parent, with_pip=True)
    install = ["-m", "pip", "install", "-qqq", "-r", requirements]
    subprocess.run([programs / "python", *install], check=True)
    return programs
