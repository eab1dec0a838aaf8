"""Model-written right answers. A function named `EXERCISE__STYLE` must pass EXERCISE."""

import math

import numpy as np
import torch
import torch.nn.functional as F

from attnlab.arrays import row_softmax


def hardmax__compare(x, dim=-1):
    return (x == x.max(dim=dim, keepdim=True).values).float()


def hardmax__one_hot(scores, axis=-1):
    return F.one_hot(scores.argmax(axis), scores.shape[axis]).movedim(-1, axis).to(scores.dtype)


def softmax__logsumexp(x, dim=-1):
    return torch.exp(x - torch.logsumexp(x, dim, keepdim=True))


def softmax__detached_max_and_epsilon(x, dim=-1):
    powers = torch.exp(x - x.max(dim, keepdim=True)[0].detach())
    return powers / (powers.sum(dim, keepdim=True) + 1e-9)


def softmax__loop(x, dim=-1):
    moved = x.movedim(dim, -1)
    rows = []
    for row in moved.reshape(-1, moved.shape[-1]):
        powers = math.e ** (row - max(row))
        rows.append(powers / sum(powers))
    return torch.stack(rows).reshape(moved.shape).movedim(-1, dim)


def soft_lookup__loop(query, keys, values):
    weights = torch.softmax(torch.stack([torch.dot(query, key) for key in keys]), 0)
    return sum(weight * value for weight, value in zip(weights, values, strict=True))


def soft_lookup__broadcast(query, keys, values):
    print("scores", (query * keys).sum(1))
    return (F.softmax((query * keys).sum(1), dim=0)[:, None] * values).sum(0)


def attention_numpy__by_hand(q, k, v):
    powers = np.exp(np.dot(q, k.T) / np.sqrt(q.shape[1]))
    return np.dot(powers / powers.sum(axis=1, keepdims=True), v)


def attention_numpy__einsum(q, k, v):
    return np.einsum("ij,jv->iv", row_softmax(np.einsum("id,jd->ij", q * len(q[0]) ** -0.5, k)), v)


def self_attention__einsum_rsqrt(x, w_q, w_k, w_v):
    scale = torch.tensor(float(w_q.shape[1])).rsqrt()
    scores = torch.einsum("id,dk,ek,je->ij", x, w_q * scale, w_k, x)
    return scores.softmax(1) @ x @ w_v


def self_attention__token_by_token(tokens, a, b, c):
    outputs = torch.zeros(len(tokens), c.shape[1])
    for i, token in enumerate(tokens):
        scores = (tokens @ b) @ (token @ a)
        scores /= np.sqrt(a.shape[1])
        outputs[i] = torch.nn.Softmax(dim=0)(scores) @ (tokens @ c)
    return outputs


def self_attention__float64(x, w_q, w_k, w_v):
    q, k, v = (x.double() @ w.double() for w in (w_q, w_k, w_v))
    return torch.softmax(q @ k.t() / q.size(-1) ** 0.5, -1) @ v
