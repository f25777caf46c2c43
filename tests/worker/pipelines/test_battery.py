import json
import math
import random
import shutil
from statistics import mean

import pytest
import torch
from harness import STORY
from reference import Reference
from safetensors.torch import load_file, save_file


def make_items(count, seed):
    """Prompts with shared beginnings, and two to five choices of one to three words."""
    rng = random.Random(seed)
    words = sorted(set(STORY.read_text().split()))
    openings = [" ".join(rng.choices(words, k=size)) for size in (1, 8, 30)]
    items = []
    for number in range(count):
        choices = [" ".join(rng.sample(words, rng.randint(1, 3))) for _ in range(rng.randint(2, 5))]
        prompt = " ".join([rng.choice(openings), *rng.choices(words, k=rng.randint(0, 9))])
        answer = rng.randrange(len(choices))
        items.append({"prompt": prompt, "choices": choices, "answer_index": answer})
        items[-1]["section"] = "ab"[number % 2]
    return items


@pytest.fixture
def battery(tmp_path):
    def write(model, items, **options):
        path = tmp_path / "items.jsonl"
        path.write_text("".join(json.dumps(item) + "\n" for item in items))
        return {"model": model, "evaluate": [{"battery": {"items": path} | options}]}

    return write


def column(results, name, **where):
    return [float(row[name]) for row in results.table("battery-items", **where)]


@pytest.mark.parametrize("family", ["gpt2", "llama"])
def test_choices_agree(service, battery, request, family):
    model = request.getfixturevalue(family)
    items = make_items(80, seed=1)
    results = service.sweep(battery(model, items))

    reference = Reference(model)
    likelihoods, correct, normalized = [], [], []
    for item in items:
        scores = [reference.continuation(item["prompt"], each)[0] for each in item["choices"]]
        by_length = [score / len(each) for score, each in zip(scores, item["choices"], strict=True)]
        likelihoods.append(scores[item["answer_index"]])
        correct.append(likelihoods[-1] == max(scores))
        normalized.append(by_length[item["answer_index"]] == max(by_length))
    assert column(results, "answer_log_likelihood") == pytest.approx(likelihoods, rel=1e-5)
    assert column(results, "correct") == correct
    assert results.value("accuracy") == pytest.approx(mean(correct))
    assert results.value("accuracy", scope="b") == pytest.approx(mean(correct[1::2]))
    assert results.value("accuracy_normalized") == pytest.approx(mean(normalized))
    assert results.value("answer_log_likelihood") == pytest.approx(mean(likelihoods), rel=1e-5)


def test_a_continuation_is_right_when_greedy_decoding_gives_it(service, battery):
    answers = [("one, two, three, four,", "five"), ("one, two, three, four,", "seven")]
    answers += [("The United States of", "America"), ("The United States of", "America zebra")]
    items = [{"prompt": prompt, "answer": answer} for prompt, answer in answers]
    results = service.sweep(battery("openai-community/gpt2", items))

    reference = Reference("openai-community/gpt2")
    scores, greedy = zip(*(reference.continuation(*pair) for pair in answers), strict=True)
    assert column(results, "correct") == list(greedy) == [1, 0, 1, 0]
    assert column(results, "answer_log_likelihood") == pytest.approx(scores, abs=1e-3)


def test_scores_do_not_depend_on_where_the_space_is_or_on_the_other_items(service, battery, gpt2):
    item = {"prompt": "the keeper of", "choices": ["the light", "a boat"], "answer_index": 0}
    spelt = [
        item,
        item | {"prompt": "the keeper of "},
        item | {"choices": [" the light", " a boat"]},
    ]
    alone = column(service.sweep(battery(gpt2, [item])), "answer_log_likelihood")
    among = column(service.sweep(battery(gpt2, spelt + make_items(90, 2))), "answer_log_likelihood")
    assert among[:3] == pytest.approx(alone * 3, rel=1e-5)


def test_a_template_wraps_each_prompt(service, battery, llama):
    item = {"prompt": "who {prompt}", "answer": "keeper"}
    results = service.sweep(battery(llama, [item], template="Q: {prompt}\nA:"))
    expected, _ = Reference(llama).continuation("Q: who {prompt}\nA:", "keeper")
    assert results.value("answer_log_likelihood") == pytest.approx(expected, rel=1e-5)


def test_ties_share_the_credit(service, battery, gpt2):
    items = [{"prompt": "a", "choices": ["the", "a", "and", "to"], "answer": "the"}]
    grid = {"method": "synapse_pruning", "fraction": 1, "layers": "all/embedding"}
    results = service.sweep(battery(gpt2, items) | {"grid": grid})
    assert results.value("accuracy", fraction=1) == 0.25


def test_an_item_that_overflows_is_wrong_and_spoils_no_other(service, battery, llama, tmp_path):
    model = shutil.copytree(llama, tmp_path / "model")
    tensors = load_file(model / "model.safetensors")
    tensors["model.embed_tokens.weight"][Reference(llama).encode("~")[-1]] = torch.inf
    save_file(tensors, model / "model.safetensors")
    items = make_items(20, seed=3)
    items[7]["prompt"] += "~"

    sound = column(service.sweep(battery(llama, items)), "answer_log_likelihood")
    results = service.sweep(battery(model, items))
    sound[7] = math.nan
    assert column(results, "answer_log_likelihood") == pytest.approx(sound, 1e-5, nan_ok=True)
    assert column(results, "correct")[7] == 0
    assert math.isnan(results.value("answer_log_likelihood"))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"prompt": " "}, "has no prompt"),
        ({"answer_index": 2}, 'answer_index "2" is not from 0 to 1'),
        ({"answer_index": None, "answer": "B"}, 'answer "B" is not one of the choices'),
        ({"answer": "y"}, 'answer "y" is not choice 0'),
        ({"answer_index": None, "answer": 1.5}, 'answer "1.5" is not text'),
        ({"choices": ["x"]}, "has only one choice"),
        ({"choices": ["x", ""]}, "has an empty choice"),
        ({"id": "first"}, 'id "first" appears twice'),
        ({"prompt": "~ " * 300}, "has 6"),
    ],
)
def test_a_bad_item_is_refused_with_its_line(service, battery, gpt2, change, cause):
    item = {"prompt": "p", "choices": ["x", "y"], "answer_index": 0}
    message = service.refusal(battery(gpt2, [item | {"id": "first"}, item | change]))
    assert f"evaluate.battery.items: items.jsonl:2: {cause}" in message
