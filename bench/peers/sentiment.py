"""Loads a trained CNN, and prints its metrics intact and under each noise of a spec's grid."""

import json
import sys
from itertools import product
from pathlib import Path

import torch
from safetensors.torch import load_file

from bench.peers.text_cnn import TextCnn, Texts, evaluate, read

spec, checkpoint, held_out = map(Path, sys.argv[1:])
grid = json.loads(spec.read_text())["grid"]
words = (checkpoint / "vocab.txt").read_text().split()
pristine = load_file(checkpoint / "model.safetensors")
pristine["embedding.weight"] = torch.nn.functional.pad(pristine["embedding.weight"], (0, 0, 0, 1))
for index in range(3):
    pristine[f"convs.{index}.weight"] = pristine[f"convs.{index}.weight"].unsqueeze(2)
model = TextCnn(len(words))
model.load_state_dict(pristine)
batches = Texts(*read(held_out), words).by_length()

PREFIXES = {"all/conv": ("convs",), "all/dense": ("dense",), "all": ("convs", "dense")}
intact = evaluate(model, batches)
damaged = []
for layers, sigma, seed in product(grid["layers"], grid["sigma"], grid["seeds"]):
    torch.manual_seed(seed)
    for name, weight in model.state_dict().items():
        if name.startswith(PREFIXES[layers]):
            weight.normal_(std=sigma).add_(pristine[name])
        elif name != "embedding.weight":
            weight.copy_(pristine[name])
    damaged.append(evaluate(model, batches)["accuracy"])
print(json.dumps({"intact": intact, "damaged": damaged}))
