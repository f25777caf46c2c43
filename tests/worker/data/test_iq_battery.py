"""Checks that the built-in IQ battery is well formed and gives no answers away.

The items are model-written. They come in sets of four that share their choices, and each choice
is the answer once. So any rule that ignores the prompt, such as the word frequency that a badly
damaged model falls back on, scores exactly chance. Add or replace items a whole set at a time.
"""

import json
import re
from collections import Counter, defaultdict
from pathlib import Path

import pytest

BATTERY = Path(__file__).resolve().parents[3] / "worker/data/builtin/iq.jsonl"
SECTIONS = ["analogies", "double_meanings", "number_series"]
SECTION_SIZE = 32
CHOICES = 4
NEAR_CHANCE = pytest.approx(1 / CHOICES, abs=0.07)


@pytest.fixture(scope="module")
def items():
    rows = map(json.loads, BATTERY.read_text(encoding="utf-8").splitlines())
    return [row for row in rows if "prompt" in row]


@pytest.fixture(params=SECTIONS)
def section(request, items):
    return [item for item in items if item["section"] == request.param]


@pytest.fixture
def series(items):
    return [item for item in items if item["section"] == "number_series"]


def answer(item):
    return item["choices"][item["answer_index"]]


def words(item):
    return re.findall(r"\w+", item["prompt"].lower())


def accuracy(items, score):
    """Expected accuracy of picking the highest score(item, choice), breaking ties at random."""
    total = 0.0
    for item in items:
        scores = [score(item, choice) for choice in item["choices"]]
        if scores[item["answer_index"]] == max(scores):
            total += 1 / scores.count(max(scores))
    return total / len(items)


def test_section_sizes(items):
    assert Counter(item["section"] for item in items) == dict.fromkeys(SECTIONS, SECTION_SIZE)


def test_items_are_well_formed(items):
    for item in items:
        assert set(item) == {"id", "section", "prompt", "choices", "answer_index"}
        assert len(item["choices"]) == CHOICES
        assert item["answer_index"] in range(CHOICES)
        for text in [item["id"], item["prompt"], *item["choices"]]:
            assert text and text == text.strip(), item["id"]


@pytest.mark.parametrize("key", ["id", "prompt"])
def test_no_duplicates(items, key):
    assert len({item[key] for item in items}) == len(items)


def test_choices_are_distinct(items):
    for item in items:
        assert len({choice.lower() for choice in item["choices"]}) == CHOICES, item["id"]


def test_answer_positions_are_balanced(section):
    positions = Counter(item["answer_index"] for item in section)
    assert positions == dict.fromkeys(range(CHOICES), SECTION_SIZE // CHOICES)


@pytest.mark.parametrize("lag", [1, 2, 3, 4])
def test_answer_positions_do_not_follow_from_earlier_ones(section, lag):
    positions = [item["answer_index"] for item in section]
    steps = [(positions[i] - positions[i - lag]) % CHOICES for i in range(lag, len(positions))]
    assert max(Counter(steps).values()) / len(steps) < 0.4


def test_each_choice_of_a_set_is_the_answer_once(section):
    answers = defaultdict(list)
    for item in section:
        answers[tuple(sorted(item["choices"]))].append(answer(item))
    for choices, found in answers.items():
        assert tuple(sorted(found)) == choices


@pytest.mark.parametrize("sign", [1, -1], ids=["longest", "shortest"])
def test_length_scores_chance(section, sign):
    assert accuracy(section, lambda _, choice: sign * len(choice)) == NEAR_CHANCE


@pytest.mark.parametrize("sign", [1, -1], ids=["present", "absent"])
def test_appearing_in_the_prompt_scores_chance(section, sign):
    score = accuracy(section, lambda item, choice: sign * (choice.lower() in words(item)))
    assert score == NEAR_CHANCE


@pytest.mark.parametrize("rank", range(CHOICES))
def test_numeric_rank_scores_chance(series, rank):
    score = accuracy(series, lambda item, choice: choice == sorted(item["choices"], key=int)[rank])
    assert score == NEAR_CHANCE


def test_nearness_to_the_last_term_scores_chance(series):
    score = accuracy(series, lambda item, choice: -abs(int(choice) - int(words(item)[-1])))
    assert score == NEAR_CHANCE


@pytest.fixture(scope="module")
def written():
    lines = BATTERY.with_name("iq_generation.jsonl").read_text(encoding="utf-8").splitlines()
    return [row for row in map(json.loads, lines) if "prompt" in row]


def test_written_analogies_favour_no_pair_of_places(written):
    places = Counter(
        frozenset(map(item["choices"].index, item["answer"].split(", ")))
        for item in written
        if item["type"] == "analogy"
    )
    assert sorted(places.values()) == [4, 4, 4, 4, 4, 5]


def test_written_brackets_fit_their_words(written):
    for item in written:
        if item["type"] == "double_meaning":
            [letters] = re.findall(r"\((.*)\)", item["prompt"])
            assert re.fullmatch(letters.replace(" ", "").replace("_", "."), item["answer"].upper())


def test_no_written_item_holds_its_answer(written):
    for item in written:
        assert not set(words(item)) & set(item["answer"].split(", ")), item["id"]
