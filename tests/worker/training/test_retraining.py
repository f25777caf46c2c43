"""Courses with retraining, read back from checkpoints and checked against PyTorch."""

import os
import signal
from collections import Counter

import numpy as np
import pytest
import torch
from checkpoints import changed, weights
from harness import Results, wait_for
from image_models import as_input, image_spec, logits, pictures, write_cifar

STRATEGIES = ["random", "accuracy", "entropy"]
DECAY = {"name": "synaptic_decay", "steps": 2}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Class 4 is a rare twin of class 0, so a model never names it, and is unsure of the two."""
    images, labels = pictures(480, classes=4)
    labels[::16] = 4
    return images, labels, write_cifar(tmp_path_factory.mktemp("twins") / "all.bin", images, labels)


def course_spec(data, **grid):
    grid = {"retrain_size": 8, "retrain": {"epochs": 2}} | grid
    return image_spec(data[2], grid, epochs=4, pool=0.3, probe=0.15)


@pytest.fixture(scope="module")
def course(service, data):
    grid = {"method": DECAY, "fraction": 0.4, "retraining": ["none", *STRATEGIES]}
    return service.sweep(course_spec(data, **grid))


def folder_at(erode, results, **where):
    return erode.checkpoint(results.row("weights_changed", **where)["run"])


def weights_at(erode, results, **where):
    return weights(folder_at(erode, results, **where))


def bits(tensor):
    return tensor.view(torch.int32)


def picks(results, **where):
    return results.table("retraining-picks", **where)


def test_every_step_and_phase_has_each_classs_accuracy_and_entropy(course):
    def runs(metric):
        rows = course.table("metrics", evaluation="classification", scope="2", metric=metric)
        return sorted((row["method"], row["retraining"], row["step"], row["phase"]) for row in rows)

    decay = "synaptic_decay in 2 steps"
    expected = [("none", "", "", "")]
    for step in "12":
        expected += [(decay, each, step, "injured") for each in ["none", *STRATEGIES]]
        expected += [(by, each, step, "retrained") for each in STRATEGIES for by in (decay, "sham")]
    assert runs("accuracy") == runs("entropy") == sorted(expected)


def test_injured_weights_keep_their_bits_and_the_next_step_starts_from_the_rest(service, course):
    intact = weights_at(service, course, method="none")
    before = intact
    for step in (1, 2):
        untreated = weights_at(service, course, retraining="none", step=step)
        arm = {"retraining": "accuracy", "step": step, "layers": "all"}
        injured = weights_at(service, course, phase="injured", **arm)
        retrained = weights_at(service, course, phase="retrained", **arm)
        frozen = {name: untreated[name] != intact[name] for name in intact}
        for name, mask in frozen.items():
            assert torch.equal(injured[name], torch.where(mask, before[name] / 2, before[name]))
            assert torch.equal(bits(retrained[name])[mask], bits(injured[name])[mask])
        assert changed(injured, retrained) == {name for name in intact if "running_" not in name}
        assert course.value("weights_frozen", **arm) == sum(mask.sum() for mask in frozen.values())
        assert course.value("measured_fraction", phase="retrained", **arm) == pytest.approx(
            0.2 * step, abs=1e-3
        )
        before = retrained


def test_a_sham_is_retrained_on_the_same_images_and_never_injured(course):
    sham, treated = ({"retraining": "random", "layers": layers} for layers in ("", "all"))
    assert course.value("weights_frozen", step=2, **sham) == 0
    assert course.value("weights_changed", step=2, **sham) == 0

    def items(step, arm):
        return {row["item"] for row in picks(course, step=step, **arm)}

    assert items(1, sham) == items(1, treated) != items(2, treated)


def test_each_strategy_picks_what_it_should_and_never_a_test_image(service, data, course):
    def classes(results, strategy):
        rows = picks(results, method="sham", retraining=strategy, step=1)
        assert [int(row["label"]) for row in rows] == [
            data[1][int(row["item"]) - 1] for row in rows
        ]
        return Counter(row["label"] for row in rows)

    accuracies = [course.value("accuracy", scope=label, method="none") for label in "01234"]
    assert accuracies == [1, 1, 1, 1, 0]
    assert sorted(classes(course, "random").values()) == [1, 1, 2, 2, 2]
    assert classes(course, "accuracy") == {"4": 8}
    assert set(classes(course, "entropy")) <= {"0", "4"}
    tested = {row["item"] for row in course.table("classification-items")}
    assert tested.isdisjoint(row["item"] for row in picks(course))

    retrain = {"epochs": 3, "similarity": "pixels", "redraw": True}
    grid = {"method": "synapse_pruning", "fraction": 0, "retraining": ["random", "entropy"]}
    redrawn = service.sweep(course_spec(data, retrain=retrain, **grid))
    assert set(classes(redrawn, "entropy")) <= {"0", "4"}
    sham = {"method": "sham", "evaluation": "retraining"}
    assert redrawn.value("images", retraining="entropy", **sham) == 8
    assert 8 < redrawn.value("images", retraining="random", **sham) <= 24


def test_retraining_is_pytorchs_sgd_with_the_pruned_weights_held(service, data, monkeypatch):
    retrain = {"epochs": 3, "augment": False, "learning_rate": 0.05, "sham": False}
    grid = {"method": "synapse_pruning", "fraction": 0.5, "retraining": "random"}
    results = service.sweep(course_spec(data, retrain=retrain, **grid))
    folder = folder_at(service, results, phase="injured")
    chosen = np.array([int(row["item"]) - 1 for row in picks(results)])

    tensors = weights(folder)
    learning = {name: each for name, each in tensors.items() if "running_" not in name}
    free = {
        name: (each.requires_grad_() != 0) | (each.ndim == 1) for name, each in learning.items()
    }
    monkeypatch.setitem(logits.__globals__, "load_file", lambda _: tensors)
    sgd = torch.optim.SGD(learning.values(), lr=0.05)
    for epoch in range(1, 4):
        sgd.zero_grad()
        outputs = logits(folder, as_input(data[0][chosen]))
        loss = torch.nn.functional.cross_entropy(outputs, torch.tensor(data[1][chosen]))
        loss.backward()
        for name, each in learning.items():
            each.grad *= free[name]
        sgd.step()
        found = results.value("train_loss", scope=f"epoch {epoch}", evaluation="retraining")
        assert found == pytest.approx(loss.item(), rel=1e-3)
    retrained = weights_at(service, results, phase="retrained")
    torch.testing.assert_close(retrained, tensors, atol=1e-4, rtol=1e-3)


def test_deactivated_neurons_stay_silent_through_noise_and_refitted_statistics(service, data):
    method = {"name": "neuron_deactivation+gaussian_noise", "steps": 2}
    grid = {"method": method, "fraction": 0.5, "sigma": 0.01, "layers": 3, "retraining": "random"}
    retrain = {"epochs": 1, "refit_statistics": True, "sham": False}
    results = service.sweep(course_spec(data, retrain=retrain, **grid))
    intact = weights_at(service, results, method="none")
    last = weights_at(service, results, phase="retrained", step=2)

    silent = (last["features.11.weight"] == 0).flatten(1).all(1)
    assert silent.sum() == round(len(silent) / 2)
    for name in ["features.12.weight", "features.12.bias"]:
        assert torch.equal(last[name] == 0, silent)
    assert changed(intact, last) >= {name for name in intact if "running_" in name}


def test_therapy_can_start_late(service, data, course):
    stages = [{"fraction": 0.2, "retraining": "none"}, {"fraction": 0.4}]
    method = {"name": "synaptic_decay", "stages": stages, "label": "late"}
    results = service.sweep(course_spec(data, method=method, retraining="random"))
    rows = results.table("metrics", metric="weights_changed")
    assert [(row["method"], row["step"], row["phase"]) for row in rows] == [
        ("none", "", ""),
        ("late", "1", "injured"),
        ("late", "2", "injured"),
        ("late", "2", "retrained"),
        ("sham of late", "2", "retrained"),
    ]
    untreated = course.value("loss", retraining="none", step=2)
    assert results.value("loss", phase="injured", step=2) == untreated
    assert results.value("loss", method="late", phase="retrained") != untreated


def test_a_new_evaluation_needs_no_retraining(service, data, course):
    spec = course_spec(data, method=DECAY, fraction=0.4, retraining="entropy")
    results = service.sweep(spec | {"evaluate": [{"classification": {}}]})
    assert results.sweep["trainings"]["reused"] == results.sweep["trainings"]["total"] == 5
    last = {"retraining": "entropy", "step": 2, "phase": "retrained", "layers": "all"}
    assert results.value("loss", **last) == course.value("loss", **last)


def test_a_killed_course_resumes_from_its_last_step(erode, data):
    erode.environment["ERODE_LEASE_SECONDS"] = "1"
    grid = {"method": "synaptic_decay", "retraining": "accuracy"}
    path = erode.write(course_spec(data, retrain={"epochs": 20, "sham": False}, **grid))

    output = erode.scratch()
    with erode.running("run", path, "--workers", 1, "--output", output) as process:
        wait_for(lambda: erode.processes("erode-worker") and erode.runs_done() >= 6)
        os.kill(*erode.processes("erode-worker"), signal.SIGKILL)
        assert erode.runs_done() < 21
        _, progress = process.communicate(timeout=120)
    assert process.returncode == 0, progress
    log = "".join(file.read_text() for file in erode.home.glob("**/*worker*.log"))
    steps = Counter(line.split()[-1] for line in log.splitlines() if "retrains at step" in line)
    assert len(steps) == 10
    assert sum(steps.values()) <= 11

    whole = erode.sweep(path.read_text(), "--no-reuse", "--workers", 2)
    assert Results(output).values() == whole.values()


def test_a_pool_or_probe_that_is_too_small_is_refused(service, data):
    spec = course_spec(data, method=DECAY, retraining="entropy", retrain_size=500)
    assert "retraining takes 500 images, and the pool of vgg11 has 1" in service.refusal(spec)
    message = service.refusal(spec, "--set", "grid.retrain_size=5", "--set", "model.train.probe=0")
    assert "entropy needs images to measure on" in message
