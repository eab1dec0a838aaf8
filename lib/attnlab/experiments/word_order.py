"""Chapter 07: telling real runs of words from the same words shuffled."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cache

import torch
from jaxtyping import Float, Int
from torch import Tensor, nn

from attnlab.data import load_stories
from attnlab.experiments.position_schemes import Pieces, SchemeModel
from attnlab.experiments.seeds import SEEDS, experiment, train_each_seed

WORDS = 8
_VOCABULARY = 300
_DIM = 32
_BATCH = 32
_TEST_RUNS = 2000


@cache
def _word_numbers() -> tuple[list[int], list[int]]:
    """Return the training and held-out stories as words and punctuation marks. Rare words share number 0."""
    stories = load_stories()
    training, held_out = (
        re.findall(r"[\w']+|\S", " ".join(part).lower()) for part in (stories[100:1100], stories[:100])
    )
    common = Counter(training).most_common(_VOCABULARY - 1)
    numbers = {word: number for number, (word, _) in enumerate(common, start=1)}
    return [numbers.get(word, 0) for word in training], [numbers.get(word, 0) for word in held_out]


def _real_and_shuffled(text: Tensor, count: int) -> tuple[Int[Tensor, "runs words"], Float[Tensor, " runs"]]:
    """Return `count` runs of words labelled 1, then a shuffle of each labelled 0."""
    real = text[torch.randint(len(text) - WORDS, (count, 1)) + torch.arange(WORDS)]
    shuffled = real.gather(1, torch.rand(count, WORDS).argsort())
    return torch.cat([real, shuffled]), torch.cat([torch.ones(count), torch.zeros(count)])


def _logit_of_real(model: SchemeModel, runs: Tensor) -> Float[Tensor, " runs"]:
    return model(runs).mean(dim=(1, 2))


@experiment()
def learn_order(pieces: Pieces, scheme: str, *, steps: int = 400, seeds: Sequence[int] = SEEDS) -> list[float]:
    """Return each seed's accuracy on held-out stories. The model has no mask, and averages over its tokens."""
    training, held_out = map(torch.tensor, _word_numbers())

    def make() -> SchemeModel:
        return SchemeModel(pieces, scheme, vocabulary=_VOCABULARY, dim=_DIM, longest=WORDS, outputs=1)

    def loss(model: SchemeModel) -> Tensor:
        runs, labels = _real_and_shuffled(training, _BATCH)
        return nn.functional.binary_cross_entropy_with_logits(_logit_of_real(model, runs), labels)

    models = train_each_seed(make, loss, scheme, steps, 1e-2, seeds)
    runs, labels = _real_and_shuffled(held_out, _TEST_RUNS)
    with torch.no_grad():
        return [float(((_logit_of_real(model, runs) > 0) == labels).float().mean()) for model in models]
