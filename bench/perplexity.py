"""A perplexity sweep over full windows, against a loop over transformers."""

import math
import random
from pathlib import Path

from bench import timing

TOKENS = 4096


def compare(folder: Path) -> timing.Comparison:
    timing.warm_model()
    words = (timing.ROOT / "examples/lighthouse.txt").read_text().split()
    (folder / "text.txt").write_text(" ".join(random.Random(0).choices(words, k=TOKENS)))
    options = {"text": str(folder / "text.txt"), "max_tokens": TOKENS, "window": 1024}
    spec = timing.write_spec(folder, {"perplexity": options})
    peer_seconds, expected = timing.run_peer("reader", spec)
    erode_seconds = timing.run_erode(spec)

    agrees = math.isclose(timing.intact_metrics(spec)["perplexity"], expected, rel_tol=1e-4)
    return timing.Comparison("transformers", peer_seconds, erode_seconds, agrees)
