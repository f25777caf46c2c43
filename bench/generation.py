"""A sweep of written answers to the IQ test, against batched transformers.generate."""

import json
from pathlib import Path
from typing import Any

from bench import timing

NEW_TOKENS = 32


def intact_transcripts(spec: Path) -> list[dict[str, Any]]:
    with (spec.parent / "out" / "transcripts.jsonl").open() as file:
        return [line for line in map(json.loads, file) if line["method"] == "none"]


def iq_prompts(folder: Path, count: int) -> list[str]:
    """Spread evenly over the test, and worded as erode words them for this model."""
    folder.mkdir()
    battery = {"items": "builtin:iq", "scoring": "generation", "max_new_tokens": 1}
    spec = folder / "wording.json"
    spec.write_text(json.dumps({"model": timing.MODEL, "evaluate": [{"battery": battery}]}))
    timing.run_erode(spec)
    prompts = [line["prompt"] for line in intact_transcripts(spec)]
    return [prompts[number * len(prompts) // count] for number in range(count)]


def compare(folder: Path, prompts: int) -> timing.Comparison:
    timing.warm_model()
    # As open prompts they have no stop strings, so both sides write as many tokens.
    generation = {"prompts": iq_prompts(folder / "wording", prompts), "max_new_tokens": NEW_TOKENS}
    spec = timing.write_spec(folder, {"generation": generation})
    peer_seconds, expected = timing.run_peer("writer", spec)
    erode_seconds = timing.run_erode(spec)
    agrees = [line["token_ids"] for line in intact_transcripts(spec)] == expected
    return timing.Comparison("transformers.generate", peer_seconds, erode_seconds, agrees)
