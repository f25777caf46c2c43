"""Pretrained image models, against timm and torchvision."""

import json
import subprocess

import numpy as np
import pytest
import timm
import torch
from checkpoints import weights
from huggingface_hub import snapshot_download
from image_models import (
    image_spec,
    normalized,
    pictures,
    randomize,
    save,
    write_folders,
)
from messages import decode, encode
from PIL import Image
from torch import nn
from torchvision.models import resnet, vgg

RESNET18 = "timm/resnet18.a1_in1k"


@pytest.fixture
def run(programs):
    def logits(folder, images):
        command = [programs / "image_logits", folder, str(images.shape[1])]
        done = subprocess.run(command, input=images.tobytes(), capture_output=True)
        assert done.returncode == 0, done.stderr
        return torch.tensor(np.frombuffer(done.stdout, np.float32).reshape(len(images), -1))

    return logits


def small_vgg(depth, batch_norm=False):
    """torchvision's, with a sixteenth of the channels."""
    channels = [each if each == "M" else each // 16 for each in vgg.cfgs[depth]]
    with torch.device("meta"):
        model = vgg.VGG(vgg.make_layers(channels, batch_norm), init_weights=False)
    model.classifier[0], model.classifier[3] = nn.Linear(32 * 49, 24), nn.Linear(24, 24)
    model.classifier[6] = nn.Linear(24, 5)
    return randomize(model.to_empty(device="cpu"))


def small_resnet(**options):
    return randomize(timm.models.ResNet(num_classes=5, channels=(64, 8, 12, 16), **options))


def basic_resnet(**options):
    return small_resnet(block=timm.models.resnet.BasicBlock, layers=(1, 1, 1, 1), **options)


def configure(folder, **config):
    (folder / "config.json").write_text(json.dumps(config))
    return folder


def test_resnet18_gives_the_logits_of_timm(service, run, tmp_path):
    coarse, _ = pictures(4, classes=4, size=14)
    images = np.stack([Image.fromarray(each).resize((224, 224)) for each in coarse])
    labels = [1, 207, 500, 999]
    spec = image_spec(write_folders(tmp_path, images, labels), model={"source": RESNET18}, epochs=0)
    results = service.sweep(spec)

    [report] = service.json("show", results.sweep["id"])["plan"]["models"]
    folder = snapshot_download(
        RESNET18,
        revision=report["revision"],
        allow_patterns=["config.json", "model.safetensors"],
        local_files_only=True,
    )
    with torch.no_grad():
        model = timm.create_model(f"local-dir:{folder}", pretrained=True).eval()
        expected = model(normalized(images))
    assert expected.std() > 1
    assert (run(folder, images) - expected).abs().max() < 1e-4

    rows = sorted(results.table("classification-items"), key=lambda row: int(row["label"]))
    assert [row["file"] for row in rows] == [
        f"{label}/{n:04}.png" for n, label in enumerate(labels)
    ]
    assert [int(row["prediction"]) for row in rows] == expected.argmax(1).tolist()
    losses = nn.functional.cross_entropy(expected, torch.tensor(labels), reduction="none")
    assert [float(row["loss"]) for row in rows] == pytest.approx(losses.tolist(), abs=1e-4)

    message = service.refusal({"model": RESNET18, "evaluate": [{"perplexity": {"text": folder}}]})
    assert "is that of an image model, which needs `train" in message


@pytest.mark.parametrize(
    ("depth", "batch_norm", "size"),
    [("A", False, 224), ("B", True, 32), ("D", False, 100), ("E", True, 290)],
)
def test_a_torchvision_vgg_gives_its_logits(run, tmp_path, depth, batch_norm, size):
    model = small_vgg(depth, batch_norm)
    configure(save(tmp_path, model.state_dict()), pretrained_cfg={"input_size": [3, size, size]})
    images, _ = pictures(2, size=size)
    torch.testing.assert_close(run(tmp_path, images), model(normalized(images)), atol=1e-5, rtol=0)


def test_a_timm_vgg_gives_its_logits(run, tmp_path):
    channels = [each if each == "M" else each // 16 for each in vgg.cfgs["A"]]
    model = randomize(timm.models.VGG(channels, num_classes=5, mlp_ratio=0.01))
    colours = {"mean": [0.5, 0.4, 0.3], "std": [0.1, 0.2, 0.3]}
    settings = {"input_size": [3, 96, 96]} | colours
    configure(save(tmp_path, model.state_dict()), architecture="vgg11", pretrained_cfg=settings)
    images, _ = pictures(2, size=96)
    expected = model(normalized(images, **colours))
    torch.testing.assert_close(run(tmp_path, images), expected, atol=1e-5, rtol=0)


def test_a_bottleneck_resnet_needs_no_config_and_enlarges_small_images(run, tmp_path):
    model = randomize(resnet.ResNet(resnet.Bottleneck, [2, 1, 1, 1], 5, width_per_group=4))
    tensors = {f"module.{name}": each.half() for name, each in model.half().state_dict().items()}
    (save(tmp_path, tensors) / "model.safetensors").rename(tmp_path / "best.safetensors")
    images, _ = pictures(2)
    large = [Image.fromarray(each).resize((224, 224), Image.Resampling.BILINEAR) for each in images]
    expected = model.float()(normalized(np.stack(large)))
    torch.testing.assert_close(run(tmp_path, images), expected, atol=0, rtol=1e-3)


BOTTLENECKS = {"block": timm.models.resnet.Bottleneck, "layers": (1, 1, 1, 1)}


@pytest.mark.parametrize(
    ("make", "config", "complaint"),
    [
        (lambda: small_resnet(**BOTTLENECKS, cardinality=2), {}, "no grouped convolutions"),
        (lambda: basic_resnet(block_args={"attn_layer": "se"}), {}, 'tensor "layer1.0.se.fc1'),
        (lambda: basic_resnet(stem_type="deep", stem_width=32), {}, 'no tensor "conv1.weight"'),
        (lambda: basic_resnet(avg_down=True), {}, 'no tensor "layer2.0.downsample.0.weight"'),
        (lambda: basic_resnet(in_chans=1), {}, "with three colours"),
        (lambda: basic_resnet().double(), {}, "is F64"),
        (lambda: nn.Linear(2, 2), {}, "erode runs plain VGGs and ResNets"),
        (basic_resnet, {"architecture": "resnetblur18"}, '"resnetblur18" is not a plain'),
        (basic_resnet, {"architecture": 18}, "config.json: "),
        (basic_resnet, {"model_args": {"act_layer": "silu"}}, '"act_layer" is not supported'),
        (basic_resnet, {"global_pool": "max"}, "global_pool"),
        (basic_resnet, {"model_type": "gpt2"}, "is a transformers model"),
        (basic_resnet, {"pretrained_cfg": {"std": [0, 1, 1]}}, "std: needs"),
        (basic_resnet, {"pretrained_cfg": {"input_size": [3, 8, 9]}}, "give `images.size`"),
        (basic_resnet, {}, 'the class "ant" is not one of the model\'s 5'),
    ],
)
def test_what_cannot_be_run_rightly_is_refused(planner, cifar, tmp_path, make, config, complaint):
    configure(save(tmp_path, make().state_dict()), **config)
    assert complaint in planner.refusal(cifar, model={"source": str(tmp_path)}, epochs=0)


@pytest.mark.parametrize(
    ("known", "folders", "outputs"),
    [
        (list("edcba"), ["a", "d"], [4, 1]),
        (list("edcba"), ["003", "2"], [3, 2]),
        ([], list("vwxyz"), [0, 1, 2, 3, 4]),
    ],
)
def test_a_kept_head_finds_its_classes(planner, tmp_path, known, folders, outputs):
    source = configure(save(tmp_path / "model", basic_resnet().state_dict()), label_names=known)
    data = write_folders(tmp_path / "data", *pictures(20, len(folders), size=8), folders)
    classes, sets = planner.sets(data, model={"source": str(source)}, epochs=0, pool=0, probe=0)
    assert len(classes) == 5
    assert [classes[output] for output in outputs] == folders
    test = sets["test"]
    assert [classes[label] for label in test["labels"]] == [
        f[: -len("/0000.png")] for f in test["files"]
    ]
    assert len(test["labels"]) == 20
    _, sets = planner.sets(data, model={"source": str(source)}, epochs=0, holdout=0.5)
    assert len(sets["test"]["labels"]) == 10


def test_forged_weights_to_start_from_are_refused(planner, cifar, tmp_path):
    source = {"source": str(save(tmp_path, basic_resnet().state_dict()))}
    task = planner.coordinator.plan(planner.spec(cifar, model=source, images={"size": 8}))[0]
    plan = decode("TrainPlan", task["payload"])
    sound = planner.blob("StoredModel", plan["pretrained"])["tensors"]
    for tensors in [sound[1:], [sound[0][:-4]], sound + sound]:
        plan["pretrained"] = planner.coordinator.store(encode("StoredModel", {"tensors": tensors}))
        ends = planner.coordinator.do(task | {"payload": encode("TrainPlan", plan)})
        assert ends == ["the task's pretrained model is malformed"]


def test_fine_tuning_starts_from_the_source_with_a_new_head(service, cifar, tmp_path):
    source = save(tmp_path, basic_resnet().state_dict())
    images = {"files": cifar, "size": 24}
    spec = image_spec(images, model={"source": source}, epochs=2, learning_rate=0.02)
    results = service.sweep(spec)
    assert results.value("accuracy") > 0.9

    before, after = weights(source), weights(service.checkpoint(results.row("accuracy")["run"]))
    assert after["fc.weight"].shape == (3, 16)
    for name in "conv1.weight", "layer4.0.conv2.weight":
        likeness = torch.cosine_similarity(before[name].flatten(), after[name].flatten(), dim=0)
        assert 0.5 < likeness < 1 - 1e-6

    spec["model"]["source"] = source.rename(tmp_path.with_name("moved"))
    assert service.sweep(spec).sweep["trainings"]["reused"] == 1
