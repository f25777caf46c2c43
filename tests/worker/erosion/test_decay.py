"""Synaptic decay and stages, read back from checkpoints."""

import pytest
import torch
from checkpoints import assert_uncorrelated, changed, weights
from harness import STORY

NAME = "transformer.h.{}.mlp.c_fc.weight"


@pytest.fixture
def course(service, gpt2):
    def run(**grid):
        """The results, and the weights after each step."""
        evaluate = [{"perplexity": {"text": STORY, "max_tokens": 2}}]
        results = service.sweep({"model": gpt2, "grid": grid, "evaluate": evaluate})
        rows = results.table("metrics", metric="weights_changed", phase="injured")
        assert [int(row["step"]) for row in rows] == list(range(1, len(rows) + 1))
        return results, [weights(service.checkpoint(row["run"])) for row in rows]

    return run


def test_each_step_injures_more_weights_and_halves_all_that_are_injured(course, gpt2):
    results, steps = course(method={"name": "synaptic_decay", "steps": 4}, fraction=0.8)
    intact = weights(gpt2)
    names = changed(intact, steps[-1])
    assert names == {name for name in intact if ".h." in name and intact[name].dim() == 2}
    for name in names:
        before = intact[name]
        for step, after in enumerate(steps, 1):
            injured = after[name] != intact[name]
            assert int(injured.sum()) == round(0.2 * step * injured.numel())
            assert torch.equal(after[name], torch.where(injured, before / 2, before))
            before = after[name]
    assert results.value("measured_fraction", step=3) == pytest.approx(0.6, abs=1e-3)
    assert results.row("perplexity", step=3)["fraction"] == "0.6"


def test_stages_spread_and_old_injuries_go_on_decaying(course, gpt2):
    stages = [{"layers": 3, "fraction": 0.5}, {"layers": 2, "fraction": 0.25}, {"layers": "2-3"}]
    method = {"name": "synaptic_decay", "factor": 0.25, "stages": stages, "label": "spreading"}
    results, steps = course(method=method)
    intact = weights(gpt2)

    def ratios(step, block):
        ratio = steps[step][NAME.format(block)] / intact[NAME.format(block)]
        values, counts = ratio.unique(return_counts=True)
        return dict(zip(values.tolist(), (counts / ratio.numel()).tolist(), strict=True))

    assert [ratios(step, 3) for step in range(3)] == [{4**-n: 0.5, 1: 0.5} for n in (1, 2, 3)]
    assert [ratios(step, 2) for step in range(3)] == [
        {1: 1},
        {1 / 4: 0.25, 1: 0.75},
        {1 / 16: 0.25, 1: 0.75},
    ]
    assert ratios(2, 1) == {1: 1}
    row = results.row("perplexity", step=3)
    assert (row["method"], row["layers"], row["fraction"]) == ("spreading", "2-3", "0.25")


def test_a_stage_adds_fresh_noise_but_not_where_an_earlier_one_pruned(course, gpt2):
    stages = [{"fraction": 0.5}, {"fraction": 0, "sigma": 0.1}, {"sigma": 0.2}]
    results, steps = course(method={"name": "synapse_pruning+gaussian_noise", "stages": stages})
    pruned, once, twice = (step[NAME.format(0)] for step in steps)
    kept = pruned != 0

    assert torch.equal(pruned[kept], weights(gpt2)[NAME.format(0)][kept])
    assert kept.float().mean() == 0.5
    assert torch.equal(twice != 0, kept)
    first, second = (once - pruned)[kept], (twice - once)[kept]
    assert (first.std(), second.std()) == pytest.approx((0.1, 0.2), rel=0.05)
    assert_uncorrelated(first, second)
    assert results.value("measured_sigma", step=3) == pytest.approx(0.05**0.5, rel=0.02)


def test_a_combination_decays_the_noise_that_came_before(course, gpt2):
    def after(factor):
        method = {"name": "gaussian_noise+synaptic_decay", "steps": 1, "factor": factor}
        return course(method=method, sigma=0.1)[1][0][NAME.format(0)]

    noisy = after(1)
    assert (noisy - weights(gpt2)[NAME.format(0)]).std() == pytest.approx(0.1, rel=0.05)
    assert torch.equal(after(0.5), noisy / 2)


@pytest.mark.parametrize(
    ("layers", "message"),
    [
        (["0", "7"], 'stages.layers: "7" is out of range'),
        (["each", "1"], "a stage has one set of layers"),
        (["0/head:0", "0/head:1"], "the stages take different heads"),
    ],
)
def test_the_layers_of_stages_are_checked(service, spec, layers, message):
    stages = [{"layers": each, "fraction": 0.1} for each in layers]
    grid = {"method": {"name": "synaptic_decay", "stages": stages}}
    assert message in service.refusal(spec | {"grid": grid})
