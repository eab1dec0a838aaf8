"""The data sets that ship with the workbook. `data/README.md` gives their licences and origins."""

import lzma
import random
from functools import cache
from pathlib import Path
from typing import Literal

import numpy as np

_IN_WHEEL = Path(__file__).parent / "shipped"
DATA_DIR = _IN_WHEEL if _IN_WHEEL.is_dir() else Path(__file__).parents[2] / "data"


Split = Literal["train", "test"]


@cache
def load_fashion_mnist(split: Split) -> tuple[np.ndarray, np.ndarray]:
    """Return 28×28 images of bytes, and their labels. Every caller shares them, so they are read-only."""
    with np.load(DATA_DIR / "fashion_mnist" / "fashion_mnist.npz") as file:
        images, labels = file[f"{split}_images"], file[f"{split}_labels"]
    images.flags.writeable = labels.flags.writeable = False
    return images, labels


def load_stories() -> list[str]:
    """Return the TinyStories subset in a fixed shuffled order, so that any slice is a fair split."""
    with lzma.open(DATA_DIR / "tinystories" / "stories.txt.xz", "rt", encoding="utf-8") as file:
        _notice_of_change, *records = file.read().split("<|endoftext|>")
    stories = [record.strip() for record in records if record.strip()]
    random.Random(0).shuffle(stories)
    return stories
