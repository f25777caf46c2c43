"""Usage: reader SPEC

Sweeps perplexity with transformers, and prints the intact model's.
"""

import json
import sys
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from bench.peers.noise import doses


def main(spec_path: str) -> float:
    spec = json.loads(Path(spec_path).read_text())
    options = spec["evaluate"][0]["perplexity"]
    model = AutoModelForCausalLM.from_pretrained(spec["model"], dtype=torch.float32).eval()
    ids = AutoTokenizer.from_pretrained(spec["model"])(Path(options["text"]).read_text()).input_ids
    windows = torch.tensor(ids[: options["max_tokens"]]).view(-1, 1, options["window"])

    def perplexity() -> float:
        with torch.inference_mode():
            losses = [model(window, labels=window, use_cache=False).loss for window in windows]
        return float(torch.stack(losses).double().mean().exp())

    intact, *_ = [perplexity() for _ in doses(model, spec["grid"])]
    return intact


print(json.dumps(main(*sys.argv[1:])))
