"""A user's own worker can record any plan, and a shared worker then runs it."""

import copy
import math
import os
import random
import shutil

import pytest
from google.protobuf.descriptor import FieldDescriptor as Field
from harness import STORY
from image_models import pictures, write_folders
from messages import decode, describe, encode
from scripted_coordinator import PLAN, RUN, TRAIN, noise_spec, results
from text_cnn import reviews, write_csv

FORGERIES = int(os.environ.get("ERODE_FORGERIES", "120"))
NUMBERS = [0, 1, 2, -1, 17, 399, 400, 401, 257, 70_000, 2**31 - 1, -(2**31)]
DETAILS = {"classification": "PreparedClassification", "perplexity": "Examination"}


def with_study(coordinator, task, change, owner="ada"):
    """A copy of a run task, whose study is `change(study)` and belongs to `owner`."""
    plan = decode("RunPlan", task["payload"])
    study = change(decode("Study", coordinator.blobs["ada", plan["study"]]))
    plan["study"] = coordinator.store(encode("Study", study), owner)
    return task | {"payload": encode("RunPlan", plan)}


def test_a_resident_model_serves_only_those_who_may_read_it(coordinator, runs, gpt2, tmp_path):
    [expected] = coordinator.do(runs[1])
    own = shutil.copytree(gpt2, tmp_path / "own")
    with (own / "config.json").open("a") as config:
        config.write(" ")
    same = with_study(coordinator, runs[1], lambda study: study, "eve")
    # Her own folder, with the fingerprint of the resident model.
    posing = with_study(coordinator, runs[1], lambda study: study | {"source": str(own)}, "eve")

    for task, settings, refusal in [
        (same, {"owner": "eve", "data_roots": [str(own)]}, "is outside your data roots"),
        (posing, {"owner": "eve", "data_roots": [str(own)]}, "have changed"),
        (runs[1], {"data_roots": []}, "is outside your data roots: none"),
        (runs[1], {"owner": "bob"}, "there is no such blob"),
    ]:
        assert results(*coordinator.do(runs[1])) == results(expected)
        assert refusal in coordinator.do(task, **settings)[0]
    assert results(*coordinator.do(same, owner="eve", data_roots=[str(gpt2)])) == results(expected)


def test_a_link_that_is_turned_after_planning_is_not_followed(coordinator, worker, gpt2, tmp_path):
    model = shutil.copytree(gpt2, tmp_path / "root/model")
    roots = [str(tmp_path / "root"), str(STORY.parent)]
    runs = coordinator.plan(noise_spec(model, STORY), data_roots=roots)
    assert results(*coordinator.do(runs[0], data_roots=roots))
    (model / "model.safetensors").unlink()
    (model / "model.safetensors").symlink_to(gpt2 / "model.safetensors")

    while_resident, afresh = coordinator.do(*runs[1:], data_roots=roots)
    assert "changed while it was in use" in while_resident
    assert "is outside your data roots" in afresh


@pytest.mark.parametrize("source", ["{root}/..\0/gpt2", "../gpt2", "org/name@../../.."])
def test_a_forged_source_leads_nowhere(coordinator, runs, tmp_path, source):
    source = source.format(root=tmp_path)
    task = with_study(coordinator, runs[0], lambda study: study | {"source": source})
    [message] = coordinator.do(task, data_roots=[str(tmp_path)])
    assert "is outside your data roots" in message or "is not a hub id" in message


def text_model(folder):
    data = {"files": [{"path": str(write_csv(folder / "reviews.csv", reviews(40)))}]}
    model = {"architecture": 1, "embedding_size": 5, "filters": 3, "widths": [2, 3]}
    return model | {"train": {"data": data, "epochs": 2, "holdout": 0.3}}


def image_model(folder):
    files = [{"path": str(write_folders(folder / "images", *pictures(8, classes=2, size=4)))}]
    training = {"images": {"files": files, "size": 4}, "epochs": 1, "probe": 0}
    return {"architecture": 6, "width": 0.05, "train": training | {"prune": {"keep": 0.5}}}


class Trained:
    """The tasks of a small sweep that trains its model, each of which has been done."""

    def __init__(self, coordinator, model, evaluation=None, **keys):
        self.spec = noise_spec("", "", seeds=1) | {"model": [model]} | keys
        self.spec["evaluate"] = [evaluation or {"classification": {"per_item": True}}]
        self.training, self.listing = coordinator.plan(self.spec)
        [outcome] = coordinator.do(self.training)
        self.state = coordinator.requests("SaveState")[-1]["digest"]
        self.blob = results(outcome)[0]["blob"]
        done = {"axes": self.training["axes"], "results": [{"blob": self.blob}]}
        coordinator.answers["StreamPrerequisites"] = {"runs": [done]}
        [plan] = coordinator.do(self.listing, spec=self.spec)
        self.runs = plan["tasks"]


def test_a_trained_model_serves_only_its_owner(coordinator, worker, tmp_path):
    trained = Trained(coordinator, text_model(tmp_path))
    assert results(*coordinator.do(trained.runs[0]))
    task = with_study(coordinator, trained.runs[0], lambda study: study, "eve")
    assert coordinator.do(task, owner="eve") == ["there is no such blob"]


def test_a_listing_with_more_evaluations_than_its_spec_is_refused(coordinator, worker, tmp_path):
    trained = Trained(coordinator, text_model(tmp_path))
    listing = decode("RunListing", trained.listing["payload"])
    study = decode("Study", coordinator.blobs["ada", listing["models"][0]["study"]])
    study["evaluations"] *= 2
    listing["models"][0]["study"] = coordinator.store(encode("Study", study))
    task = trained.listing | {"payload": encode("RunListing", listing)}
    assert coordinator.do(task, spec=trained.spec) == ["the task's study is malformed"]


def spoil(rng, kind, message):
    """A copy of the message with one field, at any depth, changed or added."""
    message = copy.deepcopy(message)
    fields = describe(kind).fields_by_name
    names = list(message) if message and rng.random() < 0.9 else list(fields)
    # Text cannot do much harm.
    names += 3 * [name for name in names if fields[name].type != Field.TYPE_STRING]
    if not names:
        return message
    name = rng.choice(names)
    field = fields[name]

    def spoilt(value):
        if name == "details":
            details = DETAILS.get(message.get("kind"), "Examination")
            return encode(details, spoil(rng, details, decode(details, value or b"")))
        match field.type:
            case Field.TYPE_MESSAGE:
                return spoil(rng, field.message_type, value or {})
            case Field.TYPE_DOUBLE | Field.TYPE_FLOAT:
                return rng.choice([0, -1, 2, 1e-300, 1e300, math.inf, math.nan])
            case Field.TYPE_STRING:
                return rng.choice(["", "?", "each", "battery", "generation", "classification"])
            case Field.TYPE_BYTES:
                return (value or b"abcd")[:-4]
            case Field.TYPE_BOOL:
                return not value
        number = rng.choice([*NUMBERS, (value or 0) + 1, (value or 0) - 1])
        return number % 2**32 if field.type == Field.TYPE_UINT32 else number

    chance = rng.random()
    if chance < 0.07:
        message.pop(name, None)
    elif not field.is_repeated:
        message[name] = spoilt(message.get(name))
    elif not message.get(name):
        message[name] = [spoilt(None)]
    elif chance < 0.14:
        message[name].pop()
    elif chance < 0.21:
        message[name].append(message[name][0])
    else:
        at = rng.randrange(len(message[name]))
        message[name][at] = spoilt(message[name][at])
    return message


def spoil_blob(coordinator, rng, kind, digest):
    message = spoil(rng, kind, decode(kind, coordinator.blobs["ada", digest]))
    return coordinator.store(encode(kind, message))


def assert_survives(coordinator, sound, forge):
    """Every forged task ends, some each way, and the worker then computes as it did before."""
    [before] = coordinator.do(sound)
    rng = random.Random(1)
    ends = [forge(rng) for _ in range(FORGERIES)]
    refused = sum(isinstance(end, str) and "malformed" in end for end in ends)
    assert refused > FORGERIES / 10
    assert sum(isinstance(end, dict) for end in ends) > FORGERIES / 20
    # As text, in which NaN equals itself.
    after = results(*coordinator.do(sound))
    assert repr(sorted(after.items())) == repr(sorted(results(before).items()))


@pytest.fixture
def guarded(coordinator):
    """ERODE_FORGERY_TOOL can put the worker under valgrind, to see stray reads too."""
    tool = os.environ.get("ERODE_FORGERY_TOOL", "").split()
    worker = coordinator.worker(before=tool, HF_HUB_OFFLINE="1")
    yield worker
    assert worker.stop() == 0, worker.logged()


def test_no_forged_study_of_a_language_model_harms_the_worker(coordinator, guarded, gpt2, tmp_path):
    (tmp_path / "text.txt").write_text(STORY.read_text()[:60])
    (tmp_path / "items.jsonl").write_text(
        '{"prompt": "sea", "choices": ["a", "lamp"], "answer_index": 1}\n'
        '{"prompt": "sky", "answer": "blue"}\n'
    )
    items = {"items": {"path": str(tmp_path / "items.jsonl")}, "template": "{prompt}"}
    writing = {"max_new_tokens": 3, "stop": ["zz"], "sampling": {"top_p": 0.9}}
    spec = noise_spec(gpt2, tmp_path / "text.txt")
    spec["evaluate"] += [
        {"battery": items},
        {"battery": items | writing | {"scoring": 2}},
        {"generation": {"prompts": {"texts": ["The"]}} | writing},
    ]
    sound = coordinator.plan(spec)[1]

    def spoil_study(rng, study):
        if rng.random() < 0.1:
            return spoil(rng, "Study", study)
        at = rng.randrange(len(study["evaluations"]))
        study["evaluations"][at] = spoil(rng, "PreparedEvaluation", study["evaluations"][at])
        return study

    def forge(rng):
        if rng.random() < 0.8:
            task = with_study(coordinator, sound, lambda study: spoil_study(rng, study))
        else:
            plan = spoil(rng, "RunPlan", decode("RunPlan", sound["payload"]))
            task = sound | {"payload": encode("RunPlan", plan)}
        return coordinator.do(task)[0]

    assert_survives(coordinator, sound, forge)


@pytest.mark.parametrize("make", [text_model, image_model])
def test_no_forged_training_or_trained_model_harms_the_worker(coordinator, guarded, tmp_path, make):
    trained = Trained(coordinator, make(tmp_path))

    def forge(rng):
        kind = rng.choice([PLAN, TRAIN, TRAIN, RUN, RUN])
        if kind == RUN:
            model = {"trained": spoil_blob(coordinator, rng, "StoredModel", trained.blob)}
            change = rng.choice([lambda it: it | model, lambda it: spoil(rng, "Study", it)])
            return coordinator.do(with_study(coordinator, trained.runs[1], change))[0]
        if kind == PLAN:
            listing = decode("RunListing", trained.listing["payload"])
            entry = listing["models"][0]
            study = {
                "models": [entry | {"study": spoil_blob(coordinator, rng, "Study", entry["study"])}]
            }
            payload = encode("RunListing", rng.choice([study, spoil(rng, "RunListing", listing)]))
            return coordinator.do(trained.listing | {"payload": payload}, spec=trained.spec)[0]
        plan = decode("TrainPlan", trained.training["payload"])
        data = plan | {"dataset": spoil_blob(coordinator, rng, "Dataset", plan["dataset"])}
        task = rng.choice(
            [
                {"payload": encode("TrainPlan", data)},
                {"payload": encode("TrainPlan", spoil(rng, "TrainPlan", plan))},
                {"saved_state": spoil_blob(coordinator, rng, "TrainingState", trained.state)},
            ]
        )
        return coordinator.do(trained.training | task)[0]

    assert_survives(coordinator, trained.runs[1], forge)


@pytest.mark.parametrize("make", [None, text_model, image_model])
def test_no_forged_geometry_harms_the_worker(coordinator, guarded, gpt2, tmp_path, make):
    options = {"samples": 4, "layers": {"selectors": ["1-2"]}}
    if make:
        sound = Trained(coordinator, make(tmp_path), {"geometry": options}).runs[1]
    else:
        options["data"] = {"files": [{"path": str(write_csv(tmp_path / "texts.csv", reviews(4)))}]}
        sound = coordinator.plan(noise_spec(gpt2, "") | {"evaluate": [{"geometry": options}]})[1]

    def spoil_details(rng, study):
        [prepared] = study["evaluations"]
        details = spoil(rng, "PreparedGeometry", decode("PreparedGeometry", prepared["details"]))
        prepared["details"] = encode("PreparedGeometry", details)
        return study

    def forge(rng):
        return coordinator.do(with_study(coordinator, sound, lambda it: spoil_details(rng, it)))[0]

    assert_survives(coordinator, sound, forge)


def test_no_forged_retraining_harms_the_worker(coordinator, guarded, tmp_path):
    files = [{"path": str(write_folders(tmp_path / "images", *pictures(12, classes=2, size=4)))}]
    training = {"images": {"files": files, "size": 4}, "epochs": 2}
    grid = {"method": [{"erosions": [{"synaptic_decay": {}}], "steps": 2}], "retraining": [4]}
    grid |= {"retrain_size": [2], "retrain": {"epochs": 1, "sham": False}}
    model = {"architecture": 6, "width": 0.05, "train": training}
    trained = Trained(coordinator, model, grid=grid)
    _, _, sound, _, run, retraining, _ = trained.runs

    def forge(rng):
        plan = decode("TrainPlan", retraining["payload"])["retraining"]
        match rng.randrange(4):
            case 0:
                plan["images"] = spoil_blob(coordinator, rng, "ImageSets", plan["images"])
            case 1:
                plan["intact"] = spoil_blob(coordinator, rng, "StoredModel", plan["intact"])
            case 2:
                plan = spoil(rng, "RetrainPlan", plan)
            case 3:
                payload = encode(
                    "RunPlan", spoil(rng, "RunPlan", decode("RunPlan", run["payload"]))
                )
                return coordinator.do(run | {"payload": payload})[0]
        payload = encode("TrainPlan", {"retraining": plan})
        return coordinator.do(retraining | {"payload": payload})[0]

    assert_survives(coordinator, sound, forge)
