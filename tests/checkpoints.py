"""Reads and compares the weights of checkpoints."""

import torch
from safetensors.torch import load_file
from scipy import stats

# The tests are seeded, so a level this low only guards against a flawed generator.
LEVEL = 1e-3


def weights(folder):
    return load_file(folder / "model.safetensors")


def changed(before, after):
    return {name for name in before if not torch.equal(before[name], after[name])}


def flat(tensors, names):
    return torch.cat([tensors[name].flatten() for name in sorted(names)]).double()


def noise(before, after):
    names = changed(before, after)
    return flat(after, names) - flat(before, names)


def assert_uncorrelated(first, second):
    assert stats.pearsonr(first, second).pvalue > LEVEL
    assert stats.pearsonr(first**2, second**2).pvalue > LEVEL
