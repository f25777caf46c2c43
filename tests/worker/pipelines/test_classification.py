"""A damaged text CNN is measured as PyTorch measures the same weights."""

import math

import pytest
import torch
from text_cnn import TextCnn, checkpoint, cnn_spec, held_out, losses, reviews, write_csv

ROWS = reviews(600)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write_csv(tmp_path_factory.mktemp("reviews") / "reviews.csv", ROWS)


@pytest.mark.parametrize(
    ("classes", "sizes"),
    [
        (("bad", "good"), {"embedding_size": 128, "filters": 100}),
        (("bad", "good", "mixed"), {"widths": [1, 2, 16]}),
    ],
)
def test_outputs_and_metrics_match_pytorch(service, tmp_path, classes, sizes):
    rows = reviews(600, classes)
    grid = {"method": "synapse_pruning+gaussian_noise", "sigma": 0.3, "fraction": 0.2}
    grid["layers"] = [["all", "all/embedding"]]
    spec = cnn_spec(write_csv(tmp_path / "train.csv", rows), grid, sizes)
    odd = [
        "",
        "?",
        "unheard of",
        "It’s FINE…  Ünïcödé\tand\xa0spaces",
        "dull " * 300,
        "a@b 'x' <unk>",
    ]
    tests = reviews(40, classes, seed=1) + [(text, "bad") for text in odd]
    spec["evaluate"][0]["classification"]["data"] = write_csv(tmp_path / "test.csv", tests)
    results = service.sweep(spec)

    labels = torch.tensor([classes.index(label) for _, label in tests])
    intact = None
    for method in ["none", grid["method"]]:
        model = TextCnn(checkpoint(service, results, method=method)).requires_grad_(False)
        logits = torch.stack([model(text) for text, _ in tests]).double()
        choices = logits.argmax(1)
        intact = choices if intact is None else intact
        items = results.table("classification-items", method=method)
        expected = losses(model, tests)
        assert [float(row["loss"]) for row in items] == pytest.approx(expected, rel=1e-4, abs=1e-5)
        assert [row["prediction"] for row in items] == [classes[choice] for choice in choices]
        for metric, values in {
            "accuracy": choices == labels,
            "error_rate": choices != labels,
            "loss": expected,
            "entropy": torch.distributions.Categorical(logits=logits).entropy(),
            "agreement": choices == intact,
        }.items():
            wanted = pytest.approx(values.double().mean().item(), rel=1e-4)
            assert results.value(metric, method=method) == wanted, metric
    assert results.value("accuracy", method="none") > 0.85
    assert results.value("agreement", method=grid["method"]) < 1


def test_selectors_name_layers_and_cached_peaks_are_not_stale(service, data):
    layers = ["each", "even", "odd", "conv", "all/dense", "all/embedding", "all"]
    grid = {"method": "gaussian_noise", "sigma": 0.5, "layers": layers}
    results = service.sweep(cnn_spec(data, grid))

    intact = TextCnn(checkpoint(service, results, method="none")).state_dict()
    rows = [ROWS[index] for index in held_out(results, method="none")]
    for layers, damaged in {
        "1": "convs.1",
        "3": "dense",
        "even": "convs.0 convs.2",
        "odd": "convs.1 dense",
        "conv": "convs.0 convs.1 convs.2",
        "all/embedding": "embedding",
    }.items():
        model = TextCnn(checkpoint(service, results, layers=layers))
        changed = {
            name for name, weight in model.state_dict().items() if not weight.equal(intact[name])
        }
        assert changed == {name for name in intact if name.rsplit(".", 1)[0] in damaged.split()}
        wanted = pytest.approx(losses(model, rows).mean().item(), rel=1e-4)
        assert results.value("loss", layers=layers) == wanted


def test_filters_are_the_neurons(service, data):
    grid = {"method": {"name": "neuron_deactivation", "steps": 3}, "fraction": 1}
    results = service.sweep(cnn_spec(data, grid))
    model = TextCnn(checkpoint(service, results, step=1))
    for conv in model.convs:
        dead = (conv.weight == 0).flatten(1).all(1)
        assert dead.sum() == 7
        assert dead.equal(conv.bias == 0)
    # With no filter left, every text gets one answer.
    assert results.value("accuracy", step=3) == 0.5


def test_heavy_noise_gives_chance_and_overflow_is_wrong(service, data):
    grid = {"method": "gaussian_noise", "sigma": [100, 1e30], "seeds": {"count": 30}}
    results = service.sweep(cnn_spec(data, grid))
    rows = results.table("metrics", metric="accuracy", scope="", sigma=100)
    assert sum(float(row["value"]) for row in rows) / 30 == pytest.approx(0.5, abs=0.04)

    overflow = {"sigma": "1e+30", "seed": 0}
    assert results.value("non_finite", **overflow) == 1
    assert results.value("accuracy", **overflow) == 0
    assert math.isnan(results.value("loss", **overflow))


def test_classes_that_tie_share_the_credit(service, tmp_path):
    data = write_csv(tmp_path / "train.csv", reviews(60, ("bad", "good", "mixed")))
    # Noise this even drowns every difference between the dense layer's rows.
    grid = {"method": {"name": "gaussian_noise", "mean": 1e20}, "sigma": 0, "layers": "dense"}
    results = service.sweep(cnn_spec(data, grid))
    assert results.value("accuracy", scope="mixed", sigma=0) == pytest.approx(1 / 3)
    assert results.value("entropy", sigma=0) == pytest.approx(math.log(3))


def test_redrawn_noise_is_fresh_for_each_text(service, data, tmp_path):
    methods = ["gaussian_noise", {"name": "gaussian_noise", "redraw": "prompt"}]
    spec = cnn_spec(data, {"method": methods, "sigma": 0.3})
    copies = write_csv(tmp_path / "copies.csv", [("word1 word2", "good")] * 10)
    spec["evaluate"][0]["classification"]["data"] = copies
    results = service.sweep(spec)
    for method, distinct in {"gaussian_noise": 1, "gaussian_noise(redraw=prompt)": 10}.items():
        items = results.table("classification-items", method=method)
        assert len({row["loss"] for row in items}) == distinct


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("evaluate=[{battery: {items: 'builtin:iq'}}]", "battery: is for language models"),
        ("model=some/model", "classification: is for classifiers"),
        ("dtype=bf16", "dtype: text_cnn runs only in fp32"),
        ("grid.layers=all/attention", "names a part that text_cnn lacks"),
        ("grid.layers=all/head:each", "names a part that text_cnn lacks"),
        ("grid.layers=4", "text_cnn has blocks 0-3"),
        ("grid={method: neuron_deactivation, fraction: 1, layers: dense}", "nothing to damage"),
        ("grid.method=gaussian_noise+training_noise", "can only come first"),
        ("grid.method={name: training_noise, steps: 2}", "takes no `steps`"),
        ("model.source=some/model", "either a source, or an architecture"),
        ("model={source: some/model, filters: 3}", "model.filters: is for an architecture"),
        ("model={architecture: text_cnn}", "model.train: is required"),
        ("model.widths=[3, 17]", "each from 1 to 16"),
        ("model.train.seeds=[1, 1]", "appears twice"),
        ("model.train.seeds={count: 4e9}", "the limit is 1,000,000 runs"),
        ("model.train.seeds={count: 10001}", "over 10,000 models"),
    ],
)
def test_a_spec_that_cannot_be_honoured_is_refused(service, data, setting, message):
    spec = cnn_spec(data, {"method": "gaussian_noise", "sigma": 0.1}, epochs=1000, batch_size=1)
    assert message in service.refusal(spec, "--set", setting)


def test_a_pretrained_model_takes_no_training_noise(service, spec):
    spec["grid"]["method"] = "training_noise"
    assert "is pretrained" in service.refusal(spec)
