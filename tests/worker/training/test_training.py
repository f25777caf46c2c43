"""Training follows PyTorch, is done once, and survives its worker."""

import copy
import itertools
import os
import re
import signal

import pytest
import torch
from harness import Results, wait_for
from text_cnn import TextCnn, checkpoint, cnn_spec, held_out, losses, reviews, write_csv


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write_csv(tmp_path_factory.mktemp("reviews") / "reviews.csv", reviews(800, seed=2))


def trained_by_pytorch(model, batches):
    model = copy.deepcopy(model).double()
    adam = torch.optim.Adam(model.parameters(), lr=0.01)
    for batch in batches:
        adam.zero_grad()
        losses(model, batch).mean().backward()
        adam.step()
    return model


def distance(one, other):
    return max(
        (a - b).abs().max() for a, b in zip(one.parameters(), other.parameters(), strict=True)
    )


def start_and_end(erode, folder, rows, **train):
    """The initial model, the trained one, and the rows that it was trained on."""
    spec = cnn_spec(write_csv(folder / "rows.csv", rows), dropout=0, **train)
    still = erode.sweep(spec, "--set", "model.train.learning_rate=0")
    start, end = (TextCnn(checkpoint(erode, each)) for each in (still, erode.sweep(spec)))
    return start, end, [row for index, row in enumerate(rows) if index not in held_out(still)]


@pytest.mark.parametrize("classes", [("bad", "good"), ("bad", "good", "mixed")])
def test_whole_batches_follow_autograd_and_adam(service, tmp_path, classes):
    start, end, rows = start_and_end(
        service, tmp_path, reviews(30, classes), epochs=5, batch_size=64
    )
    assert distance(end, start) > 0.04
    assert distance(end, trained_by_pytorch(start, [rows] * 5)) < 1e-4


def test_words_outside_a_batch_move_as_under_dense_adam(service, tmp_path):
    texts = ["a a b b", "c c d d", "e e f f", "g g h h", "i i j j"]
    rows = list(zip(texts, ["bad", "bad", "good", "good", "good"], strict=True))
    start, end, rows = start_and_end(service, tmp_path, rows, epochs=2, batch_size=1)

    orders = itertools.product(itertools.permutations(rows), repeat=2)
    ends = (
        trained_by_pytorch(start, [[row] for row in first + second]) for first, second in orders
    )
    nearest, next_nearest, *_ = sorted(distance(end, each) for each in ends)
    assert nearest < 1e-5
    assert next_nearest > 1e-3


def test_each_seed_is_a_model_that_is_trained_once(service, data):
    grid = {"method": "gaussian_noise", "sigma": 0.5, "seeds": [1, 2]}
    spec = cnn_spec(data, grid, seeds=[11, 12], epochs=3)
    listed = service("run", service.write(spec), "--dry-run").stdout
    assert "6 runs; 0 would be reused.\nIt trains 2 models; 0 would be reused." in listed
    results = service.sweep(spec)

    assert results.sweep["trainings"]["reused"] == 0
    assert held_out(results, method="none", train_seed=11) == held_out(
        results, method="none", train_seed=12
    )
    assert len({results.value("loss", method="none", train_seed=seed) for seed in (11, 12)}) == 2
    history = [results.value("loss", scope=f"epoch {n}", train_seed=11) for n in (1, 2, 3)]
    assert history[0] > history[2] == results.value("loss", method="none", train_seed=11)
    summary = service("show", results.sweep["id"]).stdout
    assert re.search(r"gaussian_noise +0.5 +all +4 +[\d.]+ ± ", summary)

    spec["model"]["train"] |= {"seeds": [12, 13], "dropout": 0.5}
    spec["model"]["label"] = "renamed"
    listed = service("run", service.write(spec), "--dry-run").stdout
    assert "6 runs; 3 would be reused.\nIt trains 2 models; 1 would be reused." in listed
    again = service.sweep(spec).sweep
    assert (again["trainings"]["reused"], again["runs"]["reused"]) == (1, 3)


def test_workers_threads_and_caches_change_no_value(erode, data):
    grid = {"method": ["gaussian_noise", "training_noise"], "sigma": 0.01, "layers": ["1", "all"]}
    spec = cnn_spec(data, grid, {"embedding_size": 128, "filters": 100}, seeds=[1, 2])
    one = erode.sweep(spec, "--threads", 3)
    two = erode.sweep(spec, "--no-reuse", "--workers", 2, "--threads", 1, "--cache-mb", 0)
    assert two.sweep["trainings"]["reused"] == 0
    assert two.values() == one.values()


def test_a_killed_training_resumes_and_ends_with_the_same_bits(erode, data):
    erode.environment["ERODE_LEASE_SECONDS"] = "1"
    grid = {"method": "training_noise", "sigma": 0.001}
    path = erode.write(cnn_spec(data, grid, epochs=60, batch_size=4))

    def log():
        return "".join(file.read_text() for file in erode.home.glob("**/*worker*.log"))

    output = erode.scratch()
    with erode.start("run", path, "--threads", 1, "--output", output) as process:
        for training in (1, 2):
            wait_for(lambda count=training: log().count("saved epoch 3\n") >= count)
            os.kill(*erode.processes("erode-worker"), signal.SIGKILL)
        _, progress = process.communicate(timeout=120)
    assert process.returncode == 0, progress
    assert "0/2 models trained" in progress
    assert len(re.findall(r"resumes after epoch \d+", log())) == 2
    assert log().count("saved epoch") <= 2 * 59

    killed = Results(output)
    whole = erode.sweep(path.read_text(), "--no-reuse", "--threads", 1)
    assert killed.values() == whole.values()
    erode("up")
    for method in ["none", "training_noise"]:
        files = [checkpoint(erode, each, method=method) for each in (killed, whole)]
        assert len({(folder / "model.safetensors").read_bytes() for folder in files}) == 1


def test_training_noise_lands_at_every_step_on_the_chosen_layers(service, data):
    method = {"name": "training_noise", "mean": 0.001}
    grid = {"method": method, "sigma": 0.01, "layers": ["even", "all/embedding"]}
    # With no learning, the noise is all that moves a weight.
    results = service.sweep(cnn_spec(data, grid, learning_rate=0, epochs=2))
    steps = 2 * 720 // 16

    intact = TextCnn(checkpoint(service, results, method="none")).state_dict()
    for layers, names in {"even": ("convs.0", "convs.2"), "all/embedding": "embedding"}.items():
        noisy = TextCnn(checkpoint(service, results, layers=layers)).state_dict()
        assert all(noisy[name].equal(intact[name]) != name.startswith(names) for name in noisy)
        moves = [(noisy[name] - intact[name]).flatten() for name in noisy if name.startswith(names)]
        moved = torch.cat(moves)
        assert moved.std().item() == pytest.approx(0.01 * steps**0.5, rel=0.06)
        assert moved.mean().item() == pytest.approx(0.001 * steps, rel=0.1)
        assert results.value("weights_changed", layers=layers) == len(moved)
        assert results.value("measured_sigma", layers=layers) == pytest.approx(0.01, rel=0.01)


def test_later_methods_damage_the_model_that_noise_trained(service, data):
    methods = ["training_noise", "training_noise+synapse_pruning", "synapse_pruning"]
    grid = {"method": methods, "sigma": [0, 3], "fraction": 0.5}
    results = service.sweep(cnn_spec(data, grid | {"layers": [["all", "all/embedding"]]}))
    assert results.sweep["trainings"]["total"] == 3

    noisy, both = (TextCnn(checkpoint(service, results, method=m, sigma=3)) for m in methods[:2])
    pruned = TextCnn(checkpoint(service, results, method=methods[2]))
    kept = pruned.convs[0].weight != 0
    assert both.convs[0].weight.equal(noisy.convs[0].weight * kept)
    combined = {"method": methods[1], "sigma": 3}
    assert results.value("measured_sigma", **combined) == pytest.approx(3, rel=0.01)
    assert results.value("measured_fraction", **combined) == pytest.approx(0.5, abs=0.001)

    def choices(**where):
        return [row["prediction"] for row in results.table("classification-items", **where)]

    noise = {"method": methods[0], "sigma": 3}
    same = [a == b for a, b in zip(choices(method="none"), choices(**noise), strict=True)]
    assert results.value("agreement", **noise) == sum(same) / len(same) < 1
    assert results.value("loss", method=methods[0], sigma=0) == results.value("loss", method="none")


def test_values_change_only_with_the_results_version(service, data):
    """If this fails, raise kResultsVersion, so that older models are not reused, and update it."""
    results = service.sweep(cnn_spec(data, {"method": "training_noise", "sigma": 0.01}, epochs=1))
    found = [results.value("loss", method=method) for method in ("none", "training_noise")]
    assert found == pytest.approx([0.004373266, 0.007445267], rel=1e-4)
