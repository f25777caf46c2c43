"""A multiple-choice sweep, against lm-evaluation-harness."""

import json
import math
import random
from pathlib import Path

from tokenizers import Tokenizer

from bench import timing

ITEMS = 64
SHARED_TOKENS = 40
OWN_TOKENS = 20


def write_items(path: Path, longest_choice: int) -> None:
    """Made of random words that are one token each, so that their lengths are exact."""
    vocabulary = Tokenizer.from_file(str(timing.warm_model() / "tokenizer.json")).get_vocab()
    words = sorted(
        token[1:]
        for token, number in vocabulary.items()
        if number < 5000 and token[0] == "Ġ" and token[1:].isascii() and token[1:].isalpha()
    )
    rng = random.Random(0)

    def phrase(tokens: int) -> str:
        return " ".join(rng.sample(words, tokens))

    shared = f"The {phrase(SHARED_TOKENS - 1)}"
    with path.open("w") as file:
        for _ in range(ITEMS):
            item = {
                "prompt": f"{shared} {phrase(OWN_TOKENS + rng.randint(-4, 4))}",
                "choices": [phrase(rng.randint(1, longest_choice)) for _ in range(4)],
                "answer_index": rng.randrange(4),
            }
            print(json.dumps(item), file=file)


def compare(folder: Path, longest_choice: int) -> timing.Comparison:
    write_items(folder / "items.jsonl", longest_choice)
    spec = timing.write_spec(folder, {"battery": {"items": str(folder / "items.jsonl")}})
    _, batch_size = timing.run_peer("harness", spec)
    peer_seconds, peer = timing.run_peer("harness", spec, str(batch_size))
    erode_seconds = timing.run_erode(spec)

    metrics = timing.intact_metrics(spec)
    items = timing.intact_rows(spec, "battery-items")
    agrees = all(
        metrics[name] == peer[name] for name in ("accuracy", "accuracy_normalized")
    ) and all(
        math.isclose(float(item["answer_log_likelihood"]), expected, rel_tol=1e-4)
        for item, expected in zip(items, peer["answer_log_likelihoods"], strict=True)
    )
    name = f"lm-evaluation-harness (batch size {batch_size})"
    return timing.Comparison(name, peer_seconds, erode_seconds, agrees)
