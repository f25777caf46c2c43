"""Tokens turn into the text that Hugging Face's `tokenizers` gives, with stray bytes kept."""

import json
import random
import re
import subprocess

import pytest
from tokenizer_families import FAMILIES, FEW_LINES
from tokenizers import AddedToken, Tokenizer, decoders

SPACES = decoders.Replace("▁", " ")
BYTE_FALLBACK = [SPACES, decoders.ByteFallback(), decoders.Fuse()]
CASES = {
    "gpt2": ("gpt2", decoders.ByteLevel()),
    "smollm2": ("smollm2", decoders.ByteLevel()),
    "llama3": ("llama3", decoders.ByteLevel()),
    "llama2": ("llama2-legacy", decoders.Sequence([*BYTE_FALLBACK, decoders.Strip(" ", 1, 0)])),
    "unstripped": ("llama2-legacy", decoders.Sequence(BYTE_FALLBACK)),
    "metaspace": ("llama2-metaspace", decoders.Metaspace(prepend_scheme="first")),
    "never-prepended": ("llama2-metaspace", decoders.Metaspace(prepend_scheme="never")),
    "none": ("qwen2", None),
}


def run(programs, tmp_path, peer, lines):
    peer.save(str(tmp_path / "tokenizer.json"))
    return subprocess.run(
        [programs / "tokenize", tmp_path / "tokenizer.json"],
        input="".join(json.dumps(line) + "\n" for line in lines),
        capture_output=True,
        text=True,
        check=False,
    )


@pytest.mark.parametrize("case", CASES)
def test_decoding_agrees(programs, tmp_path, case):
    family, decoder = CASES[case]
    peer = Tokenizer.from_str(FAMILIES[family]())
    peer.decoder = decoder
    peer.add_tokens([AddedToken(text, normalized=False) for text in ["two words", "é😀", "Ġx"]])
    size = peer.get_vocab_size()
    rng = random.Random(1)
    lists = [encoding.ids for encoding in peer.encode_batch(FEW_LINES)]
    for ids in [range(size + 3), range(300), [0, 1, *range(size - 6, size + 3)]]:
        lists += [rng.choices(ids, k=rng.randint(0, 6)) for _ in range(500)]

    _, *lines = run(programs, tmp_path, peer, lists).stdout.splitlines()
    for ids, line in zip(lists, lines, strict=True):
        found = bytes.fromhex(json.loads(line)).decode(errors="replace")
        expected = peer.decode(ids)
        if "\ufffd" in found and family == "llama2-legacy":
            # ByteFallback replaces a whole run of byte tokens for one bad byte; we keep the rest.
            assert re.search(".*".join(map(re.escape, expected.split("\ufffd"))), found, re.DOTALL)
        else:
            assert found == expected, ids


@pytest.mark.parametrize(
    ("decoder", "cause"),
    [
        (decoders.WordPiece(), 'decoder: type "WordPiece" is not supported'),
        (decoders.Sequence([decoders.Fuse(), SPACES]), "decoder: Replace is not supported after"),
    ],
)
def test_an_unsupported_decoder_stops_only_decoding(programs, tmp_path, decoder, cause):
    peer = Tokenizer.from_str(FAMILIES["qwen2"]())
    peer.decoder = decoder
    assert run(programs, tmp_path, peer, ["text"]).returncode == 0
    assert cause in run(programs, tmp_path, peer, [[7]]).stderr
