"""Tokenizers of each supported family, and awkward lines of text for them."""

import json
import random
import unicodedata
from pathlib import Path

from huggingface_hub import hf_hub_download
from tokenizers import Regex, Tokenizer, models, processors, trainers
from tokenizers import normalizers as norm
from tokenizers import pre_tokenizers as pre

SPECIALS = ["<unk>", "<s>", "</s>", "<|endoftext|>", "<|im_start|>"]
BYTES = [f"<0x{byte:02X}>" for byte in range(256)]
LLAMA3_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
QWEN2_WORDS = LLAMA3_WORDS.replace(r"\p{N}{1,3}", r"\p{N}")
PUNCTUATION_RUNS = r"[\(\)\[\]\{\}]|([!\"\#\$%\&'\*\+,\-\./:;<=>\?\\\^_`\|\~])\1*"

SYLLABLES = ["th", "e", "an", "in", "er", "re", "s", "t", "o", "ka", "The", "ING", "ll", "a"]
ENDINGS = ["'s", "'t", "'re", "'ve", "'m", "'ll", "'d", "'S", "'LL", "'Re", "'ſ", "’s", "''"]
EMOJI = ["😀", "👍🏽", "👩\u200d👩\u200d👧", "🏳\ufe0f\u200d🌈", "🇳🇴", "1\ufe0f\u20e3"]
# Some of these only look like white space.
SPACES = [*" \t\n\r\v\f\x1c\x85\xa0\u180e\u2003\u200b\u2028\u3000\ufeff▁", "\r\n"]


def generate_lines(count, seed):
    rng = random.Random(seed)

    def run(parts, most):
        return "".join(rng.choices(parts, k=rng.randint(1, most)))

    def block(first, last):
        return [chr(point) for point in range(first, last + 1)]

    scripts = [
        block(0x4E00, 0x4FFF) + block(0x3041, 0x30FF),
        block(0xAC00, 0xAC7F) + block(0x1100, 0x1103) + block(0x1161, 0x1163) + ["\u11a8"],
        block(0x391, 0x44F),
        block(0x621, 0x669) + block(0x901, 0x96F),
        block(0x00, 0xFF),
        "aeo\u0301\u0308\u0323\u0327\u0345\u212b",
        "ﬁｶﾞＡ①㎒™ﷺⒶ",
    ]
    kinds = [
        (8, lambda: run(SYLLABLES, 4)),
        (1, lambda: run(SYLLABLES, 2) + rng.choice(ENDINGS)),
        (1, lambda: unicodedata.normalize(rng.choice(["NFC", "NFD"]), run("éèñüåçệİßon", 5))),
        (3, lambda: run(rng.choice(scripts), 5)),
        (1, lambda: run(EMOJI, 2)),
        (1, lambda: run(SPACES, 3)),
        (1, lambda: rng.choice(" \t\n") * rng.randint(1, 9)),
        (1, lambda: run("0123456789", 8)),
        (1, lambda: run("12.,²½٣Ⅷ", 4)),
        (2, lambda: run("!?.,-_()[]<>|\"'/\\", 2) * rng.randint(1, 3)),
        (1, lambda: rng.choice(SPECIALS)[: rng.choice([None, None, -1])]),
    ]
    weights, makers = zip(*kinds, strict=True)
    return [
        "".join(
            make() + rng.choice(["", " ", " "])
            for make in rng.choices(makers, weights, k=rng.randint(0, 10))
        )
        for _ in range(count)
    ]


LINES = generate_lines(10_000, seed=1)
FEW_LINES = LINES[:400]
TRAINING_LINES = generate_lines(1_000, seed=2)


def train(normalizer=None, pre_tokenizer=None, *, size=1_500, alphabet=(), extra=(), **options):
    """A tokenizer that lacks the rarer characters, except those in `alphabet`."""
    tokenizer = Tokenizer(models.BPE(**options))
    tokenizer.normalizer = normalizer
    tokenizer.pre_tokenizer = pre_tokenizer
    trainer = trainers.BpeTrainer(
        vocab_size=size,
        special_tokens=[*SPECIALS, *extra],
        initial_alphabet=list(alphabet),
        limit_alphabet=300,
        show_progress=False,
    )
    tokenizer.train_from_iterator(TRAINING_LINES, trainer)
    file = json.loads(tokenizer.to_str())
    file["added_tokens"] = file["added_tokens"][: len(SPECIALS)]
    return Tokenizer.from_str(json.dumps(file))


def template(single):
    tokens = [(token, index) for index, token in enumerate(SPECIALS)]
    return processors.TemplateProcessing(single=single, special_tokens=tokens)


def published(repository):
    return Path(hf_hub_download(repository, "tokenizer.json")).read_text(encoding="utf-8")


def llama2(normalizer=None, pre_tokenizer=None):
    options = {"unk_token": "<unk>", "byte_fallback": True, "fuse_unk": True}
    tokenizer = train(normalizer, pre_tokenizer, extra=BYTES, **options)
    tokenizer.post_processor = template("<s> $A")
    return tokenizer.to_str()


def byte_level(normalizer, steps, *, use_regex=False, **options):
    last = pre.ByteLevel(add_prefix_space=False, use_regex=use_regex)
    alphabet = pre.ByteLevel.alphabet()
    return train(normalizer, pre.Sequence([*steps, last]), alphabet=alphabet, **options)


def llama3():
    tokenizer = byte_level(None, [pre.Split(Regex(LLAMA3_WORDS), "isolated")], ignore_merges=True)
    tokenizer.post_processor = processors.Sequence([processors.ByteLevel(), template("<s> $A")])
    file = json.loads(tokenizer.to_str())
    # Leaves tokens that only ignore_merges can reach.
    del file["model"]["merges"][::5]
    return json.dumps(file)


def qwen2():
    tokenizer = byte_level(norm.NFC(), [pre.Split(Regex(QWEN2_WORDS), "isolated")])
    tokenizer.post_processor = processors.ByteLevel()
    return tokenizer.to_str()


def galactica():
    steps = [
        pre.Split("kaka", "removed"),
        pre.Digits(individual_digits=True),
        pre.Split(Regex(PUNCTUATION_RUNS), "isolated"),
        pre.Split("\n", "isolated"),
    ]
    return byte_level(norm.NFKC(), steps, use_regex=True).to_str()


FAMILIES = {
    "gpt2": lambda: published("openai-community/gpt2"),
    "smollm2": lambda: published("HuggingFaceTB/SmolLM2-135M-Instruct"),
    "llama2-legacy": lambda: llama2(norm.Sequence([norm.Prepend("▁"), norm.Replace(" ", "▁")])),
    "llama2-metaspace": lambda: llama2(None, pre.Metaspace(prepend_scheme="first", split=False)),
    "llama3": llama3,
    "qwen2": qwen2,
    "galactica": galactica,
}
