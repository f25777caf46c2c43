"""Usage: retraining SPEC CHECKPOINT SETS

Takes a channels-last VGG through a spec's decay and retraining, and prints its accuracies.
SETS lists the images of the pool, the probe and the test set.
"""

import copy
import json
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

CLASSES = 100
SIDE = 32
MARGIN = 4
ANCHORS = 10


class Vgg(nn.Module):  # type: ignore[misc]
    def __init__(self, checkpoint: Path) -> None:
        super().__init__()
        config = json.loads((checkpoint / "config.json").read_text())
        tensors = load_file(checkpoint / "model.safetensors")
        self.features = nn.Sequential()
        for layer in config["layers"][:-1]:
            filters, channels, *_ = tensors[f"{layer['name']}.weight"].shape
            bias = f"{layer['name']}.bias" in tensors
            self.features.append(nn.Conv2d(channels, filters, 3, padding=1, bias=bias))
            self.features.extend([nn.BatchNorm2d(filters), nn.ReLU(inplace=True)])
            if layer["max_pool"]:
                self.features.append(nn.MaxPool2d(2))
        self.classifier = nn.Linear(filters, CLASSES)
        self.load_state_dict(tensors)
        self.mean, self.std = (
            255 * torch.tensor(config["pretrained_cfg"][key]) for key in ("mean", "std")
        )
        # Batch norm's statistics stay frozen throughout.
        self.to(memory_format=torch.channels_last).eval()

    def embed(self, pixels: Tensor) -> Tensor:
        """`pixels` are bytes, [images, side, side, 3]."""
        images = ((pixels - self.mean) / self.std).permute(0, 3, 1, 2)
        return self.features(images).flatten(1)

    def forward(self, pixels: Tensor) -> Tensor:
        return self.classifier(self.embed(pixels))

    def synapses(self) -> list[Tensor]:
        return [weight for weight in self.parameters() if weight.ndim > 1]


@dataclass
class Images:
    pixels: Tensor
    labels: Tensor


def read(path: Path, indexes: list[int]) -> Images:
    records = torch.from_numpy(np.fromfile(path, np.uint8)).view(-1, 2 + 3 * SIDE * SIDE)[indexes]
    pixels = records[:, 2:].reshape(-1, 3, SIDE, SIDE).permute(0, 2, 3, 1).contiguous()
    return Images(pixels, records[:, 1].long())


def infer(function: Callable[[Tensor], Tensor], images: Images) -> Tensor:
    with torch.inference_mode():
        return torch.cat([function(batch) for batch in images.pixels.split(64)])


def evaluate(model: Vgg, images: Images) -> dict[str, float]:
    logits = infer(model, images)
    return {
        "accuracy": (logits.argmax(1) == images.labels).double().mean().item(),
        "loss": functional.cross_entropy(logits, images.labels).item(),
    }


class Picker:
    def __init__(self, intact: Vgg, pool: Images, probe: Images, count: int) -> None:
        self.pool, self.probe, self.count = pool, probe, count
        self.pool_features = functional.normalize(infer(intact.embed, pool))
        self.probe_features = functional.normalize(infer(intact.embed, probe))

    def random(self, _: Vgg) -> Tensor:
        order = torch.randperm(len(self.pool.labels))
        classes = functional.one_hot(self.pool.labels[order])
        turns = (classes.cumsum(0) * classes).sum(1)
        return order[turns.argsort(stable=True)[: self.count]]

    def accuracy(self, model: Vgg) -> Tensor:
        labels = self.probe.labels
        right = (infer(model, self.probe).argmax(1) == labels).float()
        accuracies = labels.bincount(right) / labels.bincount()
        return torch.multinomial(1 / (accuracies[self.pool.labels] + 1e-5), self.count)

    def entropy(self, model: Vgg) -> Tensor:
        entropies = torch.special.entr(infer(model, self.probe).softmax(1)).sum(1)
        anchors = self.probe_features[entropies.topk(ANCHORS).indices]
        # The anchors take turns at their nearest.
        nearest = torch.cdist(anchors, self.pool_features).argsort(1).T.flatten().tolist()
        return torch.tensor(list(dict.fromkeys(nearest))[: self.count])


def augment(padded: Tensor) -> Tensor:
    count = len(padded)
    rows, columns = torch.randint(2 * MARGIN + 1, (2, count, 1)) + torch.arange(SIDE)
    columns = torch.where(torch.rand(count, 1) < 0.5, columns.flip(1), columns)
    return padded[torch.arange(count)[:, None, None], rows[:, :, None], columns[:, None, :]]


def retrain(model: Vgg, images: Images, healthy: list[Tensor], epochs: int) -> None:
    padded = functional.pad(images.pixels, (0, 0, MARGIN, MARGIN, MARGIN, MARGIN))
    sgd = torch.optim.SGD(model.parameters(), lr=0.01, fused=True)
    for _ in range(epochs):
        for batch in torch.randperm(len(padded)).split(64):
            sgd.zero_grad()
            loss = functional.cross_entropy(model(augment(padded[batch])), images.labels[batch])
            loss.backward()
            for weight, mask in zip(model.synapses(), healthy, strict=True):
                assert weight.grad is not None
                weight.grad.mul_(mask)
            sgd.step()


def draw_injuries(model: Vgg, fraction: float, steps: int) -> list[list[Tensor]]:
    """For each step and tensor, 1 where a weight is still healthy and 0 where it is injured."""
    ranks = [
        torch.empty_like(weight).copy_(torch.randperm(weight.numel()).view_as(weight))
        for weight in model.synapses()
    ]
    return [
        [(rank >= round(rank.numel() * fraction * step / steps)).float() for rank in ranks]
        for step in range(1, steps + 1)
    ]


def main(spec_path: str, checkpoint: str, sets_path: str) -> object:
    torch.manual_seed(0)
    spec, sets = (json.loads(Path(path).read_text()) for path in (spec_path, sets_path))
    folder, grid = Path(spec["model"]["train"]["images"]), spec["grid"]
    test = read(folder / "test.bin", sets["test"])
    pool, probe = (read(folder / "train.bin", sets[name]) for name in ("pool", "probe"))
    intact = Vgg(Path(checkpoint))
    picker = Picker(intact, pool, probe, grid["retrain_size"])
    injuries = draw_injuries(intact, grid["fraction"], grid["method"]["steps"])

    injured: list[float] = []
    retrained = []
    for strategy in grid["retraining"]:
        model = copy.deepcopy(intact)
        for step, healthy in enumerate(injuries):
            for weight, mask in zip(model.synapses(), healthy, strict=True):
                weight.detach().mul_((1 + mask) / 2)
            # The first injury is the same for every strategy.
            known = step == 0 and injured
            injured.append(injured[0] if known else evaluate(model, test)["accuracy"])
            picks = getattr(picker, strategy)(model).clone()
            chosen = Images(pool.pixels[picks], pool.labels[picks])
            retrain(model, chosen, healthy, grid["retrain"]["epochs"])
            retrained.append(evaluate(model, test)["accuracy"])
    return {"intact": evaluate(intact, test), "injured": injured, "retrained": retrained}


print(json.dumps(main(*sys.argv[1:])))
