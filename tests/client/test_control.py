"""pause, resume, retry, extend, delete and workers, on a cluster and in local mode."""

import re
import shutil
import signal
import subprocess

import pytest
from harness import STORY, Results, wait_for


def test_a_pause_by_hand_holds_a_sweep_and_its_watchers_until_it_is_resumed(cluster, user, spec):
    sweep = user.submit(spec)
    assert "paused" in user("pause", sweep).stdout
    cluster.worker()
    with user.running("watch", sweep) as watcher:
        assert f"paused until `erode resume {sweep}`" in watcher.stderr.readline()
        assert re.search(rf"^{sweep} .* paused", user("list").stdout, re.M)
        assert user.status(sweep)["runs"]["total"] == 0
        user("resume", sweep)
        assert "succeeded" in watcher.communicate(timeout=60)[0]
    assert watcher.returncode == 0


def test_run_resumes_the_paused_sweep_of_its_spec(cluster, user, spec):
    sweep = user.submit(spec)
    user("pause", sweep)
    assert user.sweep(spec, "--workers", 1).sweep["id"] == sweep


def test_a_sweep_that_only_fails_ends_run_and_watch_and_can_be_retried(erode, spec, gpt2):
    spec["model"] = shutil.copytree(gpt2, erode.folder / "model")
    spec["grid"]["seeds"] = {"count": 40}
    config = spec["model"] / "config.json"
    sound = config.read_text()
    # A worker this small can plan the sweep, and no more.
    assert "fits no worker" in erode("run", erode.write(spec), "--memory-mb", 1, status=1).stderr
    config.write_text(sound + " ")

    done = erode("run", erode.write(spec), "--output", "out", status=1)
    assert re.search(r"^run \d+: .*changed", done.stderr, re.M)
    assert "`erode retry 1`" in done.stderr
    assert Results(erode.folder / "out").sweep["state"] == "STATE_PAUSED"
    for shown in (done, erode("watch", 1, status=1), erode("show", 1), erode("list")):
        assert "it paused itself" in shown.stdout

    config.write_text(sound)
    assert re.match(r"Sweep 1 .* succeeded .*: 81/81 runs\n", erode("retry", 1).stdout)
    assert erode.processes() == []


def test_resume_and_extend_do_the_work_in_local_mode_without_up(erode, service, spec):
    erode("up", "--workers", 0)
    sweep = erode.submit(spec)
    erode("pause", sweep)
    erode("down")

    assert "5/5 runs" in erode("resume", sweep).stdout
    extended = erode("extend", sweep, "--set", "grid.seeds=[2,3]").stdout
    assert extended.startswith(f"Added 2 runs to sweep {sweep}.\n") and "7/7 runs" in extended
    spec["grid"]["seeds"] = [1, 2, 3]
    assert erode.export(sweep).values() == service.sweep(spec).values()


def test_extend_says_what_it_added_or_why_not(service, spec, llama, tmp_path):
    text = spec["evaluate"][0]["perplexity"]["text"] = tmp_path / "text.txt"
    text.write_text(STORY.read_text())
    sweep = service.sweep(spec).sweep["id"]
    spec["grid"]["sigma"] = [0.1, 0.31]
    assert "Added 2 runs" in service("extend", sweep, service.write(spec)).stdout
    assert "has those runs already" in service("extend", sweep, "--set", "grid.seeds=1").stdout
    # The stored spec has what was uploaded.
    text.unlink()
    assert "Added 5 runs" in service("extend", sweep, "--set", f"model={llama}").stdout

    for setting, reason in [
        ("grid.layers=99", "--set: grid.layers: .*out of range"),
        ("grid.method=synapse_pruning", "^erode: --set: grid"),
        ("grid.sigmas=1", 'did you mean "sigma"'),
        ("dtype=bf16", "^erode: --set: .*may change only the models and the grid"),
    ]:
        assert re.search(reason, service("extend", sweep, "--set", setting, status=2).stderr)
    assert "give a spec or --set" in service("extend", sweep, status=2).stderr
    assert "succeeded" in service("watch", sweep).stdout
    assert service.status(sweep)["runs"]["done"] == 12
    assert "An extension was refused" in service("show", sweep).stdout


def test_extend_starts_from_the_very_spec_that_was_submitted(user, gpt2):
    folder = user.folder / "$HOME ~ 'x'"
    shutil.copytree(gpt2, folder / "model")
    (folder / "texts").mkdir()
    for name in ("good.txt", "bad.txt"):
        (folder / "texts" / name).write_text("one two\n")
    (folder / "sweep.yaml").write_text(
        r"""
        model:
          - {source: ./model, label: "null"}
          - {architecture: text_cnn, widths: [2], label: "é\t\"#: ~",
             train: {data: texts, dropout: 0, seeds: {count: 2}}}
        dtype: bf16
        share_prefixes: false
        grid:
          method:
            - {name: synapse_pruning+gaussian_noise, mean: -1e-7, relative: true, steps: 3}
            - [{name: uniform_noise, mean: 0.1}, {name: gaussian_noise, redraw: prompt}]
            - neuron_deactivation
            - {name: synaptic_decay, factor: 0, label: late,
               stages: [{layers: [0, 2], fraction: 0, retraining: none}, {fraction: 0.5}]}
          sigma: {from: 0.001, to: 0.1, points: 3, scale: log}
          fraction: [0.3333333333333333, 1]
          layers: [[0-1, "3"], each/mlp]
          seeds: 4294967295
        evaluate:
          - {name: "1", perplexity: {documents: texts}}
          - battery: {items: "builtin:iq"}
        """
    )
    sweep = int(user("submit", folder / "sweep.yaml").stdout)
    with user.running("extend", sweep, "--set", "model.1.train.seeds=7") as extending:
        wait_for(lambda: user.json("show", sweep)["extensions"] or extending.poll())
        extending.send_signal(signal.SIGINT)
        assert "The extension is queued" in "".join(extending.communicate())

    found = user.json("show", sweep)
    found["spec"]["model"][1]["train"]["seeds"] = {"values": [7]}
    assert found["extensions"][0]["spec"] == found["spec"]


def test_delete_says_what_it_freed(cluster, user, spec):
    sweep = user.submit(spec)
    user("delete", sweep, status=1)
    cluster.worker()
    user("watch", sweep)
    twin = user.sweep(spec).sweep["id"]

    assert ": 0 results and 0 files" in user("delete", twin).stdout
    assert re.search(r"freed [\d.]+ K?i?B: 10 results", user("delete", sweep).stdout)
    assert f"there is no sweep {sweep}" in user("show", sweep, status=2).stderr


def test_workers_lists_whom_each_serves(cluster, user):
    cluster.worker("--memory-mb", 1536, token_file=user.token_file)
    [worker] = wait_for(lambda: user.json("workers")["workers"])
    assert (worker["serves"], worker["memory_bytes"]) == (user.name, 1536 << 20)
    assert re.search(rf"cpu +1\.5 GiB +{user.name} .* idle", user("workers").stdout)


def test_the_options_for_sharing_reach_the_sweep(user, spec):
    options = ["--priority", -5, "--max-workers", 2, "--time-limit", "1m0.5s"]
    sweep = user.submit(spec, *options, "--device-kind", "cuda")
    assert user.status(sweep)["options"] == {
        "priority": -5,
        "max_workers": 2,
        "run_time_limit": "60.500s",
        "device_kind": "cuda",
    }
    described = "priority -5, at most 2 workers, time limit 1m0.5s, on cuda"
    assert described in user("show", sweep).stdout


@pytest.mark.parametrize("limit", ["30", "0", "-1s", "inf", "soon"])
def test_a_time_limit_needs_a_unit_and_a_length(erode, limit):
    done = erode("run", "sweep.yaml", f"--time-limit={limit}", status=2)
    assert "such as 90s" in done.stderr


def test_show_leaves_a_large_table_to_a_flag(service, spec, tmp_path):
    text = spec["evaluate"][0]["perplexity"]["text"] = tmp_path / "text.txt"
    text.write_text("A few words.")
    spec["grid"] |= {"layers": "3/norm", "seeds": {"count": 500}}
    sweep = service.submit(spec)
    service("watch", sweep, stderr=subprocess.DEVNULL)

    quick = service("show", sweep).stdout
    assert f"`erode show {sweep} --table`" in quick and "±" not in quick
    assert re.search(r"0\.1 +3/norm +500 ", service("show", sweep, "--table").stdout)
