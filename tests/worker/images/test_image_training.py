"""Image models that a worker trains, prunes and damages, against PyTorch."""

import json
import math
import os
import signal

import numpy as np
import pytest
import torch
from checkpoints import changed, weights
from harness import Results, wait_for
from image_models import as_input, image_spec, logits, normalized, pictures, write_folders
from messages import decode
from PIL import Image
from scripted_coordinator import results as results_of
from torchvision import models

CLASSES = ["ant", "bee", "cat"]
TEST_IMAGES, TEST_LABELS = pictures(30, seed=1)
METHODS = [
    "gaussian_noise",
    "uniform_noise",
    "triangular_noise",
    "focal_noise",
    "training_noise",
    "synapse_pruning",
    "neuron_deactivation",
    "synaptic_decay",
]


def checkpoint(service, results, **where):
    return service.checkpoint(results.row("accuracy", evaluation="classification", **where)["run"])


def parameters(tensors):
    return sum(tensor.numel() for name, tensor in tensors.items() if "running" not in name)


def assert_measured_as_in_pytorch(results, folder, **where):
    size = json.loads((folder / "config.json").read_text())["pretrained_cfg"]["input_size"][1:]
    images = [Image.fromarray(each).resize(size, Image.Resampling.BILINEAR) for each in TEST_IMAGES]
    outputs = logits(folder, as_input(np.stack(images))).double()
    labels = torch.tensor(TEST_LABELS)
    credits = (outputs == outputs.amax(1, keepdim=True)).double()
    values = {
        "accuracy": credits[range(len(labels)), labels] / credits.sum(1),
        "entropy": torch.distributions.Categorical(logits=outputs).entropy(),
    }
    where |= {"evaluation": "classification"}
    for metric, each in values.items():
        scopes = {"": each} | {name: each[labels == n] for n, name in enumerate(CLASSES)}
        for scope, chosen in scopes.items():
            expected = pytest.approx(chosen.mean().item(), rel=1e-3, abs=1e-6)
            assert results.value(metric, scope=scope, **where) == expected, (metric, scope)
    return outputs


def test_every_method_is_measured_as_pytorch_measures_its_checkpoint(service, cifar, tmp_path):
    methods = [*METHODS[:-1], {"name": METHODS[-1], "steps": 1, "label": METHODS[-1]}]
    grid = {"method": methods, "sigma": 0.02, "fraction": 0.25}
    spec = image_spec(cifar, grid)
    other = write_folders(tmp_path, TEST_IMAGES[:20], TEST_LABELS[:20], CLASSES)
    spec["evaluate"] += [
        {"name": "few", "classification": {"max_images": 7, "per_item": True}},
        {"name": "other", "classification": {"images": other, "per_item": True}},
    ]
    results = service.sweep(spec)
    assert results.value("accuracy", method="none", evaluation="classification") > 0.9

    intact = weights(checkpoint(service, results, method="none"))
    for method in ["none", *METHODS]:
        folder = checkpoint(service, results, method=method)
        outputs = assert_measured_as_in_pytorch(results, folder, method=method)
        losses = torch.nn.functional.cross_entropy(
            outputs, torch.tensor(TEST_LABELS), reduction="none"
        )
        for name in "classification", "few":
            rows = results.table(f"{name}-items", method=method)
            expected = [losses[int(row["item"]) - 1].item() for row in rows]
            assert [float(row["loss"]) for row in rows] == pytest.approx(expected, abs=1e-4)
        for row in results.table("other-items", method=method):
            assert float(row["loss"]) == pytest.approx(
                losses[int(row["file"][4:8])].item(), abs=1e-4
            )
        damaged = changed(intact, weights(folder))
        assert ("features.0.weight" in damaged) == (method != "none")
        assert any("running" in name for name in damaged) == (method == "training_noise")

    few = [row["label"] for row in results.table("few-items", method="none")]
    assert sorted(map(few.count, CLASSES)) == [2, 2, 3]
    assert results.value("images", method="none", evaluation="other") == 20


def network_of(planner, cifar, architecture, size=224, **model):
    spec = planner.spec(cifar, model={"architecture": architecture} | model, images={"size": size})
    return decode("TrainPlan", planner.coordinator.plan(spec)[0]["payload"])["network"]["layers"]


def test_new_models_have_the_layers_of_torchvision(planner, cifar):
    names = [f"vgg{n}" for n in (11, 13, 16, 19)] + [f"resnet{n}" for n in (18, 34, 50, 101, 152)]
    cases = [
        (number, name, {"batch_norm": False} if "vgg" in name else {})
        for number, name in enumerate(names, 2)
    ]
    for architecture, name, options in [*cases, (5, "vgg19_bn", {})]:
        with torch.device("meta"):
            modules = dict(models.get_model(name).named_modules())
        *layers, last = network_of(planner, cifar, architecture, **options)
        assert last["channels"] == 3
        keys = "channels", "kernel", "stride", "padding", "bias"
        assert {layer["name"]: [layer.get(key, 0) for key in keys] for layer in layers} == {
            name: [
                it.out_channels,
                it.kernel_size[0],
                it.stride[0],
                it.padding[0],
                it.bias is not None,
            ]
            for name, it in modules.items()
            if isinstance(it, torch.nn.Conv2d)
        }
        norms = {name for name, it in modules.items() if isinstance(it, torch.nn.BatchNorm2d)}
        assert {layer["norm"] for layer in layers if "norm" in layer} == norms

    narrow = network_of(planner, cifar, 2, width=0.43)
    assert [layer["channels"] for layer in narrow] == [28, 55, 110, 110, 220, 220, 220, 220, 3]
    stem = network_of(planner, cifar, 6, size=64)[0]
    assert (stem["kernel"], stem["stride"], stem.get("pooling")) == (3, 1, None)


def test_training_takes_the_steps_of_pytorch(service, tmp_path):
    """With one batch to an epoch, the order of the images does not matter."""
    images, labels = pictures(12)
    write_folders(tmp_path / "train", images, labels)
    write_folders(tmp_path / "test", TEST_IMAGES[:3], TEST_LABELS[:3])
    settings = {"epochs": 4, "augment": False, "pool": 0, "probe": 0, "weight_decay": 0.1}
    spec = image_spec(tmp_path, learning_rate=0, **settings)
    start = weights(checkpoint(service, service.sweep(spec)))
    spec["model"]["train"]["learning_rate"] = 0.002
    end = weights(checkpoint(service, service.sweep(spec)))

    channels = [each if each == "M" else round(each * 0.06) for each in models.vgg.cfgs["A"]]
    model = torch.nn.Sequential()
    model.features = models.vgg.make_layers(channels, batch_norm=True)
    model.flatten, model.classifier = torch.nn.Flatten(), torch.nn.Linear(31, 3)
    model.load_state_dict(start)
    norms = [each for each in model.modules() if isinstance(each, torch.nn.BatchNorm2d)]
    sgd = torch.optim.SGD(model.parameters(), momentum=0.9, weight_decay=0.1)
    for step in range(4):
        done = (step + 0.5) / 4
        share = done / 0.15 if done < 0.15 else (1 + math.cos(math.pi * (done - 0.15) / 0.85)) / 2
        sgd.param_groups[0]["lr"] = 0.002 * share
        for norm in norms:
            norm.momentum = 0.1 / (1 - 0.9 ** (step + 1))
        sgd.zero_grad()
        torch.nn.functional.cross_entropy(
            model(normalized(images)), torch.tensor(labels)
        ).backward()
        sgd.step()
    for name, tensor in end.items():
        expected = model.state_dict()[name]
        assert (tensor - expected).norm() <= 0.02 * (expected - start[name]).norm() + 1e-6, name


def test_pruning_keeps_the_largest_filters_and_its_checkpoint_loads_again(service, cifar):
    resnet = {"architecture": "resnet18", "width": 0.2}
    images = {"files": cifar, "size": 8}
    whole = checkpoint(service, service.sweep(image_spec(images, model=resnet, epochs=1)))
    results = service.sweep(image_spec(cifar, model={"source": whole}, epochs=0, prune=0.3))
    pruned = checkpoint(service, results)
    before, after = weights(whole), weights(pruned)
    assert parameters(after) / parameters(before) == pytest.approx(0.3, rel=0.02)
    assert results.value("weights", scope="after pruning") == parameters(after)

    def kept(*names):
        magnitudes = sum(before[f"{name}.weight"].double().abs().sum((1, 2, 3)) for name in names)
        return magnitudes.topk(len(after[f"{names[0]}.weight"])).indices.sort().values

    trunk = kept("conv1", "layer1.0.conv2", "layer1.1.conv2")
    inner = kept("layer2.0.conv1")
    second = kept("layer2.0.downsample.0", "layer2.0.conv2", "layer2.1.conv2")
    last = kept("layer4.0.downsample.0", "layer4.0.conv2", "layer4.1.conv2")
    for name, rows, columns in [
        ("conv1.weight", trunk, ...),
        ("layer2.0.conv1.weight", inner, trunk),
        ("layer2.0.bn1.running_var", inner, ...),
        ("layer2.0.conv2.weight", second, inner),
        ("layer2.0.downsample.0.weight", second, trunk),
        ("layer2.1.bn2.bias", second, ...),
        ("fc.weight", ..., last),
    ]:
        assert after[name].equal(before[name][rows][:, columns]), name

    again = service.sweep(image_spec(cifar, model={"source": pruned}, epochs=0))
    assert again.value("loss") == results.value("loss")
    assert_measured_as_in_pytorch(results, pruned)
    assert json.loads((pruned / "config.json").read_text())["label_names"] == CLASSES


def test_a_killed_training_ends_as_a_whole_one_does_on_other_threads(erode, service, cifar):
    erode.environment["ERODE_LEASE_SECONDS"] = "1"
    spec = image_spec({"files": cifar, "sample": 0.2}, prune={"keep": 0.4, "epochs": 30})

    def log():
        return "".join(file.read_text() for file in erode.home.glob("**/*worker*.log"))

    output = erode.scratch()
    with erode.running("run", erode.write(spec), "--threads", 3, "--output", output) as process:
        wait_for(lambda: "saved epoch 3\n" in log())
        os.kill(*erode.processes("erode-worker"), signal.SIGKILL)
        _, progress = process.communicate(timeout=120)
    assert process.returncode == 0, progress
    assert "resumes after epoch" in log()

    whole = service.sweep(spec)
    assert Results(output).values() == whole.values()
    assert whole.value("accuracy", scope="epoch 32") == whole.value("accuracy") > 0.8


def test_a_training_ends_with_the_same_bits_from_any_saved_epoch(planner, cifar):
    coordinator = planner.coordinator
    spec = planner.spec(cifar, images={"size": 8}, epochs=2, prune={"keep": 0.5})
    spec["grid"] = {"method": [{"erosions": [{"training_noise": {}}]}], "sigma": {"values": [0.01]}}
    training = coordinator.plan(spec)[1]
    earlier = len(coordinator.requests("SaveState"))
    [whole] = coordinator.do(training)
    states = [request["digest"] for request in coordinator.requests("SaveState")[earlier:]]
    assert [planner.blob("TrainingState", each)["epochs"] for each in states] == [1, 2, 3]
    for state in states:
        assert results_of(*coordinator.do(training | {"saved_state": state})) == results_of(whole)


VGG = {"architecture": "vgg11"}


@pytest.mark.parametrize(
    ("model", "train", "complaint"),
    [
        (VGG, {"data": "a.csv"}, "train.data: is for texts; an image model reads `images`"),
        (VGG, {"dropout": 0.5}, "train.dropout: is for text_cnn"),
        (VGG, {"epochs": 0}, "train.epochs: can be 0 only for a pretrained model"),
        (VGG, {"pool": 0.9, "probe": 0.1}, "`pool` and `probe` together leave no other images"),
        (VGG | {"widths": [2]}, {}, "widths: is for text_cnn; an image model has one `width`"),
        (VGG | {"width": 0.01}, {"prune": 0.001}, "train.prune: the model has too few filters"),
        ({"architecture": "vgg19", "width": 4}, {}, "the limit is 200,000,000 weights"),
        ({"architecture": "resnet18", "batch_norm": False}, {}, "only a VGG can do without"),
        ({"architecture": "text_cnn"}, {}, "train.images: is for image models"),
        ({"source": "org/name", "width": 2}, {}, "width: is for an architecture, not a source"),
    ],
)
def test_a_key_that_does_not_suit_the_model_is_named(service, cifar, model, train, complaint):
    assert complaint in service.refusal(image_spec(cifar, model=model, **train))


@pytest.mark.parametrize(
    ("setting", "complaint"),
    [
        ("dtype=bf16", "dtype: vgg11 runs only in fp32"),
        ("model.train.images={{files: {0}, size: 16}}", "size: images of 16 by 16 are too small"),
        ("model.train.images={{files: {0}, labels: coarse}}", "has no coarse labels"),
        ("evaluate.0.classification.data={0}", "data: is for text models"),
        ("evaluate.0.classification.images={{files: {0}, size: 8}}", "the model takes 32"),
    ],
)
def test_a_setting_that_does_not_suit_the_images_is_named(service, cifar, setting, complaint):
    assert complaint in service.refusal(image_spec(cifar), "--set", setting.format(cifar))
