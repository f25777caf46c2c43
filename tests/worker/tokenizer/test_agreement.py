"""The tokenizer gives the same ids as Hugging Face's `tokenizers`."""

import itertools
import json
import random
import subprocess

import pytest
from tokenizer_families import BYTES, FAMILIES, FEW_LINES, LINES, template, train
from tokenizers import AddedToken, Regex, Tokenizer
from tokenizers import normalizers as norm
from tokenizers import pre_tokenizers as pre


@pytest.fixture(scope="module", params=FAMILIES)
def family(request):
    return FAMILIES[request.param]()


@pytest.fixture(scope="module")
def unsplit_file():
    """Its merges span spaces and scripts, so a cut in the wrong place changes the ids."""
    return train(size=3_000, extra=BYTES, unk_token="<unk>", byte_fallback=True).to_str()


@pytest.fixture
def unsplit(unsplit_file):
    return Tokenizer.from_str(unsplit_file)


@pytest.fixture
def tokenize(programs, tmp_path):
    def run(file, lines, timeout=60):
        path = tmp_path / "tokenizer.json"
        path.write_text(file, encoding="utf-8")
        output = subprocess.run(
            [programs / "tokenize", path],
            input="".join(json.dumps(line) + "\n" for line in lines),
            stdout=subprocess.PIPE,
            text=True,
            check=True,
            timeout=timeout,
        ).stdout
        return [json.loads(line) for line in output.splitlines()]

    return run


@pytest.fixture
def assert_agrees(tokenize):
    def check(file, lines=FEW_LINES):
        header, *rows = tokenize(file, lines)
        peer = Tokenizer.from_str(file)
        assert header["size"] == max(peer.get_vocab().values()) + 1
        wrapped = peer.encode("a word or 2")
        assert header["prefix"] == wrapped.ids[: wrapped.sequence_ids.index(0)]
        expected = peer.encode_batch_fast(lines, add_special_tokens=False)
        for line, ids, encoding in zip(lines, rows, expected, strict=True):
            assert ids == encoding.ids, ascii(line)

    return check


def test_family_agrees(assert_agrees, family):
    assert_agrees(family, [*LINES, "".join(FEW_LINES)])


def test_long_runs_take_linear_time(tokenize, family):
    """Quadratic time would be minutes."""
    runs = ["the" * 100_000, " " * 300_000 + "a", "!" * 300_000, "a" + "\u0301\u0323" * 100_000]
    _, *rows = tokenize(family, runs, timeout=10)
    assert len(rows) == len(runs)
    assert all(rows)


@pytest.mark.parametrize(
    "normalizer",
    [
        norm.NFC(),
        norm.NFD(),
        norm.NFKC(),
        norm.NFKD(),
        norm.Prepend("th"),
        norm.Replace(".", "(e)"),
        norm.Replace(Regex(r"\s{2,}"), " "),
        norm.Sequence([]),
        norm.Sequence([norm.Sequence([norm.NFD(), norm.Replace(" ", "")]), norm.Prepend("a")]),
    ],
    ids=str,
)
def test_normalizer_agrees(assert_agrees, unsplit, normalizer):
    unsplit.normalizer = normalizer
    assert_agrees(unsplit.to_str())


BEHAVIORS = ["removed", "isolated", "merged_with_previous", "merged_with_next", "contiguous"]
PATTERNS = [r"^.|.$", r"\p{Han}+|\p{Hiragana}+", r"[]\s]\S", r"(?<=e)\d|\x{e9}", r"(?i:[sdmt]|ll)"]
BOTH = [False, True]


@pytest.mark.parametrize(
    "pre_tokenizer",
    [
        *(
            pre.Split(pattern, behavior, invert)
            for pattern in [" ", Regex("[aeth]")]
            for behavior in BEHAVIORS
            for invert in BOTH
        ),
        *(pre.Split(Regex(pattern), "removed") for pattern in PATTERNS),
        *(
            pre.ByteLevel(add_prefix_space=space, use_regex=regex)
            for space in BOTH
            for regex in BOTH
        ),
        *(pre.Digits(individual) for individual in BOTH),
        *(
            pre.Metaspace("e", when, split)
            for when in ["always", "first", "never"]
            for split in BOTH
        ),
        pre.Sequence([pre.Split(" ", "removed"), pre.Metaspace(prepend_scheme="first")]),
        pre.Sequence([pre.Digits(), pre.ByteLevel(), pre.Split(Regex(r"\p{Lu}"), "isolated")]),
    ],
    ids=str,
)
def test_pre_tokenizer_agrees(assert_agrees, unsplit, pre_tokenizer):
    unsplit.pre_tokenizer = pre_tokenizer
    assert_agrees(unsplit.to_str())


def test_older_metaspace_spelling_agrees(assert_agrees, unsplit_file):
    step = {"type": "Metaspace", "replacement": "▁", "add_prefix_space": True}
    assert_agrees(json.dumps({**json.loads(unsplit_file), "pre_tokenizer": step}))


@pytest.mark.parametrize("single", ["$A", "$A </s>", "</s> <s> $A </s>"])
def test_prefix_agrees(assert_agrees, unsplit, single):
    unsplit.post_processor = template(single)
    assert_agrees(unsplit.to_str(), [])


FLAGS = ["special", "normalized", "lstrip", "rstrip", "single_word"]


@pytest.mark.parametrize(
    "flags",
    [flags for count in range(6) for flags in itertools.combinations(FLAGS, count)],
    ids="+".join,
)
def test_added_tokens_agree(assert_agrees, unsplit, flags):
    unsplit.normalizer = norm.NFD()
    options = {flag: flag in flags for flag in FLAGS}
    contents = ["th", "the", "ther", "erka", "é", "<s", "😀", "\t\t"]
    unsplit.add_tokens([AddedToken(content, **options) for content in contents])
    assert_agrees(unsplit.to_str())


def test_added_tokens_are_normalized_like_the_text(assert_agrees, unsplit):
    unsplit.normalizer = norm.Sequence([norm.Prepend("▁"), norm.Replace(" ", "▁")])
    unsplit.add_tokens([AddedToken(content, normalized=True) for content in ["<s>", "e a"]])
    assert_agrees(unsplit.to_str())


@pytest.mark.parametrize("unk_token", [None, "<unk>"])
@pytest.mark.parametrize("fuse_unk", BOTH)
@pytest.mark.parametrize("byte_fallback", BOTH)
def test_unknown_characters_agree(assert_agrees, unsplit_file, unk_token, fuse_unk, byte_fallback):
    file = json.loads(unsplit_file)
    model = file["model"]
    model.update(unk_token=unk_token, fuse_unk=fuse_unk, byte_fallback=byte_fallback)
    # Leaves some characters that cannot fall back to bytes.
    del model["vocab"]["<0xE4>"], model["vocab"]["<0xB0>"]
    assert_agrees(json.dumps(file))


def test_merges_in_any_order_agree(assert_agrees, unsplit_file):
    file = json.loads(unsplit_file)
    merges = file["model"]["merges"]
    file["model"]["merges"] = random.Random(3).choices(merges, k=2 * len(merges))
    assert_agrees(json.dumps(file))
