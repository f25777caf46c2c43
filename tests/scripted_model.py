"""A real Llama model whose weights are set so that it writes what a test wants."""

import json

import torch
import transformers
from tokenizers import AddedToken, Tokenizer, decoders, models, pre_tokenizers
from transformers.convert_slow_tokenizer import bytes_to_unicode

END = "<end>"


def save(folder, script):
    """After a prompt whose last token is a key of `script`, it writes the bytes listed there, as a
    token each, and then END. Each key is one ASCII character, or the text of a special token."""
    alphabet = bytes_to_unicode()
    vocab = {alphabet[byte]: byte for byte in range(256)}
    specials = [END, *(key for key in script if len(key) > 1)]
    vocab |= {text: 256 + number for number, text in enumerate(specials)}
    following = {}
    for key, pieces in script.items():
        last = vocab[key] if len(key) > 1 else ord(key)
        for piece in pieces:
            token = "".join(alphabet[byte] for byte in piece)
            following[last] = vocab.setdefault(token, len(vocab))
            last = following[last]
    tokenizer = Tokenizer(models.BPE(vocab, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens([AddedToken(text) for text in specials])

    size = len(vocab) + len(vocab) % 2
    config = transformers.LlamaConfig(
        vocab_size=size,
        hidden_size=size,
        intermediate_size=4,
        num_hidden_layers=1,
        num_attention_heads=1,
        eos_token_id=vocab[END],
    )
    model = transformers.LlamaForCausalLM(config).requires_grad_(False)
    for parameter in [*model.model.layers.parameters(), model.lm_head.weight]:
        parameter.zero_()
    model.model.embed_tokens.weight.copy_(torch.eye(size))
    for token in range(size):
        model.lm_head.weight[following.get(token, vocab[END]), token] = 1
    model.save_pretrained(folder)
    tokenizer.save(str(folder / "tokenizer.json"))
    return folder


def set_template(folder, template):
    (folder / "tokenizer_config.json").write_text(json.dumps({"chat_template": template}))
