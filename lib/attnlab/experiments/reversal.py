"""Chapter 02: a constructed task, reversing random letters, in which nothing can be guessed or compressed."""

from collections.abc import Sequence
from dataclasses import dataclass
from string import ascii_lowercase

import torch
from torch import Tensor

from attnlab.experiments.encoder_decoder import Attend, EncoderDecoder, Tokens, fit
from attnlab.experiments.seeds import SEEDS, experiment
from attnlab.tatoeba import SPECIAL_TOKENS, Vocabulary

LENGTHS = (3, 6, 9, 12)
EXAMPLE = "lumberjacks"
_LETTERS = Vocabulary([tuple(ascii_lowercase)])
_BATCH = 48
_TEST_STRINGS = 500


@dataclass(frozen=True)
class Result:
    # The share of new strings with every letter right: a row for each seed, a column for each of LENGTHS.
    accuracy: list[list[float]]
    parameters: int
    # What the first seed's model makes of EXAMPLE, and where it looks, if it can.
    written: str
    weights: Tensor | None


def _draw(count: int, length: int) -> tuple[Tokens, Tokens]:
    letters = torch.randint(len(SPECIAL_TOKENS), len(_LETTERS), (count, length))
    return letters, letters.flip(1)


def _training_batch() -> tuple[Tokens, Tokens]:
    return _draw(_BATCH, int(torch.randint(1, max(LENGTHS) + 1, ())))


def _accuracy(model: EncoderDecoder, length: int) -> float:
    source, target = _draw(_TEST_STRINGS, length)
    return float((model.write(source, length) == target).all(dim=1).float().mean())


@experiment()
def learn_to_reverse(
    attend: Attend | None, *, width: int, steps: int = 900, seeds: Sequence[int] = SEEDS
) -> Result:
    """Train on fresh strings of every length up to the longest tested. The decoder is told the length."""
    models = []
    for seed in seeds:
        torch.manual_seed(seed)
        models.append(EncoderDecoder(attend, len(_LETTERS), len(_LETTERS), width))
    label = f"{'attention' if attend else 'one vector'}, width {width}"
    fit(models, _training_batch, label, steps, learning_rate=1e-2, max_seconds=75)

    first, example = models[0], _LETTERS.encode([tuple(EXAMPLE)])[:, : len(EXAMPLE)]
    written = first.write(example, len(EXAMPLE))
    return Result(
        [[_accuracy(model, length) for length in LENGTHS] for model in models],
        sum(weights.numel() for weights in first.parameters()),
        "".join(_LETTERS.decode(written[0].tolist())),
        first.align(example, written)[0] if attend else None,
    )
