"""English–Italian sentence pairs: one split and one pair of vocabularies for every translator in the course."""

import re
import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import torch
from jaxtyping import Int
from torch import Tensor

from attnlab.data import DATA_DIR

PAD, START, END = 0, 1, 2
SPECIAL_TOKENS = ("[pad]", "[start]", "[end]")
MAX_TOKENS = 12
MIN_COUNT = 3
_HELD_OUT_ONE_IN = 10

Sentence = tuple[str, ...]


class Pair(NamedTuple):
    english: Sentence
    italian: Sentence


def tokenise(text: str) -> Sentence:
    """Cut lower-cased text into words and marks. English "don't" stays whole, and Italian "l'ho" is cut in two."""
    english_contraction = r"\w+'(?:s|t|m|d|re|ve|ll)\b"
    return tuple(re.findall(rf"{english_contraction}|\w+'?|[^\w\s]", text.lower().replace("’", "'")))


class Vocabulary:
    """Numbers the special tokens, and then the words of some sentences."""

    def __init__(self, sentences: Iterable[Sentence]) -> None:
        self.tokens = (*SPECIAL_TOKENS, *sorted({word for sentence in sentences for word in sentence}))
        self._ids = {token: number for number, token in enumerate(self.tokens)}

    def __len__(self) -> int:
        return len(self.tokens)

    def unknown(self, sentence: Sentence) -> list[str]:
        return [word for word in sentence if word not in self._ids]

    def encode(self, sentences: Sequence[Sentence]) -> Int[Tensor, "batch tokens"]:
        """Return a row of ids for each sentence: its words, END, and PAD up to the length of the longest."""
        if unknown := [word for sentence in sentences for word in self.unknown(sentence)]:
            raise ValueError(
                f"The vocabulary has only frequent words, and not {', '.join(map(repr, unknown))}."
            )
        longest = max(map(len, sentences))
        return torch.tensor(
            [
                [*map(self._ids.get, sentence), END, *[PAD] * (longest - len(sentence))]
                for sentence in sentences
            ]
        )

    def decode(self, ids: Sequence[int]) -> Sentence:
        """Return the tokens before the first END."""
        length = ids.index(END) if END in ids else len(ids)
        return tuple(self.tokens[number] for number in ids[:length])


@dataclass(frozen=True)
class Corpus:
    training: tuple[Pair, ...]
    held_out: tuple[Pair, ...]
    english: Vocabulary
    italian: Vocabulary


def read_pairs() -> list[Pair]:
    """Return every pair in the file, tokenised."""
    lines = (DATA_DIR / "tatoeba" / "eng-ita.tsv").read_text(encoding="utf-8").splitlines()
    return [Pair(*map(tokenise, line.split("\t"))) for line in lines]


def _is_held_out(english: Sentence) -> bool:
    """Decide by the English words alone, so that no other translation or punctuation of them is trained on."""
    words = " ".join(token for token in english if token[0].isalnum())
    return zlib.crc32(words.encode()) % _HELD_OUT_ONE_IN == 0


def _with_frequent_words(pairs: Sequence[Pair]) -> tuple[Pair, ...]:
    english = Counter(word for pair in pairs for word in pair.english)
    italian = Counter(word for pair in pairs for word in pair.italian)
    return tuple(
        pair
        for pair in pairs
        if min(*map(english.__getitem__, pair.english), *map(italian.__getitem__, pair.italian)) >= MIN_COUNT
    )


@cache
def load_corpus() -> Corpus:
    """Return the short pairs that are made of frequent words. Only the training side decides what is frequent.

    Half of the Italian words occur once, which is too little to learn from. Leaving out their sentences means
    that no translator needs a token for an unknown word.
    """
    short = [pair for pair in dict.fromkeys(read_pairs()) if max(map(len, pair)) <= MAX_TOKENS]
    training = _with_frequent_words([pair for pair in short if not _is_held_out(pair.english)])
    english, italian = (
        Vocabulary(pair.english for pair in training),
        Vocabulary(pair.italian for pair in training),
    )
    held_out = tuple(
        pair
        for pair in short
        if _is_held_out(pair.english) and not (english.unknown(pair.english) or italian.unknown(pair.italian))
    )
    return Corpus(training, held_out, english, italian)
