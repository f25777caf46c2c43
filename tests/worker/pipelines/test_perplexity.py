import json
import math

import pytest
from harness import STORY
from reference import Reference

DOCUMENTS = ["The keeper climbed the stairs.", "The keeper slept.", "Où est le phare ? " * 40]


def reading(model, **options):
    return {"model": model, "evaluate": [{"perplexity": options}]}


@pytest.mark.parametrize("family", ["gpt2", "llama"])
@pytest.mark.parametrize(
    "options",
    [
        {"window": 64},
        {"window": 64, "stride": 24},
        {"window": 64, "stride": 1, "max_tokens": 90},
        {"window": 50, "max_tokens": 101},
        {"window": 2, "max_tokens": 30},
    ],
)
def test_windows_agree(service, request, family, options):
    model = request.getfixturevalue(family)
    results = service.sweep(reading(model, text=STORY, **options))

    total, count = Reference(model).read(STORY.read_text(), **options)
    assert results.value("tokens") == count
    assert results.value("perplexity") == pytest.approx(math.exp(-total / count), rel=1e-5)


def as_lines(folder):
    (folder / "all.txt").write_text("\n\n".join(DOCUMENTS))
    return folder / "all.txt"


def as_folder(folder):
    for number, text in enumerate([*DOCUMENTS, "not a document"]):
        (folder / (f"{number}.txt" if text in DOCUMENTS else ".DS_Store")).write_text(text)
    return folder


def as_table(folder):
    (folder / "all.jsonl").write_text("\n".join(json.dumps({"text": each}) for each in DOCUMENTS))
    return folder / "all.jsonl"


@pytest.mark.parametrize("save", [as_lines, as_folder, as_table])
def test_documents_are_scored_separately_and_pooled_by_token(service, llama, tmp_path, save):
    results = service.sweep(reading(llama, documents=save(tmp_path)))

    totals, counts = zip(*(Reference(llama).read(each, 256) for each in DOCUMENTS), strict=True)
    rows = results.table("perplexity-items")
    assert [int(row["tokens"]) for row in rows] == list(counts)
    assert [float(row["log_likelihood"]) for row in rows] == pytest.approx(totals, rel=1e-5)
    assert results.value("perplexity") == pytest.approx(math.exp(-sum(totals) / sum(counts)), 1e-5)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "give either text or documents"),
        ({"text": STORY, "window": 257}, "window: 257 is more than the model's context of 256"),
        ({"text": STORY, "window": 8, "stride": 9}, "text would be skipped"),
        ({"text": STORY.parent}, "give it as `documents`"),
    ],
)
def test_bad_options_are_refused(service, gpt2, options, cause):
    assert cause in service.refusal(reading(gpt2, **options))


def test_a_text_with_nothing_to_score_is_refused(service, gpt2, tmp_path):
    (tmp_path / "short.txt").write_text("a")
    assert "has no token to score" in service.refusal(reading(gpt2, text=tmp_path / "short.txt"))
