"""Trains the CNN with fused Adam, and prints its metrics on the held-out texts after each epoch."""

import json
import sys
from collections import Counter
from pathlib import Path

import torch

from bench.peers.text_cnn import TextCnn, Texts, evaluate, read

spec, training, held_out = map(Path, sys.argv[1:])
settings = json.loads(spec.read_text())["model"]["train"]
texts, labels = read(training)
uses = Counter(word for text in texts for word in text)
words = ["<unk>", *(word for word, count in uses.most_common(50_000) if count > 1)]
examples = Texts(texts, labels, words)
tests = Texts(*read(held_out), words).by_length()

torch.manual_seed(0)
model = TextCnn(len(words))
adam = torch.optim.Adam(model.parameters(), lr=0.001, fused=True)
history = []
for _ in range(settings["epochs"]):
    model.train()
    for ids, wanted in examples.batches(torch.randperm(len(texts)), settings["batch_size"]):
        adam.zero_grad()
        torch.nn.functional.binary_cross_entropy_with_logits(model(ids), wanted).backward()
        adam.step()
    history.append(evaluate(model, tests))
print(json.dumps(history))
