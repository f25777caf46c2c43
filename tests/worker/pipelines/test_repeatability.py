"""Results depend on the spec alone, and are reused exactly when they would be the same."""

import json
import shutil
from pathlib import Path

import pytest
import tiny_models
from harness import STORY

GOLDEN = Path(__file__).with_name("golden.json")


@pytest.fixture
def broad(gpt2, llama):
    return {
        "model": [{"source": gpt2, "label": "gpt2"}, {"source": llama, "label": "llama"}],
        "grid": {
            "method": ["gaussian_noise", "synapse_pruning+neuron_deactivation"],
            "sigma": [0, 0.05],
            "fraction": 0.1,
            "layers": ["3", "1", "2/mlp", ["2", "all/embedding"], "all"],
            "seeds": [1, 2],
        },
        "evaluate": [
            {"battery": {"items": "builtin:iq"}},
            {"perplexity": {"text": STORY, "window": 128, "stride": 64}},
        ],
    }


def test_workers_and_caches_change_no_value(erode, broad):
    def sweep(spec, *options):
        results = erode.sweep(spec, "--no-reuse", "--threads", 1, *options)
        assert results.sweep["runs"]["reused"] == 0
        return results.values()

    alone = sweep(broad, "--workers", 1)
    assert sweep(broad, "--workers", 2) == alone
    assert sweep(broad, "--workers", 2, "--cache-mb", 0) == alone
    assert sweep(broad, "--workers", 2, "--cache-mb", 1) == alone
    assert sweep(broad | {"share_prefixes": False}, "--workers", 2) == pytest.approx(alone, 1e-5)


def test_threads_change_no_damage(erode, spec):
    one, two = (erode.sweep(spec, "--no-reuse", "--threads", count).values() for count in (1, 2))
    assert one == pytest.approx(two, rel=1e-5)
    assert all(one[name] == two[name] for name in one if "damage" in name)


def test_sigma_zero_is_the_intact_model_even_after_heavy_damage(service, broad):
    broad["grid"] = {"method": "gaussian_noise", "sigma": [1e6, 0], "layers": ["all", "3"]}
    results = service.sweep(broad)
    for model in ["gpt2", "llama"]:
        for metric in ["perplexity", "answer_log_likelihood"]:
            intact = results.value(metric, model=model, method="none")
            for layers in ["all", "3"]:
                assert results.value(metric, model=model, sigma=0, layers=layers) == intact


def test_non_finite_values_are_results(service, spec):
    spec["grid"] |= {"sigma": 1e30, "layers": "all/norm"}
    results = service.sweep(spec)
    assert {row["value"] for row in results.table("metrics", metric="perplexity", seed=1)} == {
        "nan"
    }
    assert "(2 non-finite)" in service("show", results.sweep["id"]).stdout


def test_reuse_goes_by_content(erode, spec, gpt2, tmp_path):
    def reused():
        return erode.sweep(spec).sweep["runs"]["reused"]

    erode("up")
    spec["model"] = shutil.copytree(gpt2, tmp_path / "model")
    text = spec["evaluate"][0]["perplexity"]["text"] = shutil.copy(STORY, tmp_path / "copy.txt")
    first = erode.sweep(spec)
    assert erode.sweep(spec).values() == first.values()

    spec["evaluate"][0]["perplexity"] |= {"window": 256}
    spec["grid"] |= {"seeds": [1, 2, 3], "layers": "0-3"}
    assert reused() == 5

    spec["model"] = shutil.move(spec["model"], tmp_path / "moved")
    assert reused() == 7

    text.write_text("Another story.")
    assert reused() == 0

    tiny_models.save(spec["model"], "gpt2", seed=1)
    assert reused() == 0

    spec["dtype"] = "fp16"
    assert reused() == 0


def test_an_added_evaluation_keeps_the_results_of_the_others(service, spec):
    first = service.sweep(spec).values()
    spec["evaluate"].insert(0, {"battery": {"items": "builtin:iq"}})
    both = service.sweep(spec)
    assert first.items() < both.values().items()
    assert len(both.table("battery-items")) == 5 * 96


def test_values_change_only_with_the_results_version(service):
    """If this fails, raise kResultsVersion and put the new values in golden.json."""
    evaluate = [{"perplexity": {"text": STORY, "window": 40, "stride": 30, "max_tokens": 80}}]
    evaluate += [{"battery": {"items": "builtin:iq"}}]
    grid = {"sigma": 0.03, "fraction": 0.1, "layers": ["0", "11"], "seeds": 1}
    grid["method"] = "synapse_pruning+neuron_deactivation+gaussian_noise"
    results = service.sweep({"model": "openai-community/gpt2", "grid": grid, "evaluate": evaluate})

    [model] = service.json("show", results.sweep["id"])["plan"]["models"]
    values = {
        f"{row['layers'] or 'intact'} {row['metric']}": float(row["value"])
        for row in results.table("metrics", scope="")
    }
    golden = json.loads(GOLDEN.read_text())
    assert golden["results_version"] == model["results_version"], json.dumps(values)
    assert values == pytest.approx(golden["values"], rel=1e-4), json.dumps(values)
