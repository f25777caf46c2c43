"""The evaluations written plainly over transformers: one sequence at a time, nothing shared."""

import math
from pathlib import Path

import torch
import transformers
from tokenizers import Tokenizer


class Reference:
    def __init__(self, source, dtype=torch.float32):
        self.model = transformers.AutoModelForCausalLM.from_pretrained(source, dtype=dtype).eval()
        self.tokenizer = (
            Tokenizer.from_file(str(source / "tokenizer.json"))
            if isinstance(source, Path)
            else Tokenizer.from_pretrained(source)
        )

    def encode(self, text):
        return self.tokenizer.encode(text).ids

    def score(self, ids, start):
        """The log-likelihood of ids[start:], and whether greedy decoding gives them."""
        with torch.inference_mode():
            logits = self.model(torch.tensor([ids[:-1]])).logits[0, start - 1 :].double()
        targets = torch.tensor(ids[start:])
        chosen = logits.log_softmax(1).gather(1, targets[:, None])
        return chosen.sum().item(), bool((logits.argmax(1) == targets).all())

    def read(self, text, window, stride=None, max_tokens=None):
        """The log-likelihood of a text, and the number of tokens scored."""
        ids = self.encode(text)[:max_tokens]
        total = count = covered = 0
        for begin in range(0, len(ids) - 1, stride or window):
            piece = ids[begin : begin + window]
            start = max(covered - begin, 1)
            if start < len(piece):
                total += self.score(piece, start)[0]
                count += len(piece) - start
            covered = begin + len(piece)
        return total, count

    def perplexity(self, text, window, **options):
        total, count = self.read(text, window, **options)
        return math.exp(-total / count)

    def continuation(self, prompt, text):
        return self.score(self.encode(f"{prompt} {text}"), len(self.encode(prompt)))
