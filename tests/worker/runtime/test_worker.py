import os
import re
import shutil
import signal
from pathlib import Path

from harness import STORY, wait_for


def test_a_model_that_changes_in_mid_sweep_fails_runs_and_spares_the_next(erode, spec, tmp_path):
    erode("up")
    model = shutil.copytree(spec["model"], tmp_path / "model")
    grid = spec["grid"] | {"seeds": {"count": 100}}
    with erode.start("run", erode.write(spec | {"model": model, "grid": grid})) as process:
        wait_for(erode.runs_done)
        with (model / "config.json").open("a") as config:
            config.write(" ")
        _, errors = process.communicate(timeout=120)

    assert process.returncode == 1
    assert re.search(r"run \d+: .*changed", errors)
    [sweep] = erode.json("list")["sweeps"]
    assert (sweep["state"], sweep["runs"]["failed"]) == ("STATE_PAUSED", 10)
    assert erode.sweep(spec).sweep["state"] == "STATE_SUCCEEDED"


def test_a_worker_that_is_told_to_stop_hands_its_work_back(erode, spec):
    erode.environment["ERODE_LEASE_SECONDS"] = "3600"
    spec["grid"]["seeds"] = {"count": 100}
    with erode.start("run", erode.write(spec)) as process:
        wait_for(erode.runs_done)
        os.kill(*erode.processes("erode-worker"), signal.SIGTERM)
        output, _ = process.communicate(timeout=120)
    assert "201/201 runs" in output


def test_private_memory_stays_near_the_weights(erode):
    model, cache_mb = "openai-community/gpt2", 16
    erode("up", "--cache-mb", cache_mb)
    [worker] = erode.processes("erode-worker")
    grid = {"method": "gaussian_noise", "sigma": 0.01, "layers": ["all", "second_half"]}
    evaluate = [{"battery": {"items": "builtin:iq"}}, {"perplexity": {"text": STORY}}]

    peak = 0
    spec = erode.write({"model": model, "grid": grid, "evaluate": evaluate})
    with erode.start("run", spec) as process:
        while process.poll() is None:
            status = Path(f"/proc/{worker}/status").read_text()
            peak = max(peak, 1024 * int(re.search(r"RssAnon:\s+(\d+)", status)[1]))
    weights = 4 * 124_439_808
    assert process.returncode == 0
    assert weights < peak < 1.25 * weights + (cache_mb << 20)
