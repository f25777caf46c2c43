"""Runs erode and its peers as whole commands, start-up included."""

import csv
import json
import math
import os
import subprocess
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from huggingface_hub import snapshot_download

ROOT = Path(__file__).parents[1]
MODEL = "openai-community/gpt2"
GRID = {
    "method": "gaussian_noise",
    "sigma": [0.005, 0.01, 0.02],
    "layers": "first_half",
    "seeds": [1, 2, 3],
}


@dataclass
class Figure:
    """A measurement with a target of its own."""

    name: str
    value: float
    least: float | None = None
    most: float | None = None

    def is_met(self) -> bool:
        return (self.least or 0) <= self.value <= (self.most or math.inf)


@dataclass
class Comparison:
    peer: str
    peer_seconds: float
    erode_seconds: float
    agrees: bool
    figures: list[Figure] = field(default_factory=list)


def warm_model() -> Path:
    """Downloads the model and reads it once, so that neither side pays for that."""
    folder = Path(snapshot_download(MODEL, allow_patterns=["*.json", "model.safetensors"]))
    (folder / "model.safetensors").read_bytes()
    return folder


def timed(command: list[str | Path], **environment: str) -> tuple[float, str]:
    print("running", *command, file=sys.stderr)
    start = time.perf_counter()
    done = subprocess.run(
        command, cwd=ROOT, env=os.environ | environment, capture_output=True, text=True, check=False
    )
    if done.returncode != 0:
        sys.exit(done.stderr)
    return time.perf_counter() - start, done.stdout


def write_spec(folder: Path, evaluation: dict[str, Any]) -> Path:
    """Both sides read this file."""
    path = folder / "sweep.json"
    path.write_text(json.dumps({"model": MODEL, "grid": GRID, "evaluate": [evaluation]}))
    return path


def run_erode(spec: Path) -> float:
    """From an empty home, so it creates its database and reuses nothing."""
    folder = spec.parent
    command: list[str | Path] = [ROOT / "erode", "run", spec, "--output", folder / "out"]
    return timed(command, ERODE_HOME=str(folder / "home"), ERODE_SERVER="")[0]


def run_peer(name: str, *arguments: str | Path, **environment: str) -> tuple[float, Any]:
    seconds, output = timed(
        [sys.executable, "-m", f"bench.peers.{name}", *arguments], **environment
    )
    return seconds, json.loads(output.splitlines()[-1])


def intact_rows(spec: Path, table: str) -> list[dict[str, str]]:
    with (spec.parent / "out" / f"{table}.csv").open(newline="") as file:
        return [row for row in csv.DictReader(file) if row["method"] == "none"]


def save_intact_model(spec: Path) -> Path:
    """After run_erode, writes the model that it trained to a folder."""
    checkpoint = spec.parent / "checkpoint"
    run = intact_rows(spec, "metrics")[0]["run"]
    command: list[str | Path] = [ROOT / "erode", "checkpoint", run, checkpoint]
    timed(command, ERODE_HOME=str(spec.parent / "home"), ERODE_SERVER="")
    return checkpoint


def intact_metrics(spec: Path) -> dict[str, float]:
    return {row["metric"]: float(row["value"]) for row in intact_rows(spec, "metrics")}
