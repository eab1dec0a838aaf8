"""Chapter 04: from a dictionary lookup to self-attention."""

import math

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from attnlab.arrays import row_softmax


def hardmax(x: Float[Tensor, "*shape"], dim: int = -1) -> Float[Tensor, "*shape"]:
    """Return 1 at the largest score along `dim` and 0 everywhere else."""
    winner = x.argmax(dim, keepdim=True)
    return torch.zeros_like(x).scatter(dim, winner, 1.0)


def softmax(x: Float[Tensor, "*shape"], dim: int = -1) -> Float[Tensor, "*shape"]:
    """Turn scores into positive weights that sum to 1 along `dim`, however large the scores are."""
    # The shift cancels in the ratio, and leaves exp nothing above 0 to overflow on.
    shifted = x - x.amax(dim, keepdim=True)
    powers = shifted.exp()
    return powers / powers.sum(dim, keepdim=True)


def soft_lookup(
    query: Float[Tensor, " d_k"],
    keys: Float[Tensor, "entries d_k"],
    values: Float[Tensor, "entries d_v"],
) -> Float[Tensor, " d_v"]:
    """Blend the values, giving most weight to those whose keys best match the query."""
    scores = keys @ query
    weights = softmax(scores)
    return weights @ values


def attention_numpy(
    q: Float[np.ndarray, "queries d_k"],
    k: Float[np.ndarray, "keys d_k"],
    v: Float[np.ndarray, "keys d_v"],
) -> Float[np.ndarray, "queries d_v"]:
    """Scaled dot-product attention on NumPy arrays."""
    return row_softmax(q @ k.T / math.sqrt(k.shape[-1])) @ v


def self_attention(
    x: Float[Tensor, "tokens dim"],
    w_q: Float[Tensor, "dim d_k"],
    w_k: Float[Tensor, "dim d_k"],
    w_v: Float[Tensor, "dim d_v"],
) -> Float[Tensor, "tokens d_v"]:
    """Let every token look up every token, itself included (Vaswani et al. 2017, equation 1)."""
    q, k, v = x @ w_q, x @ w_k, x @ w_v
    scores = q @ k.T / math.sqrt(k.shape[-1])
    weights = softmax(scores, dim=-1)
    return weights @ v
