"""Chapter 07: a next-character model of real stories, tested on longer windows than it was trained on."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from jaxtyping import Float
from torch import Tensor, nn

from attnlab.experiments.characters import ALPHABET_SIZE, training_and_held_out, windows
from attnlab.experiments.position_schemes import Pieces, SchemeModel
from attnlab.experiments.seeds import SEEDS, experiment, train_each_seed

TRAINING_LENGTH = 32
TEST_LENGTH = 128
_DIM = 64
_BATCH = 16
_TEST_BATCHES = 16


@dataclass(frozen=True)
class Result:
    """The cross-entropy at each position of long windows from held-out stories."""

    whole_past: Float[Tensor, "seeds positions"]
    # With each query limited to its last TRAINING_LENGTH keys.
    recent_past: Float[Tensor, "seeds positions"]


def _losses(
    model: SchemeModel, batch: tuple[Tensor, Tensor], mask: Tensor
) -> Float[Tensor, "batch positions"]:
    inputs, targets = batch
    logits = model(inputs, mask)
    return nn.functional.cross_entropy(logits.flatten(0, 1), targets.flatten(), reduction="none").view_as(
        targets
    )


@experiment()
def train_short_test_long(
    pieces: Pieces,
    causal_mask: Callable[[int], Tensor],
    scheme: str,
    *,
    steps: int = 600,
    seeds: Sequence[int] = SEEDS,
) -> Result:
    """A learned table gets TEST_LENGTH rows, of which training reaches only the first TRAINING_LENGTH."""
    training, held_out = training_and_held_out()
    short_mask, long_mask = causal_mask(TRAINING_LENGTH), causal_mask(TEST_LENGTH)

    def make() -> SchemeModel:
        return SchemeModel(
            pieces, scheme, vocabulary=ALPHABET_SIZE, dim=_DIM, longest=TEST_LENGTH, outputs=ALPHABET_SIZE
        )

    def loss(model: SchemeModel) -> Tensor:
        return _losses(model, windows(training, _BATCH, TRAINING_LENGTH), short_mask).mean()

    # Drawn before training, from a fixed seed, so that every scheme is tested on the same windows.
    torch.manual_seed(0)
    batches = [windows(held_out, _BATCH, TEST_LENGTH) for _ in range(_TEST_BATCHES)]
    models = train_each_seed(make, loss, scheme, steps, 1e-2, seeds)

    @torch.no_grad()
    def test(mask: Tensor) -> Float[Tensor, "seeds positions"]:
        by_model = [torch.cat([_losses(model, batch, mask) for batch in batches]) for model in models]
        return torch.stack(by_model).mean(dim=1).cpu()

    return Result(test(long_mask), test(long_mask.triu(1 - TRAINING_LENGTH)))
