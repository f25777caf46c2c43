"""Decay and retraining of a VGG19, against a channels-last PyTorch loop.

It reads $ERODE_DATA/cifar-100-binary. Without that, it makes up images, which take as long.
"""

import csv
import hashlib
import json
import math
import os
import sys
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from bench import timing

STRATEGIES = ["random", "accuracy", "entropy"]
RECORD_BYTES = 2 + 3 * 32 * 32
POOL, PROBE = 0.1, 0.05
# The two sides injure different weights and pick different images. These are for the mean accuracy
# of a phase over the steps and strategies.
TOLERANCES = {"injured": 0.05, "retrained": 0.04}


def make_images(folder: Path) -> Path:
    """CIFAR-100's layout. A class is a pattern of four stripes, under heavy noise."""
    rng = np.random.default_rng(0)
    patterns = rng.normal(128, 20, (100, 3, 4, 1)).repeat(8, axis=2)
    folder.mkdir()
    for name, count in {"train.bin": 25_000, "test.bin": 10_000}.items():
        labels = np.arange(count) % 100
        stripes = patterns[labels] + rng.normal(0, 20, (count, 3, 4, 1)).repeat(8, axis=2)
        pixels = stripes.astype(np.int16) + rng.integers(-30, 31, (count, 3, 32, 32), np.int16)
        records = [labels // 5, labels, pixels.clip(0, 255).reshape(count, -1)]
        np.column_stack(records).astype(np.uint8).tofile(folder / name)
    return folder


def find_images(folder: Path) -> Path:
    real = Path(os.environ.get("ERODE_DATA", folder)).resolve() / "cifar-100-binary"
    if real.is_dir():
        return real
    print("$ERODE_DATA has no cifar-100-binary, so the images are made up", file=sys.stderr)
    return make_images(folder / "made-up")


def set_aside(images: Path) -> dict[str, list[int]]:
    """The pool and the probe, dealt as erode deals them, so that training saw neither."""
    records = np.fromfile(images / "train.bin", np.uint8).reshape(-1, RECORD_BYTES)
    hashes = [hashlib.sha256(row[2:].reshape(3, -1).T.tobytes()).digest() for row in records]
    sets: dict[str, list[int]] = {"pool": [], "probe": []}
    for label in range(100):
        members = sorted(np.flatnonzero(records[:, 1] == label).tolist(), key=hashes.__getitem__)
        pool, probe = (int(share * len(members) + 0.5) for share in (POOL, PROBE))
        sets["pool"] += members[:pool]
        sets["probe"] += members[pool : pool + probe]
    return sets


def write_spec(folder: Path, train: dict[str, Any], per_item: bool, **rest: Any) -> Path:
    model = {"architecture": "vgg19", "width": 0.43, "train": train}
    evaluation = {"classification": {"max_images": 2000, "per_item": per_item}}
    path = folder / "sweep.json"
    path.write_text(json.dumps({"model": model, "evaluate": [evaluation]} | rest))
    return path


def agrees(spec: Path, expected: dict[str, Any]) -> bool:
    with (spec.parent / "out" / "metrics.csv").open(newline="") as file:
        rows = [
            row
            for row in csv.DictReader(file)
            if row["evaluation"] == "classification" and not row["scope"]
        ]
    intact = {row["metric"]: float(row["value"]) for row in rows if row["method"] == "none"}
    # Rounding may tip one image.
    verdicts = [
        math.isclose(intact["accuracy"], expected["intact"]["accuracy"], abs_tol=1.5 / 2000),
        math.isclose(intact["loss"], expected["intact"]["loss"], rel_tol=1e-4),
    ]
    print("intact accuracy:", intact["accuracy"], expected["intact"]["accuracy"], file=sys.stderr)
    for phase, tolerance in TOLERANCES.items():
        ours = [
            float(row["value"])
            for row in rows
            if (row["phase"], row["metric"]) == (phase, "accuracy")
        ]
        print(f"{phase} accuracies:", ours, expected[phase], file=sys.stderr)
        verdicts.append(len(ours) == len(expected[phase]))
        verdicts.append(abs(fmean(ours) - fmean(expected[phase])) <= tolerance)
    return all(verdicts)


def compare(folder: Path, training_epochs: int = 6, epochs: int = 10) -> timing.Comparison:
    """Both sides start from the trained model: erode's home holds it, and the peer loads it."""
    images = find_images(folder)
    train = {"images": str(images), "epochs": training_epochs, "pool": POOL, "probe": PROBE}
    # With `per_item`, its result is of no use to the timed sweep.
    spec = write_spec(folder, train, per_item=True)
    timing.run_erode(spec)
    checkpoint = timing.save_intact_model(spec)
    test = [int(row["item"]) - 1 for row in timing.intact_rows(spec, "classification-items")]
    sets = folder / "sets.json"
    sets.write_text(json.dumps(set_aside(images) | {"test": test}))

    grid = {
        "method": {"name": "synaptic_decay", "steps": 2},
        "fraction": 0.2,
        "retraining": STRATEGIES,
        "retrain_size": 500,
        "retrain": {"sham": False, "epochs": epochs},
    }
    write_spec(folder, train, per_item=False, grid=grid)
    peer_seconds, expected = timing.run_peer("retraining", spec, checkpoint, sets)
    erode_seconds = timing.run_erode(spec)
    return timing.Comparison("PyTorch", peer_seconds, erode_seconds, agrees(spec, expected))
