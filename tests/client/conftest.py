"""Fixtures for the command line on a cluster."""

import pytest


@pytest.fixture
def user(cluster):
    """A new user's command line. What they leave unfinished is cancelled, and workers stopped."""
    erode = cluster.user()
    yield erode
    cluster.stop_workers()
    for sweep in erode.json("list")["sweeps"]:
        if sweep["owner"] == erode.name and "end_time" not in sweep:
            erode("cancel", sweep["id"])
