"""The loop that labs write by hand: one loaded model, with noise put in and taken out."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import torch


def doses(model: Any, grid: dict[str, Any]) -> Iterator[None]:
    """Yields with GPT-2 intact, and then with each sigma and seed in its first half."""
    blocks = model.transformer.h[: model.config.n_layer // 2]
    weights = [each.data for name, each in blocks.named_parameters() if ".ln_" not in name]
    pristine = [weight.clone() for weight in weights]
    yield
    for sigma, seed in product(grid["sigma"], grid["seeds"]):
        torch.manual_seed(seed)
        for weight, original in zip(weights, pristine, strict=True):
            weight.normal_(std=sigma).add_(original)
        yield
