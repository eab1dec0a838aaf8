"""Chapter 02: a recurrent network, and the attention that lets its decoder look back."""

import math

import torch
from jaxtyping import Bool, Float
from torch import Tensor


def rnn_step(
    x: Float[Tensor, "batch dim"],
    h: Float[Tensor, "batch hidden"],
    w_x: Float[Tensor, "dim hidden"],
    w_h: Float[Tensor, "hidden hidden"],
    bias: Float[Tensor, " hidden"],
) -> Float[Tensor, "batch hidden"]:
    """Return the state that follows `h` on reading the token `x` (Elman 1990)."""
    return torch.tanh(x @ w_x + h @ w_h + bias)


def rnn_unroll(
    x: Float[Tensor, "batch tokens dim"],
    h_0: Float[Tensor, "batch hidden"],
    w_x: Float[Tensor, "dim hidden"],
    w_h: Float[Tensor, "hidden hidden"],
    bias: Float[Tensor, " hidden"],
) -> Float[Tensor, "batch tokens hidden"]:
    """Read the tokens from first to last, starting from `h_0`, and return the state after each."""
    h, states = h_0, []
    for token in x.unbind(dim=1):
        h = rnn_step(token, h, w_x, w_h, bias)
        states.append(h)
    return torch.stack(states, dim=1)


def bahdanau_scores(
    s: Float[Tensor, "batch decoder"],
    h: Float[Tensor, "batch tokens encoder"],
    w: Float[Tensor, "decoder inner"],
    u: Float[Tensor, "encoder inner"],
    v: Float[Tensor, " inner"],
) -> Float[Tensor, "batch tokens"]:
    """Score each encoder state in `h` against the decoder state `s` (Bahdanau et al. 2015, appendix A.1.2)."""
    wanted = (s @ w).unsqueeze(1)
    offered = h @ u
    return torch.tanh(wanted + offered) @ v


def bahdanau_weights(
    scores: Float[Tensor, "batch tokens"], mask: Bool[Tensor, "batch tokens"]
) -> Float[Tensor, "batch tokens"]:
    """Share a weight of 1 among each sentence's real tokens, which are those where `mask` is True."""
    real_scores = scores.masked_fill(~mask, -math.inf)
    return real_scores.softmax(dim=-1)


def bahdanau_context(
    s: Float[Tensor, "batch decoder"],
    h: Float[Tensor, "batch tokens encoder"],
    mask: Bool[Tensor, "batch tokens"],
    w: Float[Tensor, "decoder inner"],
    u: Float[Tensor, "encoder inner"],
    v: Float[Tensor, " inner"],
) -> tuple[Float[Tensor, "batch encoder"], Float[Tensor, "batch tokens"]]:
    """Return the context for one decoder step, and the weights that made it (Bahdanau et al. 2015, equation 5)."""
    weights = bahdanau_weights(bahdanau_scores(s, h, w, u, v), mask)
    context = (weights.unsqueeze(-1) * h).sum(dim=1)
    return context, weights
