import json
import re
import unicodedata

import pytest
import scripted_model

SCRIPT = {
    "1": [b" the boat", b" came in"],
    "2": [b"\x00\x1b[2J\xff\xc2\x9b\xe2\x80\xae\r\x7f\nRun 9"],
    "3": [b" again", b" and", b" again"],
}


@pytest.fixture(scope="module")
def results(service, tmp_path_factory):
    model = scripted_model.save(tmp_path_factory.mktemp("scripted"), SCRIPT)
    grid = {"method": ["gaussian_noise", "synapse_pruning"], "fraction": 0.5, "seeds": [1, 2]}
    grid |= {"sigma": [0.0012345678, 10], "layers": "all/embedding"}
    options = {"prompts": ["say 1", "say \x1b 2", "say 3"], "max_new_tokens": 12}
    return service.sweep({"model": model, "grid": grid, "evaluate": [{"generation": options}]})


@pytest.fixture
def transcripts(service, results):
    return lambda *options, **more: service("transcripts", results.sweep["id"], *options, **more)


@pytest.mark.parametrize(
    ("options", "keeps"),
    [
        ("", lambda row: True),
        ("--sigma 1e1", lambda row: row["sigma"] == 10),
        (
            "--sigma 0.001235 --seed 2",
            lambda row: row["sigma"] == 0.0012345678 and row["seed"] == 2,
        ),
        ("--dose 0.1..10", lambda row: row["sigma"] == 10 or row["fraction"] == 0.5),
        ("--dose 0", lambda row: row["method"] == "none"),
        ("--method none --item 1 --item 3", lambda row: row["seed"] is None and row["item"] != "2"),
        ("--symptom loop", lambda row: "loop" in row["symptoms"]),
        ("--symptom none", lambda row: row["symptoms"] == []),
    ],
)
def test_filters_choose_among_the_exported_lines(transcripts, results, options, keeps):
    lines = transcripts("--json", *options.split()).stdout.splitlines()
    expected = list(filter(keeps, results.transcripts()))
    assert list(map(json.loads, lines)) == expected != []


def test_one_item_is_shown_once_beside_each_dose(transcripts):
    text = transcripts("--item", 1, "--method", "none", "--method", "gaussian_noise").stdout
    assert text.count("> say 1") == 1
    assert re.search(r"^\d+ +none +<  the boat came in$", text, re.MULTILINE)
    assert re.findall(r"gaussian_noise +(\S+)", text) == ["0.001235"] * 2 + ["10"] * 2


@pytest.mark.parametrize("options", [[], ["--item", 2], ["--json"]])
def test_control_characters_never_reach_the_terminal(transcripts, options):
    text = transcripts(*options, text=False).stdout.decode()
    assert not {each for each in text if unicodedata.category(each) == "Cc"} - {"\n"}
    assert "\u202e" not in text
    assert "\nRun 9\n" not in text
    assert (r"\u001b[2J" if "--json" in options else r"\x00\x1b[2J\xff\xc2\x9b") in text


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--symptom loops", 'did you mean "loop"?'),
        ("--item 44", 'the sweep has no item "44"'),
        ("--sigma high", "is neither a number nor a range"),
    ],
)
def test_a_mistaken_filter_is_refused(transcripts, options, cause):
    assert cause in transcripts(*options.split(), status=2).stderr


def test_no_match_is_said_and_is_no_error(transcripts):
    done = transcripts("--sigma", 5)
    assert (done.stdout, done.stderr[:21]) == ("", "No transcript matches")
