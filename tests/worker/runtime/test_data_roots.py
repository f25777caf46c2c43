"""What a shared worker reads for a user, and what it does not."""

import json
import pickle
import shutil
import subprocess

import pytest
import tiny_models
from harness import STORY
from loopback import serve
from text_cnn import cnn_spec, reviews, write_csv
from worker.data.hub.mock_hub import MODEL, MockHub

OUTSIDE = "with its links followed, is outside"


@pytest.fixture(scope="module")
def hub(gpt2):
    hub = MockHub()
    hub.mirror = True
    hub.publish({file.name: file.read_bytes() for file in gpt2.iterdir()})
    with serve(hub.handler(is_storage=False)) as hub.url:
        yield hub


@pytest.fixture(scope="module")
def top(tmp_path_factory):
    return tmp_path_factory.mktemp("top")


@pytest.fixture(scope="module")
def settings(hub, top):
    return {"HF_ENDPOINT": hub.url, "HF_HUB_CACHE": str(top / "hub")}


@pytest.fixture(scope="module")
def ada(cluster, top, settings):
    """A user with the root top/ada, whom a shared worker serves."""
    (top / "ada").mkdir()
    cluster.worker(variables=settings)
    yield cluster.user(roots=[top / "ada"])
    cluster.stop_workers()


@pytest.fixture
def folder(top, ada, tmp_path):
    """An empty folder under her root."""
    (top / "ada" / tmp_path.name).mkdir()
    return top / "ada" / tmp_path.name


@pytest.fixture
def model(folder, gpt2):
    return shutil.copytree(gpt2, folder / "model")


def spec_of(model, **evaluation):
    return {"model": model, "evaluate": [evaluation or {"perplexity": {"text": STORY}}]}


def refusal(user, spec, *arguments):
    return user.refusal(spec, *arguments).split("sweep.yaml", 1)[1]


@pytest.mark.parametrize(
    "name", ["", "config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"]
)
def test_a_link_out_is_refused_alike_whether_it_leads_anywhere(ada, model, tmp_path, name):
    (model / "tokenizer_config.json").write_text("{}")
    secret = shutil.move(model / name, tmp_path / "secret")
    (model / name).symlink_to(secret)
    spec = spec_of(model, generation={"prompts": ["The"]})

    there = refusal(ada, spec)
    secret.rename(tmp_path / "gone")
    assert refusal(ada, spec) == there
    assert f"{OUTSIDE} your data roots" in there


def test_a_shard_cannot_be_named_or_linked_outside(ada, folder, tmp_path):
    model = tiny_models.save(folder / "model", "gpt2", shard="200KB")
    index = model / "model.safetensors.index.json"
    shard = next(iter(json.loads(index.read_text())["weight_map"].values()))
    shutil.move(model / shard, folder / shard)
    (model / shard).symlink_to(f"../{shard}")
    assert ada.sweep(spec_of(model)).value("tokens") > 0

    shutil.move(folder / shard, tmp_path / shard)
    (folder / shard).symlink_to(tmp_path / shard)
    assert OUTSIDE in refusal(ada, spec_of(model))
    index.write_text(index.read_text().replace(shard, f"../{shard}"))
    assert "is not a file's name" in refusal(ada, spec_of(model))


def test_the_hub_cache_is_read_for_hub_ids_alone(ada, top, folder, gpt2, settings):
    fetch = [ada.program.with_name("erode-worker"), "fetch", MODEL]
    pinned, snapshot = subprocess.check_output(fetch, env=settings, text=True).split()
    assert ada.sweep(spec_of(pinned)).value("tokens") > 0

    (folder / "link").symlink_to(snapshot)
    assert OUTSIDE in refusal(ada, spec_of(folder / "link"))
    assert "is not a hub id" in refusal(ada, spec_of(f"{MODEL}@../../../../ada"))
    [weights] = (top / "hub").glob("*/snapshots/*/model.safetensors")
    weights.unlink()
    weights.symlink_to(gpt2 / "model.safetensors")
    assert f"{OUTSIDE} the hub cache" in refusal(ada, spec_of(MODEL))


class Trap:
    def __init__(self, mark):
        self.mark = mark

    def __reduce__(self):
        return self.mark.touch, ()


def test_no_model_makes_the_worker_run_a_program(ada, model):
    mark = model / "ran"
    (model / "modeling.py").write_text(f"open({str(mark)!r}, 'w')")
    for name in ["pytorch_model.bin", "tokenizer.model"]:
        (model / name).write_bytes(pickle.dumps(Trap(mark)))
    tiny_models.edit_config(model, auto_map={"AutoModelForCausalLM": "modeling.Model"})
    assert "auto_map" in refusal(ada, spec_of(model))
    tiny_models.edit_config(model, auto_map=None)
    assert ada.sweep(spec_of(model)).value("tokens") > 0

    (model / "chat_template.jinja").write_text(
        f"{{{{ cycler.__init__.__globals__.os.system('touch {mark}') }}}}"
    )
    assert "is not supported" in refusal(ada, spec_of(model, generation={"prompts": ["The"]}))
    shutil.copy(model / "pytorch_model.bin", model / "model.safetensors")
    assert "is not a safetensors file" in refusal(ada, spec_of(model))
    (model / "model.safetensors").unlink()
    assert "save the model as safetensors" in refusal(ada, spec_of(model))
    assert not mark.exists()


def test_inputs_in_place_give_the_results_of_uploads_and_are_read_anew(ada, folder, model):
    story = shutil.copy(STORY, folder)
    for name in ["b/2.txt", "b.txt", "a.txt", ".hidden", "Thumbs.db", "__MACOSX/x", "é.txt"]:
        (folder / "texts" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "texts" / name).write_text(f"The lamp of {name}")
    (folder / "texts/link.txt").symlink_to("../lighthouse.txt")
    items = write_csv(folder / "items.CSV", [("Sea and", "sky")], header=("prompt", "answer"))
    spec = spec_of(model, perplexity={"text": story})
    spec["evaluate"] += [
        {"perplexity": {"documents": folder / "texts"}},
        {"battery": {"items": items}},
    ]
    trained = cnn_spec(write_csv(folder / "reviews.csv", reviews(40)), epochs=1)

    for each in (spec, trained):
        uploaded = ada.sweep(each)
        in_place = ada.sweep(each, "--in-place")
        assert in_place.sweep["runs"]["reused"] == 1
        assert in_place.values() == uploaded.values()
    (folder / "texts/new.txt").write_text("A new night")
    documents = ada.sweep(spec, "--in-place").table("perplexity_2-items")
    expected = ["a.txt", "b/2.txt", "b.txt", "link.txt", "new.txt", "é.txt"]
    assert [row["item"] for row in documents] == expected


def test_inputs_in_place_keep_to_the_roots_and_the_limits(ada, folder, model, tmp_path):
    def refusal_of(path):
        return refusal(ada, spec_of(model, perplexity={"documents": path}), "--in-place")

    (folder / "texts").mkdir()
    (folder / "texts/a.txt").symlink_to(tmp_path / "secret")
    for path in (folder / "texts", folder / "texts/a.txt"):
        (tmp_path / "secret").write_text("words of another")
        there = refusal_of(path)
        (tmp_path / "secret").unlink()
        assert OUTSIDE in there
        assert refusal_of(path) == there
    assert "does not exist" in refusal_of(folder / "gone.txt")
    with (folder / "large.txt").open("wb") as large:
        large.truncate((256 << 20) + 1)
    assert "is larger than 256 MiB" in refusal_of(folder / "large.txt")
