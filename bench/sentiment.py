"""The text CNN, swept and trained, against PyTorch loops on the same texts."""

import csv
import json
import math
import random
from itertools import accumulate
from pathlib import Path
from statistics import fmean
from typing import Any

from bench import timing

GRID = {
    "method": "gaussian_noise",
    "sigma": [10 ** (half_decades / 2) for half_decades in range(-8, 1)],
    "layers": ["all/conv", "all/dense", "all"],
    "seeds": [1, 2, 3],
}
Row = tuple[str, int]


def make_texts(count: int) -> list[Row]:
    """As long as tweets, with as many different words. Some common words lean one way."""
    rng = random.Random(0)
    ranks = range(200_000)
    cumulative = list(accumulate((rank + 2.7) ** -1.15 for rank in ranks))
    leanings = [rng.gauss(0, 1.5) if rank < 2000 and rank % 4 == 0 else 0 for rank in ranks]
    # No character follows itself, so both sides take each word as it is.
    words = ["x".join(str(rank)) for rank in ranks]
    rows: list[tuple[str, float]] = []
    for _ in range(count):
        chosen = rng.choices(ranks, cum_weights=cumulative, k=rng.randint(3, 28))
        mood = sum(leanings[rank] for rank in chosen) + rng.gauss(0, 1.5)
        rows.append((" ".join(words[rank] for rank in chosen), mood))
    middle = sorted(mood for _, mood in rows)[count // 2]
    return [(text, int(mood > middle)) for text, mood in rows]


def write_rows(path: Path, rows: list[Row]) -> Path:
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([("text", "label"), *rows])
    return path


def write_spec(folder: Path, train: dict[str, Any], **rest: Any) -> Path:
    model = {"architecture": "text_cnn", "train": {"data": "texts.csv", "batch_size": 64} | train}
    path = folder / "sweep.json"
    path.write_text(json.dumps({"model": model} | rest))
    return path


def train(folder: Path, count: int, **settings: float) -> tuple[float, Path, Path, Path]:
    """Gives erode's time, its spec, and files of the texts that it trained on and held out."""
    rows = make_texts(count)
    write_rows(folder / "texts.csv", rows)
    spec = write_spec(folder, settings, evaluate=[{"classification": {"per_item": True}}])
    seconds = timing.run_erode(spec)
    held = {int(row["item"]) - 1 for row in timing.intact_rows(spec, "classification-items")}
    kept = [row for index, row in enumerate(rows) if index not in held]
    held_out = write_rows(folder / "held-out.csv", [rows[index] for index in sorted(held)])
    return seconds, spec, write_rows(folder / "training.csv", kept), held_out


def values(spec: Path, evaluation: str, metric: str) -> list[float]:
    """In the order of runs and epochs, and without those of single classes."""
    with (spec.parent / "out" / "metrics.csv").open(newline="") as file:
        return [
            float(row["value"])
            for row in csv.DictReader(file)
            if (row["evaluation"], row["metric"]) == (evaluation, metric)
            and row["scope"] not in ("0", "1")
        ]


def compare_sweep(folder: Path, held: int = 40_000) -> timing.Comparison:
    """Both sides start from the trained model: erode's home holds it, and the peer loads it.

    40,000 held-out texts are a tenth of the 400,000 that the paper uses.
    """
    settings = {"epochs": 2, "holdout": held / (held + 40_000)}
    _, spec, _, held_out = train(folder, held + 40_000, **settings)
    checkpoint = timing.save_intact_model(spec)

    write_spec(folder, settings, grid=GRID, evaluate=[{"classification": {}}])
    peer_seconds, expected = timing.run_peer("sentiment", spec, checkpoint, held_out)
    erode_seconds = timing.run_erode(spec)

    intact, *damaged = values(spec, "classification", "accuracy")
    loss = values(spec, "classification", "loss")[0]
    # The two draw different noise, so their damaged runs agree only on average.
    gap = fmean(
        abs(ours - theirs) for ours, theirs in zip(damaged, expected["damaged"], strict=True)
    )
    agrees = (
        math.isclose(intact, expected["intact"]["accuracy"], abs_tol=1e-4)
        and math.isclose(loss, expected["intact"]["loss"], rel_tol=1e-4)
        and gap < 0.03
    )
    return timing.Comparison("PyTorch", peer_seconds, erode_seconds, agrees)


def compare_training(folder: Path) -> timing.Comparison:
    erode_seconds, spec, training, held_out = train(folder, 64_000, epochs=4)
    peer_seconds, expected = timing.run_peer("sentiment_training", spec, training, held_out)

    # The two draw different weights, orders and dropout.
    agrees = all(
        math.isclose(ours, theirs["accuracy"], abs_tol=0.02)
        for ours, theirs in zip(values(spec, "training", "accuracy"), expected, strict=True)
    )
    return timing.Comparison("PyTorch", peer_seconds, erode_seconds, agrees)
