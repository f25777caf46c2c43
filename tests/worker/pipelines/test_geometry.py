"""The geometry evaluation, against the activations that PyTorch gets from each checkpoint."""

import math
from unittest import mock

import image_models
import numpy as np
import pytest
import torch
from reference import Reference
from scipy.spatial.distance import pdist
from scipy.stats import spearmanr
from text_cnn import TextCnn, cnn_spec, reviews, write_csv

from bench.peers.manifolds import correlation, geometry
from bench.peers.manifolds_nnls import least_squares

MEASURES = ["capacity", "radius", "dimension", "center_correlation", "rank", "cka", "rsa"]
NOISE = {"method": "gaussian_noise", "sigma": 0.05}
TOPICS = reviews(30, classes=("bad", "good", "mixed"), seed=1)


def rows_of(results, metric, evaluation="geometry", **where):
    return results.table("metrics", evaluation=evaluation, metric=metric, **where)


def by_layer(results, metric, **where):
    return {row["scope"]: float(row["value"]) for row in rows_of(results, metric, **where)}


def checkpoint(erode, results, **where):
    return erode.checkpoint(rows_of(results, "capacity", **where)[0]["run"])


def cka(a, b):
    a, b = a - a.mean(0), b - b.mean(0)
    a, b = a @ a.T, b @ b.T
    return (a * b).sum() / np.linalg.norm(a) / np.linalg.norm(b)


def assert_measures(results, intact, damaged, labels, evaluation="geometry"):
    """Both hold [examples, features] for each layer, by its name and in forward order."""
    where = {"evaluation": evaluation, "method": "gaussian_noise"}
    found = {name: by_layer(results, name, **where) for name in MEASURES}
    assert list(found["capacity"]) == list(damaged)
    for layer in damaged:
        before, after = (np.asarray(each[layer], dtype=float) for each in (intact, damaged))
        means = np.array([after[np.equal(labels, label)].mean(0) for label in sorted({*labels})])
        expected = {
            "center_correlation": correlation(means - means.mean(0)),
            "cka": cka(before, after),
            "rsa": spearmanr(pdist(before), pdist(after)).statistic,
        }
        assert {name: found[name][layer] for name in expected} == pytest.approx(expected, abs=2e-4)
    assert min(found["cka"].values()) < 0.999
    for name in ["cka", "rsa"]:
        assert {*by_layer(results, name, evaluation=evaluation, method="none").values()} == {1}


def image_layers(folder, images):
    """Each ReLU's output, and then the logits."""
    outputs = []

    def relu(values):
        outputs.append(values.clamp(min=0))
        return outputs[-1]

    with mock.patch.object(torch.Tensor, "relu", relu):
        outputs.append(image_models.logits(folder, image_models.as_input(images)))
    return [each.flatten(1) for each in outputs]


@pytest.fixture(scope="module")
def pictured(service):
    """A VGG's sweep, with the other images that its first geometry takes, and their labels."""
    training = image_models.write_folders(service.scratch(), *image_models.pictures(90))
    images, labels = image_models.pictures(24, classes=2, seed=1)
    other = {"images": image_models.write_folders(service.scratch(), images, labels, "xy")}
    spec = image_models.image_spec(training, NOISE, holdout=0.2)
    spec["evaluate"] = [
        {"geometry": other | {"samples": 3000}},
        {"name": "narrow", "geometry": other | {"layers": "0", "max_features": 1000}},
        {"name": "held", "geometry": {"layers": ["1", "dense"], "shuffled": False}},
    ]
    return service.sweep(spec), images, labels


def test_an_image_model_has_the_geometry_of_its_activations(service, pictured):
    results, images, labels = pictured
    names = list(by_layer(results, "capacity", method="none"))
    intact, damaged = (
        dict(zip(names, image_layers(checkpoint(service, results, method=it), images), strict=True))
        for it in ("none", "gaussian_noise")
    )
    assert_measures(results, intact, damaged, labels)
    for layer in names[0], names[-1]:
        classes = [damaged[layer][labels == label].double().numpy() for label in (0, 1)]
        expected = geometry(classes, least_squares, 3000)
        for name in MEASURES[:3]:
            found = by_layer(results, name, method="gaussian_noise")[layer]
            assert found == pytest.approx(expected[name], rel=0.05)
        radii = by_layer(results, "class_radius", method="gaussian_noise")
        found = [radii[f"{layer}/{name}"] for name in "xy"]
        assert found == pytest.approx(expected["radii"], rel=0.05)


def test_options_choose_the_examples_the_layers_and_the_floor(pictured):
    results, *_ = pictured
    whole = rows_of(results, "capacity", method="none")
    assert float(whole[0]["floor"]) == pytest.approx(2 / 12, rel=0.25)
    assert float(whole[0]["floor"]) < float(whole[0]["value"])
    exact, [projected] = (
        rows_of(results, "radius", evaluation, method="none")
        for evaluation in ("geometry", "narrow")
    )
    assert projected["scope"] == exact[0]["scope"] and projected["value"] != exact[0]["value"]
    assert float(projected["value"]) == pytest.approx(float(exact[0]["value"]), rel=0.15)

    held = rows_of(results, "capacity", "held", method="none")
    assert (held[0]["scope"], held[-1]["scope"]) == (whole[1]["scope"], whole[-1]["scope"])
    assert len(held) < len(whole) and {row["floor"] for row in held} == {""}
    classes = by_layer(results, "class_capacity", evaluation="held", method="none")
    loads = [1 / classes[f"{held[0]['scope']}/{label}"] for label in range(3)]
    assert float(held[0]["value"]) == pytest.approx(1 / np.mean(loads))


@pytest.fixture(scope="module")
def topics(tmp_path_factory):
    return write_csv(tmp_path_factory.mktemp("topics") / "topics.csv", TOPICS)


def text_layers(folder):
    model, layers = TextCnn(folder).requires_grad_(False), {}
    for name, module in [*model.convs.named_children(), ("", model.dense)]:
        seen = layers[f"convs.{name}" if name else "dense"] = []
        module.register_forward_hook(
            lambda _, __, out, seen=seen: seen.append(out.relu().amax(1) if out.ndim > 1 else out)
        )
    for text, _ in TOPICS:
        model(text)
    return {name: torch.stack(seen) for name, seen in layers.items()}


@pytest.fixture(scope="module")
def cnn(service):
    """A model of three classes."""
    data = write_csv(service.scratch() / "reviews.csv", reviews(150, ("bad", "good", "mixed")))
    return cnn_spec(data, NOISE, epochs=2)


def test_a_text_cnn_has_the_geometry_of_its_activations(service, cnn, topics):
    results = service.sweep(cnn | {"evaluate": [{"geometry": {"data": topics}}]})
    intact, damaged = (
        text_layers(checkpoint(service, results, method=it)) for it in ("none", "gaussian_noise")
    )
    assert_measures(results, intact, damaged, [label for _, label in TOPICS])


def test_dead_constant_and_overflowing_layers_are_undefined_and_fail_no_run(service, cnn):
    methods = ["neuron_deactivation", "gaussian_noise"]
    grid = {"method": methods, "fraction": 1, "sigma": 1e30, "layers": ["1", "all"]}
    results = service.sweep(cnn | {"grid": grid, "evaluate": [{"geometry": {"classes": 2}}]})
    for method, layers, reasons in [
        (methods[0], "1", ["", "dead", "", ""]),
        (methods[0], "all", ["dead", "dead", "dead", "constant"]),
        (methods[1], "all", ["", "", "", "non-finite"]),
    ]:
        for name in MEASURES:
            rows = rows_of(results, name, method=method, layers=layers)
            assert [row["undefined"].split(":")[0] for row in rows] == reasons
            assert [math.isnan(float(row["value"])) for row in rows] == [*map(bool, reasons)]


def block_outputs(folder, texts, pool):
    reference = Reference(folder)
    layers = {}
    for name, module in reference.model.named_modules():
        if type(module).__name__.endswith(("Block", "DecoderLayer")):
            seen = layers[name] = []
            module.register_forward_hook(lambda _, __, out, seen=seen: seen.append(pool(out[0])))
    with torch.inference_mode():
        for text in texts:
            reference.model(torch.tensor([reference.encode(text)[:256]]))
    return {name: torch.stack(seen) for name, seen in layers.items()}


@pytest.mark.parametrize("family", ["gpt2", "llama"])
def test_a_language_model_has_the_geometry_of_its_blocks(service, family, request):
    # Together they fill several batches, and some are longer than the context.
    rows = [
        (" ".join([text] * (1 + index % 8)), label) for index, (text, label) in enumerate(TOPICS)
    ]
    texts, labels = zip(*rows, strict=True)
    data = {"data": write_csv(service.scratch() / "long.csv", rows)}
    folder = request.getfixturevalue(family)
    spec = {"model": folder, "grid": NOISE | {"layers": "1-3"}}
    spec["evaluate"] = [
        {"geometry": data},
        {"name": "last", "geometry": data | {"pooling": "last", "layers": "1-2"}},
    ]
    results = service.sweep(spec)
    folders = [folder, checkpoint(service, results, method="gaussian_noise")]
    start = int(family == "llama")
    means = (block_outputs(each, texts, lambda rows: rows[start:].mean(0)) for each in folders)
    assert_measures(results, *means, labels)
    lasts = (block_outputs(each, texts, lambda rows: rows[-1]) for each in folders)
    assert_measures(results, *(dict([*each.items()][1:3]) for each in lasts), labels, "last")


def test_a_worker_that_starts_on_a_damaged_run_finds_the_same(service, gpt2, topics):
    spec = {"model": gpt2, "evaluate": [{"geometry": {"data": topics}}]}
    service.sweep(spec)
    # The intact run is now reused, and a study of one more evaluation is loaded afresh.
    other = {"name": "other", "geometry": {"data": topics, "seed": 1}}
    service.sweep(spec | {"evaluate": [other]})
    spec = spec | {"grid": NOISE, "evaluate": [*spec["evaluate"], other]}
    assert service.sweep(spec).values() == service.sweep(spec, "--no-reuse").values()


def test_redrawn_noise_widens_the_manifolds_of_identical_texts(service, gpt2):
    rows = [("the lamp", "a"), ("a stair", "b")] * 6
    methods = ["gaussian_noise", {"name": "gaussian_noise", "redraw": "prompt"}]
    data = write_csv(service.scratch() / "same.csv", rows)
    spec = {"model": gpt2, "grid": NOISE | {"method": methods}}
    results = service.sweep(spec | {"evaluate": [{"geometry": {"data": data, "layers": "3"}}]})
    intact, once, redrawn = (float(row["value"]) for row in rows_of(results, "radius"))
    assert max(intact, once) < 1e-4 < 0.05 < redrawn


def test_a_spec_that_cannot_work_is_refused_before_any_training(service, cnn, gpt2, topics):
    for model, options, message in [
        (gpt2, {}, "geometry.data: is required for a language model"),
        (gpt2, {"data": topics, "points": 11}, 'is 11, and the class "bad" has only 10 examples'),
        (gpt2, {"data": topics, "layers": "all/embedding"}, "lies in no block"),
        (cnn["model"], {"layers": "7"}, 'geometry.layers: "7" is out of range'),
        (cnn["model"], {"pooling": "last"}, "geometry.pooling: is for language models"),
        ([gpt2, cnn["model"]], {"data": topics}, "give each kind a sweep of its own"),
    ]:
        spec = {"model": model, "evaluate": [{"geometry": options}]}
        assert message in service.refusal(spec, "--dry-run")
