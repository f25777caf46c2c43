"""Made-up images, specs that train on them, and the manual's PyTorch code as the oracle."""

import re
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from safetensors.torch import save_file

MANUAL = (Path(__file__).parents[1] / "docs" / "images.md").read_text()
_manual = {}
exec(re.search(r"```python\n(.*?)```", MANUAL, re.DOTALL)[1], _manual)
logits = _manual["logits"]

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def pictures(count, classes=3, size=32, seed=0):
    """Bytes [count, size, size, 3], and labels in turn. A class is a tint under heavy noise."""
    labels = np.arange(count) % classes
    tints = np.random.default_rng(classes).uniform(70, 185, (classes, 3))
    noise = np.random.default_rng(seed).normal(0, 40, (count, size, size, 3))
    return (tints[labels, None, None] + noise).clip(0, 255).astype(np.uint8), labels


def write_cifar(path, images, *labels):
    """One column of labels makes CIFAR-10. Two, coarse and fine, make CIFAR-100."""
    planes = images.transpose(0, 3, 1, 2).reshape(len(images), -1)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(np.column_stack([*labels, planes]).astype(np.uint8).tobytes())
    return path


def write_folders(folder, images, labels, names=None):
    for number, (image, label) in enumerate(zip(images, labels, strict=True)):
        path = folder / str(names[label] if names else label) / f"{number:04}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(path)
    return folder


def as_input(images):
    return torch.tensor(images).permute(0, 3, 1, 2) / 255


def normalized(images, mean=MEAN, std=STD):
    return (as_input(images) - torch.tensor(mean)[:, None, None]) / torch.tensor(std)[:, None, None]


def image_spec(images, grid=None, model=None, **train):
    """A tiny VGG, unless `model` says otherwise."""
    model = dict(model or {"architecture": "vgg11", "width": 0.06})
    model["train"] = {"images": images, "epochs": 2, "batch_size": 16} | train
    spec = {"model": model, "evaluate": [{"classification": {"per_item": True}}]}
    return spec | ({"grid": grid} if grid else {})


def randomize(model):
    """Every tensor matters, and activations neither die out nor blow up."""
    torch.manual_seed(0)
    for name, tensor in model.state_dict().items():
        if tensor.ndim > 1:
            torch.nn.init.kaiming_uniform_(tensor, a=0.5)
        elif name.endswith(("weight", "running_var")):
            tensor.uniform_(0.7, 1.3)
        elif tensor.is_floating_point():
            tensor.normal_(0, 0.1)
    return model.eval().requires_grad_(False)


def save(folder, tensors):
    folder.mkdir(parents=True, exist_ok=True)
    save_file(dict(tensors), folder / "model.safetensors")
    return folder
