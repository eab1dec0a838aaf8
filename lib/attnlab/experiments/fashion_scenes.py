"""Chapter 03: constructed scenes of two Fashion-MNIST items on a 2×2 grid, with template captions."""

from dataclasses import dataclass

import numpy as np
import torch
from jaxtyping import Float, Int
from torch import Tensor

from attnlab.data import Split, load_fashion_mnist

# In the order of Fashion-MNIST's labels, so that an item's label is its word.
ITEMS = ("T-shirt", "trousers", "pullover", "dress", "coat", "sandal", "shirt", "trainer", "bag", "boot")
WORDS = (*ITEMS, "top", "bottom", "left", "right", "and", "[start]")
START = WORDS.index("[start]")
PLACES = ("top left", "top right", "bottom left", "bottom right")
CAPTION_LENGTH = 7
# Where a caption names its two items.
ITEM_STEPS = [0, 4]
ITEM_SIDE = 28


@dataclass(frozen=True)
class Scenes:
    images: Float[Tensor, "batch 1 56 56"]
    # Such as "coat top left and bag bottom right". The items come in reading order.
    captions: Int[Tensor, "batch steps"]
    # The region of each item. Only measurements use this: no model is told where to look.
    regions: Int[Tensor, "batch 2"]

    @classmethod
    def draw(cls, count: int, split: Split) -> "Scenes":
        images, labels = load_fashion_mnist(split)
        picked = torch.randint(len(images), (count, 2)).numpy(force=True)
        regions = torch.rand(count, len(PLACES)).argsort()[:, :2].sort().values
        cells = torch.zeros(count, len(PLACES), ITEM_SIDE, ITEM_SIDE)
        cells[torch.arange(count)[:, None], regions] = torch.tensor(images[picked]) / 255
        grid = cells.unflatten(1, (2, 2)).transpose(2, 3).reshape(count, 1, 2 * ITEM_SIDE, 2 * ITEM_SIDE)

        items = torch.tensor(labels[picked]).long()
        rows, columns = WORDS.index("top") + regions // 2, WORDS.index("left") + regions % 2
        phrases = torch.stack([items, rows, columns, torch.full_like(items, WORDS.index("and"))], dim=-1)
        return cls(grid, phrases.flatten(1)[:, :CAPTION_LENGTH], regions)


def spell(caption: Int[Tensor, " steps"]) -> list[str]:
    return [WORDS[word] for word in caption.tolist()]


def one_of_each(*items: str) -> Float[Tensor, "1 pixels 2 2"]:
    """Return a feature map of four items, in which a region's features are simply its pixels."""
    images, labels = load_fashion_mnist("test")
    picked = [np.flatnonzero(labels == ITEMS.index(item))[0] for item in items]
    return (torch.tensor(images[picked]) / 255).flatten(1).T.reshape(1, -1, 2, 2)


def examples(count: int) -> Scenes:
    """Return the same few test scenes on every call, and leave the random stream alone."""
    with torch.random.fork_rng():
        torch.manual_seed(4)
        return Scenes.draw(count, "test")
