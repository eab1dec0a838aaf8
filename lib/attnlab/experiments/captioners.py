"""Chapter 03: a CNN and an RNN that caption the constructed scenes with no, soft or hard attention."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import torch
from jaxtyping import Float, Int
from torch import Tensor, nn

from attnlab.experiments.fashion_scenes import CAPTION_LENGTH, ITEM_STEPS, PLACES, START, WORDS, Scenes
from attnlab.experiments.seeds import SEEDS, experiment, train_each_seed
from attnlab.training import best_device

CHANNELS = 32
DIM = 64
TRIES = 4
STEPS = 1000
_BATCH = 32
_LEARNING_RATE = 4e-3
# At full size, softmax saturates on fixed places early in training, and attention stays stuck there.
_SCORE_SCALE = 0.05
_TEST_SCENES = 2000

Function = Callable[..., Tensor]
CaptionStep = Callable[..., tuple[Tensor, Tensor]]
Addressing = Literal["location", "content"]
# Turns one step's scores into each region's share of the glimpse.
Share = Callable[[Tensor], Tensor]


@dataclass(frozen=True)
class Reading:
    """What a captioner did at each step. One without attention has no regions to score."""

    logits: Float[Tensor, "batch steps vocabulary"]
    scores: Float[Tensor, "batch steps regions"]
    shares: Float[Tensor, "batch steps regions"]

    @property
    def words(self) -> Int[Tensor, "batch steps"]:
        return self.logits.argmax(-1)

    @property
    def choices(self) -> Int[Tensor, "batch steps"]:
        return self.shares.argmax(-1)

    def log_likelihood(self, captions: Int[Tensor, "batch steps"]) -> Float[Tensor, " batch"]:
        return -nn.functional.cross_entropy(self.logits.mT, captions, reduction="none").sum(1)


def _matrix(rows: int, columns: int) -> nn.Parameter:
    return nn.Parameter(torch.randn(rows, columns) / rows**0.5)


class _WholeImage(nn.Module):
    """Squeezes all four regions into one vector, which is the glimpse at every step."""

    def __init__(self) -> None:
        super().__init__()
        self.squeeze = nn.Linear(len(PLACES) * CHANNELS, CHANNELS)

    def forward(self, state: Tensor, feature_map: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        no_regions = state[:, :0]
        return self.squeeze(feature_map.flatten(1)), no_regions, no_regions


class Attention(nn.Module):
    """Returns a glimpse, with the regions' scores and their shares of it."""

    def __init__(self, glimpse: Function, score: Function, by: Addressing, share: Share) -> None:
        super().__init__()
        self.glimpse, self.score, self.by, self.share = glimpse, score, by, share
        self.weight = nn.Parameter(torch.zeros(DIM, CHANNELS if by == "content" else len(PLACES)))
        self.bias = nn.Parameter(torch.zeros(len(PLACES))) if by == "location" else None

    def forward(self, state: Tensor, feature_map: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        if self.by == "content":
            scores = _SCORE_SCALE * self.score(state, feature_map, self.weight)
        else:
            scores = _SCORE_SCALE * self.score(state, self.weight, self.bias)
        shares = self.share(scores)
        return self.glimpse(shares, feature_map), scores, shares


class Captioner(nn.Module):
    def __init__(self, step: CaptionStep, look: nn.Module) -> None:
        super().__init__()
        self.step, self.look = step, look
        # Strides equal to the kernels keep each region's features about its own quarter of the image.
        self.cnn = nn.Sequential(
            nn.Conv2d(1, 12, 4, stride=4), nn.ReLU(), nn.Conv2d(12, CHANNELS, 7, stride=7), nn.ReLU()
        )
        self.place = nn.Parameter(0.3 * torch.randn(CHANNELS, 2, 2))
        self.first_state = nn.Parameter(0.5 * torch.randn(DIM))
        self.embedding = nn.Parameter(0.5 * torch.randn(len(WORDS), DIM))
        self.w_glimpse, self.w_state = _matrix(CHANNELS, DIM), _matrix(DIM, DIM)
        self.w_out = _matrix(DIM, len(WORDS))

    def forward(self, images: Tensor, captions: Tensor | None = None, tries: int = 1) -> Reading:
        """Read each image `tries` times running. Feed it the words of `captions`, or else its own."""
        feature_map = (self.cnn(images) + self.place).repeat_interleave(tries, dim=0)
        state = self.first_state.expand(len(feature_map), -1)
        word = torch.full((len(feature_map),), START)
        history = []
        for step in range(CAPTION_LENGTH if captions is None else captions.shape[1]):
            glimpse, scores, shares = self.look(state, feature_map)
            logits, state = self.step(
                word, glimpse, state, self.embedding, self.w_glimpse, self.w_state, self.w_out
            )
            word = logits.argmax(-1) if captions is None else captions[:, step].repeat_interleave(tries)
            history.append((logits, scores, shares))
        return Reading(*(torch.stack(each, dim=1) for each in zip(*history, strict=True)))


def one_hot(choices: Int[Tensor, " batch"]) -> Float[Tensor, "batch regions"]:
    return nn.functional.one_hot(choices.long(), len(PLACES)).float().to(best_device())


@dataclass(frozen=True)
class Result:
    """Each list has an entry for each seed, measured on scenes made of items that training never saw."""

    models: list[Captioner]
    # The share of captions with every word right.
    captions_right: list[float]
    # The share of the glimpse that comes from an item's region, at the step that names it.
    on_item: list[float]


@torch.no_grad()
def _measure(models: list[Captioner]) -> Result:
    scenes = Scenes.draw(_TEST_SCENES, "test")
    readings: list[Reading] = [model(scenes.images) for model in models]
    captions_right = [float((each.words == scenes.captions).all(1).float().mean()) for each in readings]
    on_item = [
        float(each.shares[:, ITEM_STEPS].gather(2, scenes.regions[..., None]).mean())
        for each in readings
        if each.shares.numel()
    ]
    return Result(models, captions_right, on_item)


def _cross_entropy(model: Captioner) -> Tensor:
    scenes = Scenes.draw(_BATCH, "train")
    return -model(scenes.images, scenes.captions).log_likelihood(scenes.captions).mean()


def _learn(
    make: Callable[[], Captioner], loss: Function, label: str, steps: int, seeds: Sequence[int]
) -> Result:
    return _measure(train_each_seed(make, loss, label, steps, _LEARNING_RATE, seeds))


@experiment()
def learn_without_attention(step: CaptionStep, *, steps: int = STEPS, seeds: Sequence[int] = SEEDS) -> Result:
    return _learn(lambda: Captioner(step, _WholeImage()), _cross_entropy, "no attention", steps, seeds)


@experiment()
def learn_soft(
    step: CaptionStep,
    glimpse: Function,
    score: Function,
    *,
    by: Addressing,
    steps: int = STEPS,
    seeds: Sequence[int] = SEEDS,
) -> Result:
    def make() -> Captioner:
        return Captioner(step, Attention(glimpse, score, by, lambda scores: scores.softmax(-1)))

    return _learn(make, _cross_entropy, f"soft, by {by}", steps, seeds)


@experiment()
def learn_hard(
    step: CaptionStep,
    glimpse: Function,
    score: Function,
    sample: Function,
    reinforce: Function,
    baseline: Function | None,
    *,
    steps: int = STEPS,
    seeds: Sequence[int] = SEEDS,
) -> Result:
    """Address by content. With `baseline=None`, every baseline is 0."""

    def share(scores: Tensor) -> Tensor:
        # A sampler may use NumPy, which cannot read a GPU's tensors.
        with torch.device("cpu"):
            choices = sample(scores.detach().softmax(-1).cpu())
        return one_hot(choices)

    def loss(model: Captioner) -> Tensor:
        scenes = Scenes.draw(_BATCH, "train")
        reading = model(scenes.images, scenes.captions, TRIES)
        rewards = reading.log_likelihood(scenes.captions.repeat_interleave(TRIES, dim=0))
        baselines = baselines_for(rewards.detach(), baseline)
        surrogate = reinforce(reading.scores, reading.choices, rewards.detach(), baselines)
        # The surrogate's value means nothing, so the progress bar is left to show the cross-entropy.
        return -rewards.mean() + (surrogate - surrogate.detach())

    label = "hard" if baseline else "hard, no baseline"
    return _learn(
        lambda: Captioner(step, Attention(glimpse, score, "content", share)), loss, label, steps, seeds
    )


def baselines_for(rewards: Float[Tensor, " tries"], baseline: Function | None) -> Float[Tensor, " tries"]:
    """Each run of `TRIES` rewards belongs to one scene."""
    return baseline(rewards.view(-1, TRIES)).flatten() if baseline else torch.zeros_like(rewards)


@experiment()
@torch.no_grad()
def describe(result: Result, image: Float[Tensor, "1 56 56"]) -> Reading:
    """Let the first seed's model caption one image, in the same way on every call."""
    torch.manual_seed(0)
    return result.models[0](image[None].to(best_device()))
