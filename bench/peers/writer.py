"""Usage: writer SPEC

Sweeps greedy generation with transformers, in one batch, and prints the intact model's tokens.
"""

import json
import sys
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from bench.peers.noise import doses


def main(spec_path: str) -> list[list[int]]:
    spec = json.loads(Path(spec_path).read_text())
    options = spec["evaluate"][0]["generation"]
    model = AutoModelForCausalLM.from_pretrained(spec["model"], dtype=torch.float32).eval()
    tokenizer = AutoTokenizer.from_pretrained(spec["model"], padding_side="left")
    tokenizer.pad_token = tokenizer.eos_token
    end = tokenizer.eos_token_id
    batch = tokenizer(options["prompts"], padding=True, return_tensors="pt")

    def respond() -> list[list[int]]:
        with torch.inference_mode():
            tokens = model.generate(
                **batch, max_new_tokens=options["max_new_tokens"], do_sample=False, pad_token_id=end
            )
        rows = tokens[:, batch.input_ids.shape[1] :].tolist()
        return [row[: row.index(end) + 1] if end in row else row for row in rows]

    intact, *_ = [respond() for _ in doses(model, spec["grid"])]
    return intact


print(json.dumps(main(*sys.argv[1:])))
