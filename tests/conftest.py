"""Fixtures that all the Python tests share. scripts/test sets ERODE_BUILD."""

import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def programs():
    """The folder of built programs."""
    return Path(os.environ["ERODE_BUILD"]) / "bin"
