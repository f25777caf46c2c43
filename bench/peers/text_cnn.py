"""The text CNN in PyTorch, with texts padded to the longest of their batch."""

import csv
from pathlib import Path

import torch
from torch import Tensor, nn

Batch = tuple[Tensor, Tensor]


class TextCnn(nn.Module):  # type: ignore[misc]
    """The last row of the embedding is the padding, and stays zero.

    The convolutions are Conv2d with channels last, which on a CPU is about twice as fast as Conv1d.
    """

    def __init__(self, words: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(words + 1, 128, padding_idx=words)
        nn.init.uniform_(self.embedding.weight[:words], -0.25, 0.25)
        convs = [nn.Conv2d(128, 100, (1, width), padding=(0, width - 1)) for width in (3, 4, 5)]
        self.convs = nn.ModuleList(convs).to(memory_format=torch.channels_last)
        self.dropout = nn.Dropout(0.5)
        self.dense = nn.Linear(300, 1)

    def forward(self, ids: Tensor) -> Tensor:
        vectors = self.embedding(ids).transpose(1, 2).unsqueeze(2)
        responses = (conv(vectors) for conv in self.convs)
        # max has the cheaper backward pass, and amax the cheaper forward one.
        peaks = [each.max(3).values if self.training else each.amax(3) for each in responses]
        # A window of only padding gives the bias.
        least = torch.cat([conv.bias for conv in self.convs]).relu()
        return self.dense(self.dropout(torch.cat(peaks, 1).squeeze(2).maximum(least))).squeeze(1)


def read(path: Path) -> tuple[list[list[str]], list[float]]:
    with path.open(newline="") as file:
        rows = list(csv.DictReader(file))
    return [row["text"].split() for row in rows], [float(row["label"]) for row in rows]


class Texts:
    def __init__(self, texts: list[list[str]], labels: list[float], words: list[str]) -> None:
        ids = {word: index for index, word in enumerate(words)}
        longest = max(map(len, texts))
        rows = [[ids.get(word, 0) for word in text] for text in texts]
        self.ids = torch.tensor([row + [len(words)] * (longest - len(row)) for row in rows])
        self.lengths = torch.tensor(list(map(len, texts)))
        self.labels = torch.tensor(labels)

    def batches(self, order: Tensor, size: int) -> list[Batch]:
        return [
            (self.ids[chosen, : self.lengths[chosen].max()], self.labels[chosen])
            for chosen in order.split(size)
        ]

    def by_length(self) -> list[Batch]:
        """For evaluation, where order does not matter and so next to nothing need be padded."""
        return self.batches(self.lengths.argsort(), 256)


def evaluate(model: TextCnn, batches: list[Batch]) -> dict[str, float]:
    model.eval()
    with torch.inference_mode():
        logits = torch.cat([model(ids) for ids, _ in batches])
    labels = torch.cat([labels for _, labels in batches])
    return {
        "accuracy": ((logits > 0) == labels).double().mean().item(),
        "loss": nn.functional.binary_cross_entropy_with_logits(logits, labels).item(),
    }
