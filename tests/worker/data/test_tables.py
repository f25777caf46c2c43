"""One battery, saved in the ways that people save it."""

import csv
import io
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

ITEMS = [
    {"id": "007", "prompt": 'She said "café";\nthen, 1 2', "choices": ["3", "04"], "answer": "04"},
    {"id": "b", "prompt": "NA", "choices": ["null", "1.50", "true"], "answer": "1.50"},
]


def json_lines(items=ITEMS):
    return "".join(json.dumps(item, ensure_ascii=False) + "\n" for item in items)


def delimited(header=tuple(ITEMS[0]), **dialect):
    text = io.StringIO()
    rows = [(item | {"choices": json.dumps(item["choices"])}).values() for item in ITEMS]
    csv.writer(text, **dialect).writerows([header, *rows])
    return text.getvalue()


def parquet():
    sink = io.BytesIO()
    pq.write_table(pa.Table.from_pylist(ITEMS), sink)
    return sink.getvalue()


@pytest.fixture
def battery(gpt2, tmp_path):
    def write(name, content, **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return {"model": gpt2, "evaluate": [{"battery": {"items": path} | options}]}

    return write


RENAMED = json_lines(
    {"id": item["id"], "query": item["prompt"], "gold": 1}
    | dict(zip("ABC", item["choices"], strict=False))
    for item in ITEMS
)
RENAMES = {"prompt": "query", "answer_index": "gold", "choices": ["A", "B", "C"]}


@pytest.mark.parametrize(
    ("name", "content", "options"),
    [
        ("windows.jsonl", "\ufeff" + json_lines().replace("\n", "\r\n\r\n"), {}),
        ("renamed.jsonl", RENAMED, {"columns": RENAMES}),
        ("plain.csv", delimited(lineterminator="\n"), {}),
        ("Excel é.CSV", "\ufeff" + delimited() + ",,,\r\n\r\n", {}),
        ("spaces.csv", delimited() + "  \r\n", {}),
        ("semicolons.csv", delimited(delimiter=";"), {}),
        ("headers.csv", delimited([" ID", "Prompt ", "CHOICES", "Answer"]), {}),
        ("tabs.tsv", delimited(delimiter="\t"), {}),
        ("old.csv", delimited().encode("latin-1"), {"encoding": "latin-1"}),
        ("wide.tsv", delimited(delimiter="\t").encode("utf-16"), {"encoding": "utf-16"}),
        ("items.parquet", parquet(), {}),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_it_reads_like_the_clean_file(service, battery, name, content, options):
    service.sweep(battery("clean.jsonl", json_lines()))
    results = service.sweep(battery(name, content, **options))

    # Reuse goes by the ids, tokens and answers, so all of those are the same.
    assert results.sweep["runs"]["reused"] == 1
    assert [row["item"] for row in results.table("battery-items")] == ["007", "b"]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("old.csv", delimited().encode("latin-1"), "old.csv:2: is not UTF-8 text; set `encoding`"),
        ("wide.csv", delimited().encode("utf-16-le"), "is not UTF-8 text"),
        ("cut.jsonl", json_lines()[:-9], "cut.jsonl:2: is not one whole JSON object"),
        ("twice.jsonl", '{"prompt": "a", "prompt": "b"}', 'has the key "prompt" twice'),
        ("twice.csv", "prompt,answer,answer\na,b,c\n", 'has two columns named "answer"'),
        ("other.csv", "question,answer\na,b\n", 'no column "prompt"; the columns are "question"'),
        ("ragged.csv", "prompt,answer\na,b,c\n", "Expected 2 columns, got 3"),
        ("bare.csv", "prompt,answer\n", "has no items"),
        ("cut.parquet", parquet()[:-9], "cut.parquet: "),
        ("items.xlsx", b"PK", "is not a .jsonl, .csv, .tsv or .parquet file"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 15 else "",
)
def test_what_cannot_be_read_is_refused_with_its_cause(service, battery, name, content, cause):
    assert cause in service.refusal(battery(name, content))
