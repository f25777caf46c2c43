import json
import os
import pty
import re
import statistics

import pytest
from harness import STORY, wait_for

COLUMNS = (
    "run model method sigma fraction layers seed step train_seed retraining retrain_size phase"
    " evaluation scope metric value"
)


def test_run_prints_the_mean_and_deviation_by_dose_and_a_plot(service, spec):
    output = service.scratch()
    done = service("run", service.write(spec), "--output", output)
    results = service.export(re.match(r"Sweep (\d+) \(sweep\) succeeded", done.stdout)[1])

    values = [results.value("perplexity", sigma=0.1, seed=seed) for seed in (1, 2)]
    [mean, deviation] = re.search(r"0\.1 +all +2 +(\S+) ± (\S+)", done.stdout).groups()
    assert float(mean) == pytest.approx(statistics.mean(values), rel=1e-3)
    assert float(deviation) == pytest.approx(statistics.stdev(values), rel=0.05)
    assert "perplexity by sigma" in done.stdout
    assert "\x1b" not in done.stdout + done.stderr
    assert list(results.metrics[0])[:16] == COLUMNS.split()
    assert (output / "metrics.csv").read_text() == (results.folder / "metrics.csv").read_text()


def test_a_terminal_gets_a_bar_with_the_time_left(service, spec):
    spec["grid"]["seeds"] = {"count": 60}
    ours, theirs = pty.openpty()
    service.environment["TERM"] = "xterm"
    with service.start("run", service.write(spec), "--no-reuse", stderr=theirs) as process:
        shown = b""
        while not re.search(rb"\d+/121 runs, \d+s left", shown):
            shown += os.read(ours, 1000)
        process.communicate()
    os.close(ours)
    os.close(theirs)
    assert "░" in shown.decode(errors="ignore")
    assert b"\n" not in shown


def test_each_method_takes_only_its_own_axes(service, spec):
    spec["grid"] = {
        "method": ["gaussian_noise", "synapse_pruning", "synapse_pruning+gaussian_noise"],
        "sigma": {"from": 1e-3, "to": 1e-1, "points": 3, "scale": "log"},
        "fraction": [0.1, 1 / 3],
        "layers": ["each/mlp", ["0-1", "3"]],
    }
    rows = service.sweep(spec).table("metrics", metric="perplexity")

    sigmas, fractions = ["0.001", "0.01", "0.1"], ["0.1", repr(1 / 3)]
    points = [("gaussian_noise", sigma, "") for sigma in sigmas]
    points += [("synapse_pruning", "", fraction) for fraction in fractions]
    points += [("synapse_pruning+gaussian_noise", s, f) for s in sigmas for f in fractions]
    layers = ["0/mlp", "1/mlp", "2/mlp", "3/mlp", "0-1,3"]
    expected = [(*point, subset, "0") for point in points for subset in layers]
    found = [tuple(row[key] for key in COLUMNS.split()[2:7]) for row in rows]
    assert sorted(found) == sorted([("none", "", "", "", ""), *expected])


def test_submit_watch_list_and_show(service, spec):
    sweep = int(service("submit", service.write(spec), "--set", "name=études").stdout)
    states = [json.loads(line) for line in service("watch", sweep, "--json").stdout.splitlines()]

    assert (states[-1]["state"], states[-1]["runs"]["done"]) == ("STATE_SUCCEEDED", 5)
    assert service.json("list", "--limit", 1)["sweeps"] == [states[-1]]
    assert re.search(rf"{sweep} +études .* succeeded +5/5 runs", service("list").stdout)
    assert "fp32 on cpu, fingerprint" in service("show", sweep).stdout
    runs = service("show", sweep, "--runs", "--json").stdout.splitlines()
    assert [json.loads(run)["axes"].get("seed") for run in runs] == [None, "1", "2", "1", "2"]


def test_cancel_keeps_what_is_done(service, spec):
    spec["grid"]["seeds"] = {"count": 5000}
    sweep = int(service("submit", service.write(spec), "--no-reuse").stdout)
    wait_for(service.runs_done)
    assert "cancelled" in service("cancel", sweep).stdout
    service("watch", sweep, status=1)

    results = service.export(sweep)
    runs = results.sweep["runs"]
    assert runs["cancelled"] > 0
    assert runs["done"] + runs["cancelled"] == 10001
    assert len(results.table("metrics", metric="perplexity")) == runs["done"] > 0


def test_a_dry_run_lists_runs_and_tensors_and_leaves_nothing(service, spec):
    before = service.json("list")
    listing = service("submit", service.write(spec), "--dry-run", "--set", "grid.layers=1/mlp")

    assert "The sweep has 5 runs" in listing.stdout
    assert listing.stdout.count("gaussian_noise") == 4
    assert re.findall(r"^  transformer\.h\.(.*)", listing.stdout, re.M) == [
        f"1.mlp.{module}.{part}" for module in ("c_fc", "c_proj") for part in ("weight", "bias")
    ]
    assert service.json("list") == before


def test_paths_are_relative_to_the_spec_and_may_hold_variables(erode, gpt2, tmp_path):
    erode.environment |= {"MODELS": str(gpt2.parent), "HOME": str(STORY.parent)}
    erode.environment["XDG_CACHE_HOME"] = str(tmp_path)
    texts = [{"perplexity": {"text": text}} for text in ["~/lighthouse.txt", "../a é.txt"]]
    (tmp_path / "a é.txt").write_text(STORY.read_text())
    results = erode.sweep({"model": f"${{MODELS}}/{gpt2.name}", "evaluate": texts})

    assert results.value("perplexity", evaluation="perplexity") == results.value(
        "perplexity", evaluation="perplexity_2"
    )


def test_editing_an_input_after_submitting_changes_nothing(erode, spec, tmp_path):
    text = spec["evaluate"][0]["perplexity"]["text"] = tmp_path / "text.txt"
    text.write_text(STORY.read_text())
    erode("up", "--workers", 0)
    sweep = int(erode("submit", erode.write(spec)).stdout)
    text.write_text("Edited.")
    erode("up")
    erode("watch", sweep)
    assert erode.export(sweep).value("tokens", method="none") > 100


def test_users_text_stays_text(service, spec, gpt2):
    label = '=1+1,"x"\'); DROP TABLE tasks; \x1b[2J'
    results = service.sweep(spec | {"name": label, "model": {"source": gpt2, "label": label}})

    assert {row["model"] for row in results.metrics} == {"'" + label}
    assert results.sweep["name"] == label
    for command in [("list",), ("show", results.sweep["id"], "--runs")]:
        assert "tasks; \\x1b[2J" in service(*command).stdout


def test_a_checkpoint_overwrites_nothing_and_needs_the_same_model(service, spec, tmp_path):
    spec["model"] = service.checkpoint(service.sweep(spec).metrics[0]["run"])
    run = service.sweep(spec).metrics[-1]["run"]

    (tmp_path / "notes.txt").write_text("mine")
    assert "is not an empty folder" in service("checkpoint", run, tmp_path, status=2).stderr
    with (spec["model"] / "config.json").open("a") as config:
        config.write(" ")
    assert "have changed" in service("checkpoint", run, tmp_path / "new", status=1).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["show", 99999], "there is no sweep 99999"),
        (["cancel", 99999], "there is no sweep 99999"),
        (["checkpoint", 9999999, "out"], "there is no run 9999999"),
        (["run", "missing.yaml"], "missing.yaml: No such file"),
        (["list", "--server", "localhost"], "expected HOST:PORT or unix:PATH"),
        (["export", 1], "--output is required"),
    ],
)
def test_bad_usage_exits_with_2(service, arguments, message):
    assert message in service(*arguments, status=2).stderr
