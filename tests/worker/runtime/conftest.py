import pytest
from harness import STORY
from scripted_coordinator import ScriptedCoordinator, noise_spec


@pytest.fixture
def coordinator(programs, tmp_path):
    coordinator = ScriptedCoordinator(programs, tmp_path)
    yield coordinator
    coordinator.close()


@pytest.fixture
def worker(coordinator):
    return coordinator.worker()


@pytest.fixture
def runs(coordinator, worker, gpt2):
    """Three run tasks, which `worker` has planned."""
    return coordinator.plan(noise_spec(gpt2, STORY))
