"""Chapter 05: how scores, weights and gradients change with the width D."""

import math
import timeit
from collections.abc import Callable, Mapping, Sequence

import torch
from jaxtyping import Float
from torch import Tensor

from attnlab.data import load_fashion_mnist
from attnlab.experiments.seeds import SEEDS
from attnlab.training import progress_bar

Moments = Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]
# From a number of samples, a width and a generator, to that many queries and keys.
Pairs = Callable[[int, int, torch.Generator], tuple[Tensor, Tensor]]
# A row per seed, and a column per width.
Sweep = Float[Tensor, "seeds widths"]

WIDTHS = (1, 4, 16, 64, 256)
KEYS = 8
SCALES: Mapping[str, Callable[[int], float]] = {"not scaled": lambda _: 1, "÷ √D": math.sqrt, "÷ D": float}
_SAMPLES = 4000
_FEWEST_SAMPLES = 50
_ROWS = 200
_SECONDS_PER_SWEEP = 8


def independent(samples: int, width: int, generator: torch.Generator) -> tuple[Tensor, Tensor]:
    q, k = torch.randn(2, samples, width, generator=generator)
    return q, k


def matching(samples: int, width: int, generator: torch.Generator) -> tuple[Tensor, Tensor]:
    q, _ = independent(samples, width, generator)
    return q, q.clone()


def photographs() -> Pairs:
    """Take the same randomly chosen pixels of two unrelated pictures, each pixel at mean 0 and variance 1."""
    images, _ = load_fashion_mnist("test")
    # The border is nearly always black.
    pixels = torch.tensor(images[:, 4:24, 4:24]).flatten(1).float()
    pixels = (pixels - pixels.mean(0)) / pixels.std(0)

    def pairs(samples: int, width: int, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        chosen = pixels[:, torch.randperm(pixels.shape[1], generator=generator)[:width]]
        q, k = chosen[torch.randint(len(pixels), (2, samples), generator=generator)]
        return q, k

    return pairs


def score_moments(
    moments: Moments,
    pairs: Pairs,
    label: str,
    scale: Callable[[int], float] = math.sqrt,
    seeds: Sequence[int] = SEEDS,
) -> tuple[Sweep, Sweep]:
    """Return the mean and the variance of the scaled score."""
    samples = _affordable_samples(moments, len(seeds))

    def measure(width: int, generator: torch.Generator) -> Sequence[Tensor]:
        q, k = pairs(samples, width, generator)
        return moments(q / scale(width), k)

    return _sweep(measure, label, seeds)


def random_scores(rows: int, width: int, generator: torch.Generator) -> Float[Tensor, "rows keys"]:
    """Return the unscaled scores of `rows` random queries, each against random keys of its own."""
    q, k = (
        torch.randn(rows, width, 1, generator=generator),
        torch.randn(rows, KEYS, width, generator=generator),
    )
    return (k @ q)[..., 0]


def softmax_health(
    entropy: Callable[[Tensor], Tensor],
    jacobian: Callable[[Tensor], Tensor],
    label: str,
    seeds: Sequence[int] = SEEDS,
) -> tuple[Sweep, Sweep]:
    """Return the weights' mean entropy and the Jacobian's median size, under the scale that `label` names."""

    def measure(width: int, generator: torch.Generator) -> Sequence[Tensor]:
        scores = random_scores(_ROWS, width, generator) / SCALES[label](width)
        return entropy(scores.softmax(-1)).mean(), torch.linalg.matrix_norm(jacobian(scores)).median()

    return _sweep(measure, label, seeds)


def _sweep(
    measure: Callable[[int, torch.Generator], Sequence[Tensor]], label: str, seeds: Sequence[int]
) -> tuple[Sweep, Sweep]:
    results = []
    with progress_bar(len(seeds) * len(WIDTHS), label) as bar:
        for seed in seeds:
            generator = torch.Generator().manual_seed(seed)
            for width in WIDTHS:
                results.append([float(value) for value in measure(width, generator)])
                bar.update()
    first, second = torch.tensor(results).T.unflatten(1, (len(seeds), len(WIDTHS)))
    return first, second


def _affordable_samples(moments: Moments, runs: int) -> int:
    probe = independent(_FEWEST_SAMPLES, 64, torch.Generator().manual_seed(0))
    seconds_per_entry = min(timeit.repeat(lambda: moments(*probe), number=1, repeat=3)) / probe[0].numel()
    affordable = max(int(_SECONDS_PER_SWEEP / (seconds_per_entry * runs * sum(WIDTHS))), _FEWEST_SAMPLES)
    if affordable < _SAMPLES:
        print(
            f"Your function is right but slow, probably from a Python loop, so this uses {affordable} "
            f"samples, not {_SAMPLES}."
        )
    return min(affordable, _SAMPLES)
