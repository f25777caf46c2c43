"""Batteries that are scored by generation, and the weights and IQs of both scorings."""

import json

import pytest
import scripted_model
from reference import Reference

SCRIPT = {":": [b" 12\nQ2: 9", b"\nQ4: 20", b"\nQuestion", b" 5"], "?": [b"dog and puppy"]}
PAIR = {"type": "analogy", "prompt": "cat is to kitten as", "answer": "dog, puppy"}
PAIR["choices"] = ["bone", "dog", "collar", "puppy"]
TABLE = [{"raw_score": 10, "iq": 130}, {"raw_score": 0, "iq": 60}, {"raw_score": 4, "iq": 100}]


@pytest.fixture(scope="module")
def scripted(tmp_path_factory):
    return scripted_model.save(tmp_path_factory.mktemp("scripted"), SCRIPT)


@pytest.fixture
def battery(tmp_path):
    def write(model, rows, **options):
        path = tmp_path / "items.jsonl"
        path.write_text("".join(json.dumps(row) + "\n" for row in rows))
        options = {"items": path, "scoring": "generation"} | options
        return {"model": model, "evaluate": [{"battery": options}]}

    return write


def series(step, **more):
    prompt = f"{step}, {2 * step}, {3 * step}, (....)"
    return {
        "type": "number_series",
        "section": "numbers",
        "prompt": prompt,
        "answer": 4 * step,
    } | more


def test_five_items_share_a_prompt_and_are_marked_apart(service, battery, scripted):
    rows = [series(3, weight=1.5), PAIR | {"section": "words"}, *map(series, [2, 7, 5, 6, 3])]
    rows += [{"section": "numbers", "weight": 2}, *TABLE]
    results = service.sweep(battery(scripted, rows, items_per_prompt=5))

    five, pair, last = results.transcripts()
    assert [five["item"], pair["item"], last["item"]] == ["1+3+4+5+6", "2", "7"]
    assert "\nQ2: 2, 4, 6, (....)\n" in five["prompt"]
    assert "cat is to kitten as (bone, dog, collar, puppy)" in pair["prompt"]
    assert (five["response"], five["correct"]) == (" 12\nQ2: 9\nQ4: 20", 2)
    assert "unanswered" in five["symptoms"]
    given = {row["item"]: row["given"] for row in results.table("battery-items")}
    assert given == dict.fromkeys("1234567", "") | {"1": "12", "3": "9", "5": "20"}
    assert results.value("accuracy") == pytest.approx(2 / 7)
    assert results.value("unanswered", scope="numbers") == 3 / 6
    assert results.value("raw_score") == 2 * (1.5 + 1)
    assert results.value("iq") == 105


def test_a_template_replaces_our_wording_and_the_iq_levels_off(service, battery, scripted):
    results = service.sweep(
        battery(
            scripted,
            [PAIR | {"weight": 50, "prompt": " cat is to kitten as "}, *TABLE],
            template="{prompt}?",
        )
    )
    assert results.transcripts()[0]["prompt"] == "cat is to kitten as (bone, dog, collar, puppy)?"
    assert results.value("iq") == 130


def test_likelihood_scores_an_analogy_among_its_pairs_and_gives_an_iq(service, tmp_path):
    path = tmp_path / "items.csv"
    path.write_text(
        "prompt;a;b;c;d;answer;type;points;raw_score;iq\n"
        "king is to queen as;gold;man;of;woman;man, woman;Analogy;3;;\n"
        "one, two, three, four,;;;;;nine;;5;;\n;;;;;;;;0;70\n;;;;;;;;8;150\n"
    )
    options = {"items": path, "columns": {"choices": list("abcd"), "weight": "points"}}
    results = service.sweep({"model": "openai-community/gpt2", "evaluate": [{"battery": options}]})
    expected, _ = Reference("openai-community/gpt2").continuation(
        "king is to queen as", "man is to woman"
    )
    pair, _ = results.table("battery-items")
    assert float(pair["answer_log_likelihood"]) == pytest.approx(expected, abs=1e-3)
    assert results.value("iq") == 100


def test_the_built_in_battery_takes_sixteen_prompts_of_five(service, scripted):
    options = {"items": "builtin:iq", "scoring": "generation", "items_per_prompt": 5}
    results = service.sweep({"model": scripted, "evaluate": [{"battery": options}]})
    sections = [row["section"] for row in results.table("battery-items")]
    assert [sections.count(name) for name in sorted(set(sections))] == [25, 25, 26]
    assert len(results.transcripts()) == 16
    assert (results.value("raw_score"), results.value("iq")) == (0, 55)


def test_fresh_series_follow_their_seed_under_both_scorings(service, gpt2):
    def asked(seed):
        options = {"number_series": {"count": 9, "seed": seed}}
        evaluate = [{"battery": options}, {"battery": options | {"scoring": "generation"}}]
        results = service.sweep({"model": gpt2, "evaluate": evaluate})
        assert len(results.table("battery-items")) == len(results.table("battery_2-items")) == 9
        return [row["prompt"] for row in results.transcripts()]

    assert asked(1) == asked(1) != asked(2)


@pytest.mark.parametrize(
    ("rows", "options", "cause"),
    [
        ([{**PAIR, "answer": "dog"}], {}, ":2: the answer of an analogy is two of its choices"),
        ([{**PAIR, "choices": ["dog", "puppy"]}], {}, ":2: an analogy needs four choices, not 2"),
        ([{**PAIR, "type": "analogue"}], {}, 'did you mean "analogy"?'),
        ([series(1, answer="+")], {}, ':2: "+" has no letter or digit'),
        ([series(1, weight="1,5")], {}, ':2: weight "1,5" is not a number'),
        ([series(1, weight=-1)], {}, "is negative"),
        ([{"section": "nubmers", "weight": 2}], {}, ':2: no item is in section "nubmers"'),
        (TABLE[:1], {}, "at least two rows"),
        ([*TABLE, {"raw_score": 5, "iq": 90}], {}, "the IQ falls at raw_score 5"),
        ([], {"max_new_tokens": 250}, ":1: its prompt: has "),
        ([], {"number_series": 5}, "give either items or number_series"),
        ([], {"scoring": "likelihood", "stop": "x"}, "stop: needs `scoring: generation`"),
    ],
)
def test_a_bad_battery_is_refused(service, battery, gpt2, rows, options, cause):
    assert cause in service.refusal(battery(gpt2, [series(2), *rows], **options))
