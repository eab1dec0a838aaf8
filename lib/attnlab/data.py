"""The data sets that ship with the workbook. `data/README.md` gives their licences and origins."""

import lzma
import random
from pathlib import Path

_IN_WHEEL = Path(__file__).parent / "shipped"
DATA_DIR = _IN_WHEEL if _IN_WHEEL.is_dir() else Path(__file__).parents[2] / "data"


def load_stories() -> list[str]:
    """Return the TinyStories subset in a fixed shuffled order, so that any slice is a fair split."""
    with lzma.open(DATA_DIR / "tinystories" / "stories.txt.xz", "rt", encoding="utf-8") as file:
        _notice_of_change, *records = file.read().split("<|endoftext|>")
    stories = [record.strip() for record in records if record.strip()]
    random.Random(0).shuffle(stories)
    return stories
