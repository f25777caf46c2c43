"""What a user does before asking for nodes: `fetch`, and the estimate of `--dry-run`."""

import re

import pytest
from loopback import serve
from worker.data.hub.mock_hub import MODEL, MockHub


def test_a_fetched_model_runs_with_no_hub(service, erode, spec, gpt2):
    hub = MockHub()
    commit = hub.publish({path.name: path.read_bytes() for path in gpt2.iterdir()})
    for name in [name for name in erode.environment if name.startswith("HF_")]:
        del erode.environment[name]
    from_hub = spec | {"model": [{"source": MODEL, "label": str(gpt2)}]}
    with (
        serve(hub.handler(is_storage=False)) as hub.url,
        serve(hub.handler(is_storage=True)) as hub.storage_url,
    ):
        erode.environment |= {"HF_ENDPOINT": hub.url, "HF_HOME": str(erode.folder / "hub")}
        [fetched] = erode("fetch", erode.write(from_hub), MODEL).stdout.splitlines()
        assert "org/missing" in erode("fetch", "org/missing", status=2).stderr

    assert fetched.startswith(f"{MODEL}@{commit}\t{erode.folder}/hub/")
    assert not erode.home.exists()
    assert erode.sweep(from_hub).values() == service.sweep(spec).values()


def test_fetch_says_when_there_is_nothing_to_fetch(erode, spec):
    assert "nothing to fetch" in erode("fetch", erode.write(spec)).stderr
    assert "missing.yaml: No such file" in erode("fetch", "missing.yaml", status=2).stderr


def test_a_dry_run_needs_no_standing_worker_and_costs_only_new_runs(user, spec):
    done = user.sweep(spec, "--workers", 1)
    [model] = user.json("show", done.sweep["id"])["plan"]["models"]
    printed = user("submit", user.write(spec), "--dry-run", "--set", "grid.seeds=[1,2,3]").stdout

    found = re.search(
        r"Estimate: (\S+) GPU-hours for 2 new runs.* assumed 10 TFLOP/s and 10 GB/s", printed
    )
    hours = 2 * (model["run_operations"] / 10e12 + model["memory_bytes"] / 10e9) / 3600
    assert float(found[1]) == pytest.approx(hours, rel=0.06, abs=0) and hours > 0
    mebibytes = re.search(r"Memory: .* (\S+) MiB", printed)[1]
    assert float(mebibytes) == pytest.approx(model["memory_bytes"] / 2**20, rel=0.01)
