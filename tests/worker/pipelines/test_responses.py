"""The `generation` evaluation: its prompts, where responses end, and how they are kept."""

import base64
import json
import random
import shutil

import pytest
import scripted_model
from harness import STORY
from tokenizers import Tokenizer

HOSTILE = b"\x00\x1b[2J\xff\xc2\x9b\xe2\x80\xae\r\x7f"
SCRIPT = {
    "1": [b" one", b" two.", b" three\n", b"four"],
    "2": [HOSTILE, b"\xe2\x82", b"\xac!"],
    "3": [b" again", b" and", b" again"],
    "4": [],
    "\n": [b"Hello", b" there", b"<|im_end|>", b" and more"],
    "<|im_end|>": [b" and more"],
}
CHATML = "<|im_start|>user\n{{ messages[-1].content }}<|im_end|>{{ '\n' }}"


@pytest.fixture(scope="module")
def scripted(tmp_path_factory):
    return scripted_model.save(tmp_path_factory.mktemp("scripted"), SCRIPT)


def generation(model, prompts, **options):
    return {"model": model, "evaluate": [{"generation": {"prompts": prompts} | options}]}


def test_a_response_ends_at_the_end_token_or_the_limit(service, scripted):
    results = service.sweep(generation(scripted, ["say 1", "say 3", "say 4"], max_new_tokens=12))
    ended, looping, silent = results.transcripts()
    assert (ended["item"], ended["prompt"], ended["method"], ended["sigma"]) == (
        "1",
        "say 1",
        "none",
        None,
    )
    assert (ended["response"], ended["ended_by"]) == (" one two. three\nfour", "end_token")
    assert (looping["response"], looping["ended_by"]) == (" again and" * 6, "length")
    assert (silent["response"], silent["token_ids"]) == ("", [256])
    assert [ended["symptoms"], looping["symptoms"], silent["symptoms"]] == [
        [],
        ["loop"],
        ["silence"],
    ]
    assert results.value("loop") == results.value("silence") == pytest.approx(1 / 3)
    assert results.value("response_tokens") == (5 + 12 + 1) / 3


def test_any_bytes_are_kept(service, scripted):
    [row] = service.sweep(generation(scripted, ["2"])).transcripts()
    written = b"".join(SCRIPT["2"])
    assert base64.b64decode(row["response_base64"]) == written
    assert row["response"] == written.decode(errors="replace")


def test_stop_strings_cut_responses_as_a_plain_search_does(service, llama):
    prompts = STORY.read_text().split()[:20]
    whole = service.sweep(generation(llama, prompts, max_new_tokens=40)).transcripts()
    rng = random.Random(1)
    pieces = [
        row["response"][at : at + rng.randint(1, 9)] for row in whole for at in range(5, 40, 9)
    ]
    stops = rng.sample(
        [each for each in pieces if each.isascii() and each.isprintable() and each], 6
    )
    cut = service.sweep(generation(llama, prompts, max_new_tokens=40, stop=stops)).transcripts()

    peer = Tokenizer.from_file(str(llama / "tokenizer.json"))
    for before, after in zip(whole, cut, strict=True):
        ids = before["token_ids"]
        assert before["response"] == peer.decode(ids)
        for size in range(1, len(ids) + 1):
            text = peer.decode(ids[:size])
            if places := [text.find(stop) for stop in stops if stop in text]:
                text = text[: min(places)]
                break
        assert (after["response"], after["token_ids"]) == (text, ids[:size])
    assert {"stop", "length"} <= {row["ended_by"] for row in cut}


def test_a_chat_turn_ends_at_its_mark_and_a_new_template_is_not_reused(service, scripted, tmp_path):
    model = shutil.copytree(scripted, tmp_path / "model")
    spec = generation(model, ["say 1"])
    assert service.sweep(spec).transcripts()[0]["response"].startswith(" one")

    scripted_model.set_template(model, CHATML)
    [row] = service.sweep(spec).transcripts()
    assert (row["prompt"], row["response"], row["ended_by"]) == (
        "say 1",
        "Hello there",
        "end_token",
    )

    (model / "generation_config.json").write_text(
        json.dumps({"eos_token_id": [5, row["token_ids"][1]]})
    )
    assert service.sweep(spec).transcripts()[0]["response"] == "Hello"

    scripted_model.set_template(model, "Human: {{ messages[-1].content }}")
    assert "evaluate.generation.chat: the model's chat template is not" in service.refusal(spec)
    assert service.sweep(generation(model, ["say 1"], chat="none")).transcripts()


def test_prompts_come_from_lines_tables_and_folders(service, scripted, tmp_path):
    (tmp_path / "lines.txt").write_bytes(b"\xef\xbb\xbfsay 1 \r\n\r\nsay 4\r\n")
    (tmp_path / "table.csv").write_text("ID;Prompt\nfirst; say 1\nlast;say 4\n")
    (tmp_path / "folder").mkdir()
    (tmp_path / "folder/a.txt").write_text("say 1\n")
    (tmp_path / "folder/b.txt").write_text("say 4")
    names = {"lines.txt": ["1", "3"], "table.csv": ["first", "last"], "folder": ["a.txt", "b.txt"]}
    for name, ids in names.items():
        rows = service.sweep(generation(scripted, tmp_path / name)).transcripts()
        assert [(row["item"], row["prompt"]) for row in rows] == list(
            zip(ids, ["say 1", "say 4"], strict=True)
        )


def test_each_model_and_evaluation_keeps_its_own_prompts(service, gpt2, scripted):
    spec = generation([gpt2, scripted], ["say 1"], max_new_tokens=2)
    spec["evaluate"] += [{"perplexity": {"text": STORY}}, {"generation": {"prompts": ["say 4"]}}]
    spec["grid"] = {"method": "gaussian_noise", "sigma": [10, 1e30], "layers": "0"}
    rows = service.sweep(spec).transcripts()
    assert [(row["evaluation"], row["prompt"]) for row in rows] == [
        ("generation", "say 1"),
        ("generation_2", "say 4"),
    ] * 6
    assert [(row["sigma"], row["layers"]) for row in rows[:6:2]] == [
        (None, None),
        (10, "0"),
        (1e30, "0"),
    ]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"prompts": ["a", " "]}, "prompts: prompt 2: is empty"),
        (
            {"max_new_tokens": 256},
            "prompt 1: has 1 token, and with max_new_tokens of 256 that is more",
        ),
        ({"stop": ["a", ""]}, "is empty"),
        ({"chat": {"system": "Be brief."}}, "chat: the model has no chat template"),
        ({"prompts": ["a"] * 30_000, "max_new_tokens": 255}, "transcripts must fit in 64 MiB"),
    ],
)
def test_a_bad_generation_is_refused(service, gpt2, options, cause):
    assert cause in service.refusal(generation(gpt2, **{"prompts": ["a"]} | options))
