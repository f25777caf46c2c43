"""Fixtures that all the Python tests share. scripts/test sets ERODE_BUILD."""

import os
from pathlib import Path

import pytest
import tiny_models
from cluster import Cluster
from harness import STORY, Erode


@pytest.fixture(scope="session")
def programs():
    """The folder of built programs."""
    return Path(os.environ["ERODE_BUILD"]) / "bin"


@pytest.fixture
def erode(programs, tmp_path):
    """The command line with an empty home, in which nothing is running."""
    erode = Erode(programs, tmp_path)
    yield erode
    erode("down")


@pytest.fixture(scope="session")
def service(programs, tmp_path_factory):
    """The command line with a home that is up and that tests share, which saves starting one."""
    erode = Erode(programs, tmp_path_factory.mktemp("service"))
    erode("up")
    yield erode
    erode("down")


@pytest.fixture(scope="session")
def cluster(programs, tmp_path_factory):
    """A cluster that tests share. Each makes its own users, and stops its own workers."""
    with Cluster(programs, tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster


@pytest.fixture(scope="session")
def gpt2(tmp_path_factory):
    return tiny_models.save(tmp_path_factory.mktemp("gpt2"), "gpt2")


@pytest.fixture(scope="session")
def llama(tmp_path_factory):
    return tiny_models.save(tmp_path_factory.mktemp("llama"), "llama")


@pytest.fixture
def spec(gpt2):
    """Five quick runs of a small model."""
    return {
        "model": str(gpt2),
        "grid": {"method": "gaussian_noise", "sigma": [0.01, 0.1], "seeds": [1, 2]},
        "evaluate": [{"perplexity": {"text": str(STORY)}}],
    }
