"""Model-written right answers. A function named `EXERCISE__STYLE` must pass EXERCISE."""

import itertools
import math

import torch


def dot_product_moments__loop(q, k):
    scores = [torch.dot(a, b) for a, b in zip(q, k, strict=True)]
    mean = sum(scores) / len(scores)
    return mean, sum((score - mean) ** 2 for score in scores) / (len(scores) - 1)


def dot_product_moments__diagonal(queries, keys):
    return torch.var_mean((queries @ keys.T).diag())[::-1]


def attention_entropy__xlogy(weights):
    return -torch.xlogy(weights, weights).sum(-1) / math.log(2)


def attention_entropy__epsilon(weights):
    return (weights * torch.log2(1 / (weights + 1e-9))).sum(-1)


def attention_entropy__nansum(weights):
    return -(weights * weights.log2()).nansum(-1)


def softmax_jacobian__broadcast(scores):
    weights = torch.softmax(scores, -1)
    return weights.unsqueeze(-1) * (torch.eye(scores.shape[-1]) - weights.unsqueeze(-2))


def softmax_jacobian__loop(scores):
    a, keys = scores.log_softmax(-1).exp(), scores.shape[-1]
    table = torch.zeros(*scores.shape, keys)
    for i, j in itertools.product(range(keys), repeat=2):
        table[..., i, j] = a[..., i] * (1 - a[..., i]) if i == j else -a[..., i] * a[..., j]
    return table
