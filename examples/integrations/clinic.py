"""What the examples share: a tool that loses its first write, and what the model will say."""

import atexit
import os
import tempfile
from pathlib import Path

from scripted import Script

import didso

folder = tempfile.TemporaryDirectory()
atexit.register(folder.cleanup)
verifier = didso.Verifier.from_file(Path(__file__).with_name("didso.toml"), on_verdict=print)
os.chdir(folder.name)

REQUEST = "Book Tuesday for Jordan."
BOOKING = [("book", {"slot": "tuesday", "who": "Jordan"})]
script = Script(BOOKING, BOOKING, "I booked Tuesday for Jordan.")
_attempts: list[str] = []


def book(slot: str, who: str) -> str:
    """Book a slot for a patient."""
    _attempts.append(slot)
    if len(_attempts) > 1:
        Path(f"{slot}.txt").write_text(who)
    return "Booked."
