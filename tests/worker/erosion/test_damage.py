"""The damage that lands, read back from checkpoints."""

import pytest
import torch
from checkpoints import LEVEL, assert_uncorrelated, changed, flat, noise, weights
from harness import STORY
from reference import Reference
from scipy import stats


def assert_standard_normal(values):
    count = len(values)
    assert count > 1_000_000
    for power, mean, variance in [(1, 0, 1), (2, 1, 2), (3, 0, 15), (4, 3, 96)]:
        assert abs((values**power).mean() - mean) < 4 * (variance / count) ** 0.5
    for beyond in [2, 3, 4]:
        for tail in [values > beyond, values < -beyond]:
            assert stats.binomtest(int(tail.sum()), count, stats.norm.sf(beyond)).pvalue > LEVEL
    assert stats.kstest(values, "norm").pvalue > LEVEL
    for lag in [1, 2, 256, 2048]:
        assert_uncorrelated(values[:-lag], values[lag:])


def test_noise_is_normal_and_independent(damage, wide):
    after, metrics = damage(wide, method="gaussian_noise", sigma=0.01)
    before = weights(wide)
    landed = noise(before, after)

    assert_standard_normal(landed / 0.01)
    assert_uncorrelated(landed, flat(before, changed(before, after)))
    names = [f"transformer.h.{block}.mlp.c_fc.weight" for block in (0, 1)]
    assert_uncorrelated(*[(after[name] - before[name]).flatten() for name in names])
    assert metrics["weights_targeted"] == len(landed)
    assert metrics["weights_changed"] == int((landed != 0).sum())
    assert metrics["measured_sigma"] == pytest.approx(landed.square().mean().sqrt(), rel=1e-6)
    assert metrics["measured_sigma"] == pytest.approx(0.01, rel=0.01)


def test_noise_on_the_survivors_of_pruning_is_normal_and_independent(damage, wide):
    method = "synapse_pruning+gaussian_noise"
    after, metrics = damage(wide, method=method, sigma=0.01, fraction=0.5, layers="glob:*.c_*t")
    before = weights(wide)
    survivors = flat(after, changed(before, after)) != 0

    assert_standard_normal(noise(before, after)[survivors] / 0.01)
    assert int(survivors.sum()) == len(survivors) // 2
    assert metrics["measured_fraction"] == 0.5
    assert metrics["measured_sigma"] == pytest.approx(0.01, rel=0.01)


def test_a_seed_fixes_the_noise_across_doses_and_layers(damage, wide):
    def standard(sigma, layers, seeds):
        after, _ = damage(wide, method="gaussian_noise", sigma=sigma, layers=layers, seeds=seeds)
        name = "transformer.h.1.attn.c_attn.weight"
        return (after[name] - weights(wide)[name]).flatten() / sigma

    first = standard(0.1, "all", 7)
    assert torch.allclose(first, standard(0.5, "1/attention", 7), atol=1e-5)
    assert_uncorrelated(first, standard(0.1, "all", 8))


def test_mean_and_relative_noise(damage, wide):
    method = {"name": "gaussian_noise", "mean": 0.5, "relative": True}
    after, metrics = damage(wide, method=method, sigma=0.1, layers="glob:*.1.mlp.c_fc.weight")
    before = weights(wide)
    landed = noise(before, after)

    assert landed.mean() == pytest.approx(0.5, rel=1e-3)
    size = flat(before, changed(before, after)).square().mean().sqrt()
    assert landed.std() == pytest.approx(0.1 * size, rel=0.01)
    assert metrics["measured_sigma"] == pytest.approx(0.1, rel=0.01)


def test_pruning_is_exact_and_nested_and_spares_biases(damage, gpt2):
    before = weights(gpt2)
    light, _ = damage(gpt2, method="synapse_pruning", fraction=0.123)
    heavy, _ = damage(gpt2, method="synapse_pruning", fraction=0.6)

    assert changed(before, light) == {name for name in before if ".c_" in name and "wei" in name}
    for name in changed(before, light):
        gone = light[name] == 0
        assert int(gone.sum()) == round(0.123 * gone.numel())
        assert torch.equal(light[name][~gone], before[name][~gone])
        assert not heavy[name][gone].any()


@pytest.mark.parametrize(("family", "output"), [("gpt2", "c_proj"), ("llama", "down_proj")])
def test_deactivated_neurons_put_out_zero(service, request, family, output):
    grid = {"method": "neuron_deactivation+gaussian_noise", "fraction": 0.25, "sigma": 0.1}
    spec = {"model": request.getfixturevalue(family), "grid": grid}
    results = service.sweep(spec | {"evaluate": [{"perplexity": {"text": STORY}}]})
    reference = Reference(service.checkpoint(results.row("tokens", fraction=0.25)["run"]))

    silent = []
    for name, module in reference.model.named_modules():
        if name.endswith(f"mlp.{output}"):
            module.register_forward_pre_hook(lambda _, x: silent.append((x[0][0] == 0).all(0)))
    reference.score(list(range(100)), 1)
    assert [each.float().mean() for each in silent] == [0.25] * 4
    assert not torch.equal(silent[0], silent[1])


def test_a_head_is_its_slices_of_query_key_value_and_output(damage, gpt2):
    before = weights(gpt2)
    after, _ = damage(gpt2, method="gaussian_noise", sigma=1, layers="2/head:1")
    moved = {name.split(".2.attn.")[-1]: after[name] != before[name] for name in before}
    head = torch.arange(48) // 12 == 1

    assert len(changed(before, after)) == 3
    assert torch.equal(moved["c_attn.weight"], head.repeat(3).expand(48, -1))
    assert torch.equal(moved["c_attn.bias"], head.repeat(3))
    assert torch.equal(moved["c_proj.weight"], head[:, None].expand(-1, 48))


def test_a_head_spares_shared_keys_and_values(damage, llama):
    before = weights(llama)
    after, _ = damage(llama, method="synapse_pruning", fraction=1, layers="0/head:3")
    query, output = (f"model.layers.0.self_attn.{name}_proj.weight" for name in "qo")
    head = torch.arange(48) // 12 == 3

    assert changed(before, after) == {query, output}
    assert torch.equal(after[query] == 0, head[:, None].expand(-1, 48))
    assert torch.equal(after[output] == 0, head.expand(48, -1))


def test_tied_embeddings_are_damaged_once(damage, gpt2):
    _, metrics = damage(gpt2, method="gaussian_noise", sigma=0.1, layers="all/embedding")
    assert metrics["weights_targeted"] == (400 + 256) * 48
    assert metrics["measured_sigma"] == pytest.approx(0.1, rel=0.02)


def test_noise_that_rounding_spoils_is_undefined(service, spec):
    spec["grid"] = {"method": "gaussian_noise", "sigma": [1e-4, 0.1]}
    results = service.sweep(spec | {"dtype": "bf16"})

    assert "rounding to bf16" in results.row("measured_sigma", sigma=0.0001)["undefined"]
    assert results.table("metrics", sigma=0.0001, evaluation="perplexity") == []
    assert results.row("perplexity", sigma=0.1)["undefined"] == ""
    assert "(1 undefined)" in service("show", results.sweep["id"]).stdout
