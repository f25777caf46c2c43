"""Small random models, saved by transformers."""

import json

import torch
import transformers
from harness import STORY
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers

SIZES = {
    "vocab_size": 400,
    "hidden_size": 48,
    "num_hidden_layers": 4,
    "num_attention_heads": 4,
    "max_position_embeddings": 256,
    "bos_token_id": 0,
    "eos_token_id": 0,
}


def train_tokenizer(bos):
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=SIZES["vocab_size"],
        special_tokens=["<s>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train([str(STORY)], trainer)
    if bos:
        tokenizer.post_processor = processors.TemplateProcessing(
            single="<s> $A", special_tokens=[("<s>", 0)]
        )
    return tokenizer


def save(folder, family, *, stored=torch.float32, shard="1GB", seed=0, **settings):
    """Every parameter is random and large enough to matter, norms and biases included."""
    if family != "gpt2":
        settings = {"intermediate_size": 80, "num_key_value_heads": 2} | settings
    config = transformers.AutoConfig.for_model(family, **SIZES | settings)
    torch.manual_seed(seed)
    model = transformers.AutoModelForCausalLM.from_config(config)
    for name, parameter in model.named_parameters():
        is_gain = parameter.ndim == 1 and name.endswith("weight")
        torch.nn.init.normal_(parameter, mean=1 if is_gain else 0, std=0.2)
    model.to(stored).save_pretrained(folder, max_shard_size=shard)
    train_tokenizer(bos=family == "llama").save(str(folder / "tokenizer.json"))
    return folder


def edit_config(folder, **changes):
    """A value of None removes its key."""
    path = folder / "config.json"
    config = json.loads(path.read_text()) | changes
    path.write_text(json.dumps({key: value for key, value in config.items() if value is not None}))
