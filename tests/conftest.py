"""Fixtures that all tests share."""

import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def missing(reason):
    """Skip for want of something; in CI, where everything is installed, fail."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def data():
    """The folder of recorded agent runs."""
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("DIDSO_DATA", default)).resolve()
    if not folder.is_dir():
        missing(f"no recorded data at {folder}; set DIDSO_DATA")
    return folder
