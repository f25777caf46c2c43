"""The other shapes of noise, noise in steps, and noise drawn for each input."""

import pytest
import torch
from checkpoints import LEVEL, assert_uncorrelated, changed, flat, noise, weights
from harness import STORY
from reference import Reference
from scipy import stats

QUICK = [{"perplexity": {"text": STORY, "max_tokens": 2}}]


@pytest.mark.parametrize(
    ("method", "shape"),
    [
        ("uniform_noise", stats.uniform(-(3**0.5), 2 * 3**0.5)),
        ("triangular_noise", stats.triang(0.5, -(6**0.5), 2 * 6**0.5)),
    ],
)
def test_other_shapes_have_the_same_variance(damage, wide, method, shape):
    after, metrics = damage(wide, method={"name": method, "mean": 0.25}, sigma=0.1)
    standard = (noise(weights(wide), after) - 0.25) / 0.1

    assert stats.kstest(standard, shape.cdf).pvalue > LEVEL
    assert standard.abs().max() == pytest.approx(shape.support()[1], rel=2e-3)
    for lag in [1, 2, 2048]:
        assert_uncorrelated(standard[:-lag], standard[lag:])
    assert metrics["measured_sigma"] == pytest.approx(0.1, rel=0.002)


@pytest.mark.parametrize(("family", "inputs"), [("gpt2", ["c_fc"]), ("llama", ["gate", "up_"])])
def test_focal_noise_reaches_all_that_feeds_some_neurons(damage, request, family, inputs):
    model = request.getfixturevalue(family)
    method = {"name": "focal_noise", "mean": 1}
    after, metrics = damage(model, method=method, sigma=0.1, fraction=0.25, layers="1")
    before = weights(model)
    names = {name for name in before if any(f".1.mlp.{each}" in name for each in inputs)}
    moved = [after[name] != before[name] for name in names]
    by_unit = torch.cat([each.T if family == "llama" else torch.atleast_2d(each) for each in moved])

    assert changed(before, after) == names
    assert torch.equal(by_unit.any(0), by_unit.all(0))
    assert by_unit.float().mean() == metrics["measured_fraction"] == 0.25
    landed = noise(before, after)
    spread = (landed[landed != 0] - 1).square().mean().sqrt()
    assert metrics["measured_sigma"] == pytest.approx(spread, rel=1e-5)
    assert spread == pytest.approx(0.1, rel=0.05)


def test_steps_pile_up_independent_noise_and_nested_pruning(service, wide):
    method = {"name": "synapse_pruning+gaussian_noise", "steps": 4, "mean": 0.04}
    grid = {"method": method, "sigma": 0.2, "fraction": 0.4, "layers": "glob:*.1.mlp.*weight"}
    results = service.sweep({"model": wide, "grid": grid, "evaluate": QUICK})
    rows = [results.row("measured_sigma", step=step) for step in (1, 2, 3, 4)]
    ages = [weights(wide)] + [weights(service.checkpoint(row["run"])) for row in rows]
    names = changed(ages[0], ages[-1])
    ages = torch.stack([flat(each, names) for each in ages])

    assert [row["fraction"] for row in rows] == ["0.1", "0.2", "0.3", "0.4"]
    for step, row in enumerate(rows, start=1):
        assert float(row["sigma"]) == pytest.approx(0.1 * step**0.5, rel=1e-11)
        assert float(row["value"]) == pytest.approx(float(row["sigma"]), rel=0.01)
        assert (ages[step] == 0).double().mean() == pytest.approx(0.1 * step, abs=1e-5)
        assert not ages[step][ages[step - 1] == 0].any()
    added = ages[:, ages[-1] != 0].diff(dim=0)
    for step in range(4):
        assert stats.kstest(added[step], stats.norm(0.01, 0.1).cdf).pvalue > LEVEL
        assert_uncorrelated(added[step], added[step - 1])


def test_redrawn_noise_differs_for_each_input_and_pruning_does_not(service, gpt2):
    text = "The keeper climbed the stairs."
    documents = service.scratch() / "same.txt"
    documents.write_text(f"{text}\n" * 5)
    method = {"name": "synapse_pruning+gaussian_noise", "redraw": "prompt"}
    grid = {"method": method, "sigma": [0, 0.05], "fraction": 0.3, "layers": "second_half"}
    spec = {"model": gpt2, "grid": grid, "evaluate": [{"perplexity": {"documents": documents}}]}
    results = service.sweep(spec)

    def scores(results, sigma):
        rows = results.table("perplexity-items", sigma=sigma)
        return [float(row["log_likelihood"]) for row in rows]

    assert len(set(scores(results, 0))) == 1
    assert len(set(scores(results, 0.05))) == 5
    assert scores(service.sweep(spec, "--no-reuse"), 0.05) == scores(results, 0.05)
    first = Reference(service.checkpoint(results.row("tokens", sigma=0.05)["run"]))
    assert scores(results, 0.05)[0] == pytest.approx(first.read(text, 256)[0], rel=1e-5)
