"""Real models from the hub, against transformers."""

import json
from pathlib import Path

import pytest
from harness import STORY
from reference import Reference

IQ = Path(__file__).parents[3] / "worker/data/builtin/iq.jsonl"


@pytest.mark.parametrize("model", ["openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"])
def test_scores_agree_intact_and_damaged(service, model):
    results = service.sweep(
        {
            "model": model,
            "grid": {"method": "synapse_pruning+gaussian_noise", "sigma": 0.02, "fraction": 0.02},
            "evaluate": [{"perplexity": {"text": STORY}}, {"battery": {"items": "builtin:iq"}}],
        }
    )
    items = [row for row in map(json.loads, IQ.read_text().splitlines()) if "prompt" in row]
    checkpoint = service.checkpoint(results.row("perplexity", sigma=0.02)["run"])

    for sigma, source in [("", model), (0.02, checkpoint)]:
        reference = Reference(source)
        assert results.value("perplexity", sigma=sigma) == pytest.approx(
            reference.perplexity(STORY.read_text(), window=1024), rel=1e-4
        )
        rows = results.table("battery-items", sigma=sigma)
        for item, row in list(zip(items, rows, strict=True))[::12]:
            scores = [reference.continuation(item["prompt"], each)[0] for each in item["choices"]]
            assert int(row["chosen_index"]) == scores.index(max(scores))
            assert float(row["answer_log_likelihood"]) == pytest.approx(
                scores[item["answer_index"]], abs=1e-3
            )

    assert 0.6 < results.value("accuracy", method="none") < 0.9
    assert results.value("perplexity", sigma=0.02) > results.value("perplexity", method="none")
    assert results.value("measured_sigma", sigma=0.02) == pytest.approx(0.02, rel=0.01)
    (checkpoint / "model.safetensors").unlink()
