import pytest
from image_models import pictures, write_cifar
from messages import decode
from scripted_coordinator import PLAN, ScriptedCoordinator


class Planner:
    """A real worker that plans image models, whose blobs a test can then read."""

    def __init__(self, coordinator):
        self.coordinator = coordinator

    @staticmethod
    def spec(*paths, model=None, images=None, **train):
        train["images"] = {"files": [{"path": str(path)} for path in paths]} | (images or {})
        model = (model or {"architecture": 6, "width": 0.05}) | {"train": train}
        return {"model": [model], "evaluate": [{"classification": {"per_item": True}}]}

    def blob(self, kind, digest):
        return decode(kind, self.coordinator.blobs["ada", digest])

    def sets(self, *paths, **settings):
        """The classes, and the four EncodedImages by name."""
        listing = self.coordinator.plan(self.spec(*paths, **settings))[-1]
        [entry] = decode("RunListing", listing["payload"])["models"]
        study = self.blob("Study", entry["study"])
        sets = self.blob("Dataset", entry["training"]["dataset"])["images"]
        sets |= self.blob("ImageSets", study["retraining_images"])
        for name in "probe", "pool":
            assert study.get(f"{name}_size", 0) == len(sets[name].get("labels", []))
        return entry["vocabulary"]["classes"], sets

    def refusal(self, *paths, **settings):
        [message] = self.coordinator.do({"kind": PLAN}, spec=self.spec(*paths, **settings))
        assert self.coordinator.requests("ReportFailure")[-1].get("bad_input"), message
        return message


@pytest.fixture(scope="session")
def planner(programs, tmp_path_factory):
    coordinator = ScriptedCoordinator(programs, tmp_path_factory.mktemp("planner"))
    coordinator.worker(HF_HUB_OFFLINE="1")
    yield Planner(coordinator)
    coordinator.close()


@pytest.fixture(scope="session")
def cifar(tmp_path_factory):
    """A folder with 180 training images and 30 test images, of three classes."""
    folder = tmp_path_factory.mktemp("cifar")
    write_cifar(folder / "data_batch_1.bin", *pictures(180))
    write_cifar(folder / "test_batch.bin", *pictures(30, seed=1))
    (folder / "batches.meta.txt").write_text("ant\nbee\ncat\n\n")
    return folder
