"""Chapter 03: soft and hard attention over an image, and how to train through a random choice."""

import torch
from jaxtyping import Float, Int
from torch import Tensor


def caption_step(
    word: Int[Tensor, " batch"],
    glimpse: Float[Tensor, "batch channels"],
    state: Float[Tensor, "batch dim"],
    embedding: Float[Tensor, "vocabulary dim"],
    w_glimpse: Float[Tensor, "channels dim"],
    w_state: Float[Tensor, "dim dim"],
    w_out: Float[Tensor, "dim vocabulary"],
) -> tuple[Float[Tensor, "batch vocabulary"], Float[Tensor, "batch dim"]]:
    """Take in the previous word and a glimpse of the image. Return the next word's logits and the new state."""
    new_state = torch.tanh(embedding[word] + glimpse @ w_glimpse + state @ w_state)
    return new_state @ w_out, new_state


def soft_glimpse(
    weights: Float[Tensor, "batch regions"], feature_map: Float[Tensor, "batch channels height width"]
) -> Float[Tensor, "batch channels"]:
    """Average each image's regions with its own weights (Xu et al. 2015, section 4.2)."""
    regions = feature_map.flatten(2)
    return (regions * weights.unsqueeze(1)).sum(dim=-1)


def location_scores(
    state: Float[Tensor, "batch dim"],
    w_location: Float[Tensor, "dim regions"],
    b_location: Float[Tensor, " regions"],
) -> Float[Tensor, "batch regions"]:
    """Score each region by its place."""
    return state @ w_location + b_location


def content_scores(
    state: Float[Tensor, "batch dim"],
    feature_map: Float[Tensor, "batch channels height width"],
    w_query: Float[Tensor, "dim channels"],
) -> Float[Tensor, "batch regions"]:
    """Score each region by how well its features match a query made from the state."""
    query = state @ w_query
    regions = feature_map.flatten(2)
    return (regions * query.unsqueeze(2)).sum(dim=1)


def sample_regions(weights: Float[Tensor, "batch regions"]) -> Int[Tensor, " batch"]:
    """Draw one region's number for each row, with that row's weights as the probabilities."""
    return torch.multinomial(weights, num_samples=1).squeeze(1)


def reinforce_loss(
    scores: Float[Tensor, "tries steps regions"],
    choices: Int[Tensor, "tries steps"],
    rewards: Float[Tensor, " tries"],
    baselines: Float[Tensor, " tries"],
) -> Float[Tensor, ""]:
    """Return a loss whose gradient is minus the REINFORCE estimate (Williams 1992)."""
    log_weights = scores.log_softmax(dim=-1)
    log_chosen = log_weights.gather(-1, choices.unsqueeze(-1)).squeeze(-1)
    # The advantage says how hard to push. It is not itself something to improve.
    advantages = (rewards - baselines).detach()
    return -(advantages * log_chosen.sum(dim=1)).mean()


def leave_one_out(rewards: Float[Tensor, "scenes tries"]) -> Float[Tensor, "scenes tries"]:
    """Give each try a baseline: the mean reward of the other tries at the same scene."""
    others_total = rewards.sum(dim=1, keepdim=True) - rewards
    return others_total / (rewards.shape[1] - 1)
