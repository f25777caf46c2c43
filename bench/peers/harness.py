"""Usage: harness SPEC [BATCH_SIZE]

Sweeps a battery with lm-evaluation-harness and prints the intact scores. Without a batch size, it
prints the fastest one instead.
"""

import json
import sys
import time
from pathlib import Path
from typing import Any

import datasets
from lm_eval import evaluate
from lm_eval.api.task import ConfigurableTask
from lm_eval.models.huggingface import HFLM

from bench.peers.noise import doses


def load_task(path: str) -> Any:
    items = [json.loads(line) for line in Path(path).read_text().splitlines()]
    config = {
        "task": "battery",
        "custom_dataset": lambda **_: {"test": datasets.Dataset.from_list(items)},
        "test_split": "test",
        "output_type": "multiple_choice",
        "doc_to_text": "prompt",
        "doc_to_choice": "choices",
        "doc_to_target": "answer_index",
        "num_fewshot": 0,
        "metric_list": [{"metric": "acc"}, {"metric": "acc_norm"}],
    }
    return ConfigurableTask(config=config)


def score(model: Any, task: Any) -> Any:
    return evaluate(model, {"battery": task}, bootstrap_iters=0)


def fastest_batch_size(model: Any, task: Any) -> int:
    def seconds(size: int) -> float:
        model.batch_size_per_gpu = size
        start = time.perf_counter()
        score(model, task)
        return time.perf_counter() - start

    seconds(8)  # Warms up.
    return min([2, 4, 8, 16, 32, 64], key=seconds)


def main(spec_path: str, batch_size: str = "") -> object:
    spec = json.loads(Path(spec_path).read_text())
    model = HFLM(spec["model"], device="cpu", dtype="float32", batch_size=int(batch_size or 1))
    task = load_task(spec["evaluate"][0]["battery"]["items"])
    if not batch_size:
        return fastest_batch_size(model, task)

    intact, *_ = [score(model, task) for _ in doses(model.model, spec["grid"])]
    return {
        "accuracy": intact["results"]["battery"]["acc,none"],
        "accuracy_normalized": intact["results"]["battery"]["acc_norm,none"],
        "answer_log_likelihoods": [
            sample["filtered_resps"][sample["target"]][0] for sample in intact["samples"]["battery"]
        ],
    }


print(json.dumps(main(*sys.argv[1:])))
