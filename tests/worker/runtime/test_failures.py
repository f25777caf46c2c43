"""Runs that take too long or too much memory, and workers that are broken."""

import re
import resource
import subprocess
import time
from pathlib import Path

import pytest
import tiny_models
from harness import STORY, wait_for
from loopback import serve
from messages import decode, encode
from scripted_coordinator import noise_spec, results
from worker.data.hub.mock_hub import MODEL, MockHub

LIMIT = {"run_time_limit": {"seconds": 1}}
TOO_LONG = "the run took longer than its time limit of 1s"


@pytest.fixture(scope="module")
def wide(tmp_path_factory):
    """About 50 MB of weights."""
    return tiny_models.save(tmp_path_factory.mktemp("wide"), "gpt2", hidden_size=512)


def names(coordinator):
    return {claim["worker"] for claim in coordinator.requests("Claim")}


def test_a_run_past_its_limit_fails_and_the_rest_go_on(coordinator, runs, gpt2, tmp_path):
    (tmp_path / "long.txt").write_text(STORY.read_text() * 600)
    slow = coordinator.plan(noise_spec(gpt2, tmp_path / "long.txt"))[0]

    first, late, last = coordinator.do(runs[1], slow, runs[1], **LIMIT)
    assert late == TOO_LONG
    assert results(first) == results(last)
    assert len(names(coordinator)) == 1


def test_a_sweep_s_time_limit_reaches_its_worker(cluster, gpt2, tmp_path):
    (tmp_path / "long.txt").write_text(STORY.read_text() * 100)
    spec = {"model": gpt2, "evaluate": [{"perplexity": {"text": tmp_path / "long.txt"}}]}
    user = cluster.user()
    sweep = user.submit(spec, "--time-limit", "20ms")
    worker = cluster.worker("--sweep", sweep, token_file=user.token_file)

    assert worker.process.wait(timeout=60) == 0
    assert "longer than its time limit of 20ms" in user("watch", sweep, status=1).stderr
    assert worker.logged().count("failed: the run took longer") == 3


def test_loading_does_not_count_toward_the_limit(coordinator, runs):
    coordinator.hooks["DownloadBlob"] = lambda *_: time.sleep(1.3)
    assert results(*coordinator.do(runs[0], **LIMIT))


def test_a_run_that_cannot_be_interrupted_is_shed(coordinator, worker, runs, wide):
    stuck = coordinator.plan(noise_spec(wide, STORY))[1]
    plan = decode("RunPlan", stuck["payload"])
    # Damage is written in one go, and this takes minutes.
    plan["damage"] |= {
        "method": {"erosions": [{"gaussian_noise": {}}] * 200, "steps": 100},
        "step": 100,
    }
    start = time.monotonic()
    first, late, rest = coordinator.lease(
        runs[1], stuck | {"payload": encode("RunPlan", plan)}, runs[1], **LIMIT
    )

    assert coordinator.end_of(late) == TOO_LONG
    assert not coordinator.requests("Leave"), "it is reported at once"
    wait_for(lambda: len(names(coordinator)) == 2)
    assert time.monotonic() - start < 30
    assert "fault" not in coordinator.requests("Leave")[0]
    assert rest not in coordinator.ends
    assert results(*coordinator.do(runs[1])) == results(coordinator.end_of(first))
    assert worker.stop() == 0


@pytest.mark.parametrize("needy", ["weights", "activations"])
def test_running_out_of_memory_spoils_no_later_run(
    coordinator, worker, runs, wide, tmp_path, needy
):
    spec = noise_spec(wide, STORY)
    if needy == "activations":
        (tmp_path / "long.txt").write_text(STORY.read_text() * 100)
        spec = noise_spec(wide, tmp_path / "long.txt")
        # What lies below the damage is kept: 2 kB for each token.
        spec["grid"]["layers"] = [{"selectors": ["3"]}]
    large = coordinator.plan(spec)[1]
    [before] = coordinator.do(runs[1])
    status = Path(f"/proc/{worker.process.pid}/status").read_text()
    used = 1024 * int(re.search(r"VmData:\s+(\d+)", status)[1])
    room = {"weights": 25, "activations": 90}[needy] << 20
    resource.prlimit(worker.process.pid, resource.RLIMIT_DATA, (used + room, -1))

    failed, after, again = coordinator.do(large, runs[1], large)
    assert failed == again
    assert failed.startswith("the worker ran out of memory; ")
    assert results(after) == results(before)


@pytest.fixture(scope="module")
def faulty(programs, tmp_path_factory):
    """A library that makes a worker's matrix products wrong, as failing hardware might."""
    folder = tmp_path_factory.mktemp("faulty")
    (folder / "faulty.cc").write_text('extern "C" void sgemm_() {}')
    cache = (programs.parent / "CMakeCache.txt").read_text()
    compiler = re.search(r"^CMAKE_CXX_COMPILER:\w+=(.*)$", cache, re.MULTILINE)[1]
    subprocess.run([compiler, "-shared", "-o", "faulty.so", "faulty.cc"], cwd=folder, check=True)
    return {"LD_PRELOAD": str(folder / "faulty.so")}


def test_a_broken_worker_leaves_and_blames_no_task(coordinator, runs, worker, faulty):
    worker.stop()
    broken = coordinator.worker(**faulty)
    tasks = coordinator.lease(*runs, owner="nobody")

    assert broken.process.wait(timeout=60) == 3
    assert coordinator.requests("Leave")[-1]["fault"] == "cpu: a matrix product came out wrong"
    assert not coordinator.ends.keys() & tasks


def test_local_mode_says_when_its_workers_are_broken(erode, spec, faulty):
    hub = MockHub()
    hub.outage_status = 503
    # Planning fails for no fault of the spec's, so the worker checks itself.
    with serve(hub.handler(is_storage=False)) as url:
        erode.environment |= faulty | {"HF_ENDPOINT": url, "HF_HOME": str(erode.folder)}
        done = erode("run", erode.write(spec | {"model": MODEL}), "--workers", 2, status=1)
    assert "this worker is broken: cpu: a matrix product came out wrong" in done.stderr
    assert erode.processes() == []


def test_a_job_that_was_given_no_gpu_takes_none(erode, spec):
    erode.environment.pop("CUDA_VISIBLE_DEVICES", None)
    erode.environment |= {"SLURM_JOB_ID": "7", "ERODE_GPUS": "4"}
    assert "Slurm job 7 was given no GPU" in erode.refusal(spec, "--device", "cuda:0")
    assert erode.sweep(spec).sweep["runs"]["done"] == 5


def test_a_job_that_was_given_gpus_asks_for_them(erode, spec):
    erode.environment |= {"SLURM_JOB_ID": "7", "CUDA_VISIBLE_DEVICES": "99", "ERODE_GPUS": "1"}
    assert "--device: there is no GPU" in erode.refusal(spec)
    assert "--device: there is no cuda:0" in erode.refusal(spec, "--workers", 2)
