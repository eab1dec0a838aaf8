"""Chapter 01: finding the paragraph that each of XQuAD's questions was written about."""

import json
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from time import monotonic

import numpy as np
from jaxtyping import Float, Int

from attnlab.data import DATA_DIR
from attnlab.training import progress_bar

Tokenize = Callable[[str], list[str]]
BagOfWords = Callable[[list[list[str]], list[str]], np.ndarray]
Scorer = Callable[[np.ndarray, np.ndarray], np.ndarray]

SIZES = (15, 30, 60, 120, 240)
# The questions and the terms both grow with the paragraphs, so the work grows at most with their cube.
_GROWTH = 3


@dataclass(frozen=True)
class Collection:
    paragraphs: list[str]
    # The title of the Wikipedia article that each paragraph comes from.
    topics: list[str]
    questions: list[str]
    # For each question, the index of its own paragraph.
    relevant: list[int]

    def only(self, kept: list[int]) -> "Collection":
        """Return these paragraphs with their questions."""
        new_index = {old: new for new, old in enumerate(kept)}
        asked = [number for number, paragraph in enumerate(self.relevant) if paragraph in new_index]
        return Collection(
            [self.paragraphs[index] for index in kept],
            [self.topics[index] for index in kept],
            [self.questions[number] for number in asked],
            [new_index[self.relevant[number]] for number in asked],
        )


def load() -> Collection:
    articles = json.loads((DATA_DIR / "xquad" / "xquad.en.json").read_bytes())["data"]
    entries = [(article["title"], entry) for article in articles for entry in article["paragraphs"]]
    return Collection(
        paragraphs=[entry["context"] for _, entry in entries],
        topics=[title.replace("_", " ") for title, _ in entries],
        questions=[asked["question"] for _, entry in entries for asked in entry["qas"]],
        relevant=[index for index, (_, entry) in enumerate(entries) for _ in entry["qas"]],
    )


class Index:
    """A collection's paragraphs as a table of counts, and the means to count other texts in the same columns."""

    def __init__(self, collection: Collection, tokenize: Tokenize, bag_of_words: BagOfWords) -> None:
        self.collection = collection
        self._tokenize, self._bag_of_words = tokenize, bag_of_words
        self.vocabulary = sorted({token for text in collection.paragraphs for token in tokenize(text)})
        self.counts = self.count(collection.paragraphs)

    def count(self, texts: list[str]) -> Float[np.ndarray, "texts terms"]:
        # NumPy multiplies matrices of floats many times faster than matrices of integers.
        return self._bag_of_words([self._tokenize(text) for text in texts], self.vocabulary).astype(float)


def ranks(scores: Float[np.ndarray, "queries docs"], relevant: list[int]) -> Int[np.ndarray, " queries"]:
    """Return the place of each query's own paragraph, from 1. A tie counts against it, so zeros find nothing."""
    own = scores[np.arange(len(relevant)), relevant]
    return (scores >= own[:, None]).sum(axis=1)


@dataclass(frozen=True)
class Comparison:
    sizes: list[int]
    # By method, the ranks at each size.
    ranks: dict[str, list[np.ndarray]]
    # The largest collection that was searched.
    index: Index

    def top(self, places: int) -> dict[str, list[float]]:
        """Return, by method and size, the share of questions whose paragraph is in the first `places`."""
        return {name: [float(np.mean(each <= places)) for each in runs] for name, runs in self.ranks.items()}


def compare(
    methods: Mapping[str, Scorer],
    tokenize: Tokenize,
    bag_of_words: BagOfWords,
    seed: int = 0,
    max_seconds: float = 60.0,
) -> Comparison:
    """Search ever larger random parts of XQuAD, and stop before one that might take over `max_seconds`."""
    whole = load()
    order = np.random.default_rng(seed).permutation(len(whole.paragraphs)).tolist()
    found: dict[str, list[np.ndarray]] = {name: [] for name in methods}
    sizes: list[int] = []
    with progress_bar(sum(size**_GROWTH for size in SIZES), "searching") as bar:
        for size in SIZES:
            bar.set_description_str(f"searching {size} paragraphs")
            start = monotonic()
            index = Index(whole.only(sorted(order[:size])), tokenize, bag_of_words)
            question_counts = index.count(index.collection.questions)
            for name, score in methods.items():
                found[name].append(ranks(score(question_counts, index.counts), index.collection.relevant))
            sizes.append(size)
            bar.update(size**_GROWTH)
            seconds = monotonic() - start
            if size < SIZES[-1] and seconds * 2**_GROWTH > max_seconds:
                bar.write(_why_reduced(size, seconds), file=sys.stdout)
                break
    return Comparison(sizes, found, index)


def _why_reduced(size: int, seconds: float) -> str:
    minutes = seconds * (SIZES[-1] / size) ** _GROWTH / 60
    return (
        f"At this pace all {SIZES[-1]} paragraphs could take {minutes:.0f} minutes, so this run stops at {size}. "
        "That is an easier search, and its results will differ from the text's. The usual cause is a Python "
        "loop over the terms: it is right, but far slower than one operation on a whole array."
    )
