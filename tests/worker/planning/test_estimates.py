"""What planning says that a run needs, against what transformers counts and a worker takes."""

import json
import re
import time
from pathlib import Path

import pytest
import torch
import transformers
from harness import STORY, Results
from torch.utils.flop_counter import FlopCounterMode


def estimate(results):
    [model] = json.loads((results.folder / "sweep.json").read_text())["plan"]["models"]
    return int(model["memory_bytes"]), model["run_operations"]


@pytest.mark.parametrize("family", ["gpt2", "llama"])
def test_operations_are_those_that_pytorch_counts(service, spec, family, request):
    folder = request.getfixturevalue(family)
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, attn_implementation="eager")

    def count(tokens):
        with FlopCounterMode(display=False) as counter:
            model(torch.zeros((1, tokens), dtype=torch.long))
        # It counts each pair of tokens, of which a causal model needs just over half.
        unseen = tokens * (tokens - 1) / 2
        return counter.get_total_flops() - 4 * unseen * 48 * 4

    spec["model"] = str(folder)
    spec["evaluate"] = [{"perplexity": {"text": str(STORY), "max_tokens": 100}}]
    results = service.sweep(spec)
    scored = results.value("tokens", method="none")
    assert estimate(results)[1] == pytest.approx(count(int(scored)), rel=0.01)

    prompt = len(transformers.AutoTokenizer.from_pretrained(folder)("The")["input_ids"])
    spec["evaluate"] = [{"generation": {"prompts": {"texts": ["The"]}, "max_new_tokens": 200}}]
    assert estimate(service.sweep(spec))[1] == pytest.approx(count(prompt + 199), rel=0.01)


def own_bytes(process):
    """Without mapped files, whose pages the system can take back."""
    try:
        found = re.search(r"RssAnon:\s+(\d+) kB", Path(f"/proc/{process}/status").read_text())
    except OSError:
        return 0
    return int(found[1]) * 1024 if found else 0


def test_memory_covers_what_a_worker_takes_for_gpt2(erode, spec):
    spec["model"] = "openai-community/gpt2"
    spec["grid"] = {"method": "gaussian_noise", "sigma": 0.01, "layers": "10"}
    erode("up")
    [worker] = erode.processes("erode-worker")
    peak = 0
    output = erode.scratch()
    with erode.start("run", erode.write(spec), "--output", output) as run:
        while run.poll() is None:
            peak = max(peak, own_bytes(worker))
            time.sleep(0.01)
    assert run.returncode == 0
    memory, _ = estimate(Results(output))
    assert peak < memory < 1.6 * peak
