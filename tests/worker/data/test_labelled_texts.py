"""Labelled texts read the same from every layout, and are split with no leak."""

import csv
import io
import json
import random
from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from text_cnn import checkpoint, cnn_spec, held_out, reviews, words, write_csv

NAMES = {"bad": "negative", "good": "positive"}
ROWS = [(text, NAMES[label]) for text, label in reviews(120, seed=3)]
ROWS += [('"a quote, never closed', "negative"), ('a "quote"; inside', "positive")]


def delimited(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def layouts(folder):
    def save(name, text, encoding="utf-8"):
        (folder / name).parent.mkdir(exist_ok=True, parents=True)
        (folder / name).write_bytes(text.encode(encoding))
        return folder / name

    def lines(wanted):
        return "".join(f"{text}\n\n" for text, label in ROWS if label == wanted)

    yield save(
        "excel.csv", delimited([("Text", " LABEL"), *ROWS[::-1]], delimiter=";"), "utf-8-sig"
    )
    yield save("pandas.tsv", delimited([("text", "label"), *ROWS], delimiter="\t"))
    glue = save("glue.tsv", "".join(f"{a}\t{b}\n" for a, b in [("sentence", "label"), *ROWS]))
    yield {"files": glue, "columns": {"text": "sentence"}}
    records = [{"label": label, "text": text} for text, label in ROWS]
    yield [
        save("first.jsonl", "".join(json.dumps(record) + "\n" for record in records[:50])),
        write_csv(folder / "rest.csv", ROWS[50:]),
    ]
    pq.write_table(pa.Table.from_pylist(records), folder / "rows.parquet")
    yield folder / "rows.parquet"

    polarities = {"negative": 0, "positive": 4, "neutral": 2}
    tweets = [
        (polarities[b], 1, "Mon", "NO_QUERY", "u", a) for a, b in [(";" * 9, "neutral"), *ROWS]
    ]
    tweets = save("tweets.csv", delimited(tweets, quoting=csv.QUOTE_ALL), "latin-1")
    yield {"files": tweets, "format": "sentiment140"}

    files = [save(f"reviews.{label}", lines(label), "latin-1") for label in NAMES.values()]
    yield {"files": files, "encoding": "latin-1"}
    for label in NAMES.values():
        save(f"flat/{label}.txt", lines(label))
    yield folder / "flat"
    for number, (text, label) in enumerate(ROWS):
        save(f"nested/{label}/{number}.txt", text)
    yield folder / "nested"


def test_every_layout_and_order_gives_the_same_model(service, tmp_path):
    def fingerprint(data):
        sweep = service.sweep(cnn_spec(data)).sweep["id"]
        return service.json("show", sweep)["plan"]["models"][0]["fingerprint"]

    expected = fingerprint(write_csv(tmp_path / "plain.csv", ROWS))
    for data in layouts(tmp_path):
        assert fingerprint(data) == expected, data
    assert fingerprint(write_csv(tmp_path / "other.csv", ROWS[1:])) != expected


@pytest.mark.parametrize("seed", range(3))
def test_the_split_is_stratified_and_leaks_nothing(service, tmp_path, seed):
    rng = random.Random(seed)
    rows = [(f"{text} own{n}x own{n}x", label) for n, (text, label) in enumerate(reviews(300))]
    rows = [row for row in rows if row[1] == "good" or rng.random() < 0.4]
    rows += [(text.upper() + "  ", label) for text, label in rng.sample(rows, 60)]
    share = rng.uniform(0.1, 0.5)
    results = service.sweep(cnn_spec(write_csv(tmp_path / "rows.csv", rows), holdout=share))

    held = held_out(results)
    training = [words(text) for index, (text, _) in enumerate(rows) if index not in held]
    assert not any(words(rows[index][0]) in training for index in held)
    for label, count in Counter(label for _, label in rows).items():
        assert sum(rows[index][1] == label for index in held) - round(share * count) in (0, 1)
    uses = Counter(word for text in training for word in text)
    vocabulary = (checkpoint(service, results) / "vocab.txt").read_text().split()
    common = sorted((word for word in uses if uses[word] > 1), key=lambda w: (-uses[w], w))
    assert vocabulary == ["<unk>", *common]


def test_a_sample_keeps_the_balance_of_a_table_of_many_pieces(service, tmp_path):
    rows = [(f"text {number}", int(number >= 30_000)) for number in range(40_000)]
    data = {"files": write_csv(tmp_path / "rows.csv", rows), "sample": 0.05}
    results = service.sweep(cnn_spec(data, sizes={"max_words": 1}, epochs=1))
    assert Counter(rows[index][1] for index in held_out(results)) == {0: 150, 1: 50}
    assert (checkpoint(service, results) / "vocab.txt").read_text() == "<unk>\ntext\n"


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("a.csv", "tweet,label\nx,1\n", {}, 'no column "text"; the columns are "tweet", "label"'),
        ("a.csv", "text,label\nx,1\ny,\n", {}, "a.csv, row 3: has no label"),
        ("a.jsonl", '{"text": "x", "label": 1}\n{"label": 0}', {}, "a.jsonl:2: has no text"),
        ("a.csv", "text,label\n", {}, "holds no texts"),
        ("a.csv", "text,label\nx,1\ny,1\n", {}, 'has only the class "1"'),
        ("a.txt", "x\ny\n", {}, "one file for each class"),
        ("a.txt", "caf\xe9\n", {}, "a.txt:1: is not UTF-8"),
        ("a.csv", "text,label\nx,1\nX,1\ny,0\nz,0\n", {}, 'class "1" has too few different texts'),
        ("a.csv", "text,label\n" + "".join(f"x,{n}\n" for n in range(200)), {}, "over 100 classes"),
        ("a.csv", '"0","1","d","q","u","x"\n', {}, "need `format: sentiment140`"),
        ("a.csv", "0,1,d,q,u,x\n1,1,d,q,u,x\n", {"format": "sentiment140"}, "row 2: the polarity"),
        ("a.csv", "text,label\nx,1\n", {"format": "sentiment140"}, "Expected 6 columns, got 2"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_data_is_refused_with_its_place(service, tmp_path, name, content, options, message):
    (tmp_path / name).write_bytes(content.encode("latin-1"))
    refusal = service.refusal(cnn_spec({"files": tmp_path / name} | options))
    assert "model.train.data: " in refusal
    assert message in refusal


def test_other_texts_must_have_the_classes_of_the_model(service, tmp_path):
    spec = cnn_spec(write_csv(tmp_path / "rows.csv", ROWS))
    spec["evaluate"][0]["classification"]["data"] = write_csv(tmp_path / "t.csv", [("x", "meh")])
    assert '"meh", and the model\'s classes are negative, positive' in service.refusal(spec)
