"""Made-up reviews, specs that train on them, and the manual's PyTorch model as the oracle."""

import csv
import random
import re
from pathlib import Path

import torch

MANUAL = (Path(__file__).parents[1] / "docs" / "training.md").read_text()
_manual = {}
exec(re.search(r"```python\n(.*?)```", MANUAL, re.DOTALL)[1], _manual)
TextCnn, words = _manual["TextCnn"], _manual["words"]

MOODS = {
    "bad": ["dull", "awful", "tedious", "can't stand", "naïve"],
    "good": ["fine", "superb", "sooooo good", "LOVELY", "très bien"],
    "mixed": ["uneven", "so-so", "middling", "half right"],
}
FILLERS = [f"word{number}" for number in range(60)] + ["@someone", "http://example.org/a", "!", ","]


def reviews(count, classes=("bad", "good"), seed=0):
    """Distinct (text, label) pairs, in which one phrase among fillers gives the class away."""
    rng = random.Random(seed)
    rows = {}
    while len(rows) < count:
        label = classes[len(rows) % len(classes)]
        parts = [*rng.choices(FILLERS, k=rng.randint(0, 12)), rng.choice(MOODS[label])]
        rng.shuffle(parts)
        rows.setdefault(" ".join(parts), label)
    return list(rows.items())


def write_csv(path, rows, header=("text", "label")):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    return path


def cnn_spec(data, grid=None, sizes=None, **train):
    """Sizes that fill no vector register evenly."""
    model = {"architecture": "text_cnn", "embedding_size": 13, "filters": 21} | (sizes or {})
    model["train"] = {"data": data, "batch_size": 16, "learning_rate": 0.01} | train
    spec = {"model": model, "evaluate": [{"classification": {"per_item": True}}]}
    return spec | ({"grid": grid} if grid else {})


def checkpoint(erode, results, **where):
    return erode.checkpoint(results.row("accuracy", **where)["run"])


def held_out(results, **where):
    """The indexes among the input's texts of those that a run was evaluated on."""
    return [int(row["item"]) - 1 for row in results.table("classification-items", **where)]


def losses(model, rows):
    logits = torch.stack([model(text) for text, _ in rows])
    labels = torch.tensor([model.classes.index(label) for _, label in rows])
    return torch.nn.functional.cross_entropy(logits, labels, reduction="none")
