"""Chapter 03: REINFORCE's estimates for a hard captioner, beside the exact gradient.

The gradient is that of one scene's expected reward, with respect to a number added to each region's score at
each step. The caption is cut short, so that every path through the regions can be tried.
"""

import copy
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from jaxtyping import Float
from torch import Tensor

from attnlab.experiments.captioners import TRIES, Captioner, Function, Reading, baselines_for, one_hot
from attnlab.experiments.fashion_scenes import PLACES, Scenes
from attnlab.experiments.seeds import experiment

WORDS_READ = 5
ESTIMATES = 4096
# Small enough that a loss written as a loop over tries still runs in seconds.
_ESTIMATES_AT_ONCE = 32


@dataclass(frozen=True)
class Gradients:
    """An estimate is the mean over `TRIES` tries, as in training. Both kinds come from the same tries."""

    exact: Float[Tensor, "seeds entries"]
    plain: Float[Tensor, "seeds estimates entries"]
    with_baseline: Float[Tensor, "seeds estimates entries"]


def total_variance(estimates: Float[Tensor, "seeds estimates entries"]) -> Float[Tensor, " seeds"]:
    return estimates.var(dim=1).sum(-1)


@torch.no_grad()
def _read(model: Captioner, scene: Scenes, tries: int) -> tuple[Reading, Float[Tensor, " tries"]]:
    caption = scene.captions[:, :WORDS_READ]
    reading = model(scene.images, caption, tries)
    return reading, reading.log_likelihood(caption.expand(tries, -1))


def _exact(model: Captioner, scene: Scenes) -> Float[Tensor, " entries"]:
    """Differentiate the sum over all paths of probability × reward. Nothing is sampled."""
    paths = torch.cartesian_prod(*[torch.arange(len(PLACES))] * WORDS_READ)
    guided, columns = copy.deepcopy(model), iter(paths.T)
    guided.look.share = lambda _scores: one_hot(next(columns))  # type: ignore[assignment]
    reading, rewards = _read(guided, scene, len(paths))
    offsets = torch.zeros(WORDS_READ, len(PLACES), requires_grad=True)
    probabilities = ((reading.scores + offsets).softmax(-1) * reading.shares).sum(-1).prod(-1)
    return torch.autograd.grad(probabilities @ rewards, offsets)[0].flatten()


def _estimate(
    model: Captioner, scene: Scenes, reinforce: Function, baseline: Function
) -> Float[Tensor, "2 estimates entries"]:
    reading, rewards = _read(model, scene, _ESTIMATES_AT_ONCE * TRIES)
    scores = reading.scores.requires_grad_()
    losses = [
        reinforce(scores, reading.choices, rewards, baselines_for(rewards, each)) for each in (None, baseline)
    ]
    by_try = torch.stack([-len(rewards) * torch.autograd.grad(loss, scores)[0] for loss in losses])
    return by_try.reshape(len(losses), _ESTIMATES_AT_ONCE, TRIES, -1).mean(dim=2)


@experiment()
def measure(models: Sequence[Captioner], reinforce: Function, baseline: Function) -> Gradients:
    """Give each hard captioner a test scene of its own."""
    exact, estimates = [], []
    for index, model in enumerate(models):
        torch.manual_seed(index)
        scene = Scenes.draw(1, "test")
        exact.append(_exact(model, scene))
        rounds = range(ESTIMATES // _ESTIMATES_AT_ONCE)
        estimates.append(torch.cat([_estimate(model, scene, reinforce, baseline) for _ in rounds], dim=1))
    plain, with_baseline = torch.stack(estimates, dim=1).cpu()
    return Gradients(torch.stack(exact).cpu(), plain, with_baseline)
