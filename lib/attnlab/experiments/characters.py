"""The stories as a stream of characters, for the experiments that predict the next one."""

import torch
from jaxtyping import Int
from torch import Tensor

from attnlab.data import load_stories

ALPHABET_SIZE = 128


def encode(text: str) -> Int[Tensor, " characters"]:
    return torch.tensor(list(text.encode("ascii", errors="replace")))


def training_and_held_out() -> tuple[Int[Tensor, " training"], Int[Tensor, " held_out"]]:
    stories = load_stories()
    return encode(" ".join(stories[100:1100])), encode(" ".join(stories[:100]))


def windows(text: Int[Tensor, " characters"], count: int, length: int) -> tuple[Tensor, Tensor]:
    """Return random windows, and the character that follows each of their characters."""
    spans = text[torch.randint(len(text) - length, (count, 1)) + torch.arange(length + 1)]
    return spans[:, :-1], spans[:, 1:]
