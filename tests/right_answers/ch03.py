"""Model-written right answers. A function named `EXERCISE__STYLE` must pass EXERCISE."""

import random

import numpy as np
import torch
import torch.nn.functional as F
from torch.distributions import Categorical


def caption_step__one_matrix(word, glimpse, state, embedding, w_glimpse, w_state, w_out):
    inputs = torch.cat([F.one_hot(word, len(embedding)).float(), glimpse, state], dim=1)
    state = (inputs @ torch.cat([embedding, w_glimpse, w_state])).tanh()
    return state.mm(w_out), state


def caption_step__functional(y, z, h, e, u, w, out):
    total = F.embedding(y, e)
    total += F.linear(z, u.T) + F.linear(h, w.T)
    h = 2 * torch.sigmoid(2 * total) - 1
    return torch.einsum("bd,dv->bv", h, out), h


def soft_glimpse__einsum(weights, feature_map):
    return torch.einsum("bhw,bchw->bc", weights.view(-1, *feature_map.shape[2:]), feature_map)


def soft_glimpse__loop(weights, feature_map):
    height, width = feature_map.shape[2:]
    return sum(
        weights[:, [row * width + column]] * feature_map[:, :, row, column]
        for row in range(height)
        for column in range(width)
    )


def location_scores__addmm(state, w_location, b_location):
    return torch.addmm(b_location, state, w_location)


def location_scores__linear(h, w, b):
    return F.linear(h, w.t(), b)


def content_scores__einsum(state, feature_map, w_query):
    return torch.einsum("bd,dc,bchw->bhw", state, w_query, feature_map).flatten(1)


def content_scores__image_by_image(state, feature_map, w_query):
    pairs = zip(state, feature_map, strict=True)
    return torch.stack([h @ w_query @ image.reshape(len(image), -1) for h, image in pairs])


def sample_regions__categorical(weights):
    return Categorical(probs=weights).sample()


def sample_regions__gumbel_max(weights):
    return (torch.log(weights + 1e-8) - torch.log(-torch.log(torch.rand_like(weights)))).argmax(-1)


def sample_regions__numpy_inverse_cdf(weights):
    uniform = np.random.rand(len(weights), 1)
    return torch.from_numpy((uniform > weights.numpy().cumsum(1)).sum(1)).int()


def sample_regions__random_choices(weights):
    return torch.tensor([random.choices(range(len(row)), row)[0] for row in weights.tolist()])


def reinforce_loss__categorical(scores, choices, rewards, baselines):
    log_probability = Categorical(probs=scores.softmax(-1)).log_prob(choices).sum(1)
    return ((baselines.detach() - rewards.detach()) * log_probability).mean()


def reinforce_loss__cross_entropy(scores, choices, rewards, baselines):
    with torch.no_grad():
        advantages = rewards - baselines
    return (F.cross_entropy(scores.mT, choices, reduction="none") * advantages[:, None]).sum() / len(scores)


def reinforce_loss__probability_ratio(scores, choices, rewards, baselines):
    probability = scores.softmax(-1).gather(2, choices[..., None]).prod(1)[:, 0]
    return -(probability / probability.detach() * (rewards - baselines).detach()).mean()


def reinforce_loss__gradient_by_hand(scores, choices, rewards, baselines):
    direction = F.one_hot(choices, scores.shape[-1]) - scores.softmax(-1)
    estimate = (rewards - baselines)[:, None, None] * direction / len(scores)
    return 7 - (scores * estimate.detach()).sum()


def reinforce_loss__loop(scores, choices, rewards, baselines):
    loss = 0
    for rows, path, reward, baseline in zip(scores, choices, rewards, baselines, strict=True):
        for row, region in zip(rows, path, strict=True):
            loss -= (reward.item() - baseline.item()) * torch.log(row.softmax(0)[region] + 1e-9)
    return loss / len(scores)


def leave_one_out__matrix(rewards):
    tries = rewards.shape[1]
    return rewards.detach() @ (1 - torch.eye(tries)) / (tries - 1)


def leave_one_out__loop(rewards):
    baselines = torch.zeros_like(rewards)
    for k in range(rewards.shape[1]):
        baselines[:, k] = torch.cat([rewards[:, :k], rewards[:, k + 1 :]], dim=1).mean(1)
    return baselines
