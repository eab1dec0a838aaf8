"""Chapter 07: telling the opening words of a real sentence from the same words shuffled."""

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


def _openings(stories: Sequence[str]) -> list[list[str]]:
    """Return each long enough sentence's first words, without the capitals and punctuation that betray order."""
    sentences = (
        re.findall(r"[\w']+", each) for story in stories for each in re.split(r"[.!?]", story.lower())
    )
    return [words[:WORDS] for words in sentences if len(words) >= WORDS]


@cache
def _training_and_held_out() -> list[list[list[int]]]:
    """Number the words of both parts. Rare words share the number 0."""
    stories = load_stories()
    parts = _openings(stories[200:2200]), _openings(stories[:200])
    common = Counter(word for words in parts[0] for word in words).most_common(_VOCABULARY - 1)
    numbers = {word: number for number, (word, _) in enumerate(common, start=1)}
    return [[[numbers.get(word, 0) for word in words] for words in part] for part in parts]


def _with_shuffles(real: Tensor) -> tuple[Int[Tensor, "openings words"], Float[Tensor, " openings"]]:
    """Return the real openings labelled 1, then a shuffle of each labelled 0."""
    shuffled = real.gather(1, torch.rand(real.shape).argsort())
    return torch.cat([real, shuffled]), torch.cat([torch.ones(len(real)), torch.zeros(len(real))])


def _logit_of_real(model: SchemeModel, openings: Tensor) -> Float[Tensor, " openings"]:
    return model(openings).mean(dim=(1, 2))


@experiment()
def learn_order(
    pieces: Pieces, scheme: str, *, steps: int = 800, seeds: Sequence[int] = SEEDS
) -> list[float]:
    """Return each seed's accuracy on held-out stories. The model has no mask, and averages over its tokens."""
    training, held_out = map(torch.tensor, _training_and_held_out())

    def make() -> SchemeModel:
        return SchemeModel(pieces, scheme, vocabulary=_VOCABULARY, dim=_DIM, longest=WORDS, outputs=1)

    def loss(model: SchemeModel) -> Tensor:
        openings, labels = _with_shuffles(training[torch.randint(len(training), (_BATCH,))])
        return nn.functional.binary_cross_entropy_with_logits(_logit_of_real(model, openings), labels)

    models = train_each_seed(make, loss, scheme, steps, 1e-2, seeds)
    openings, labels = _with_shuffles(held_out)
    with torch.no_grad():
        return [float(((_logit_of_real(model, openings) > 0) == labels).float().mean()) for model in models]
