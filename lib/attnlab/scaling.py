"""Chapter 05: measuring how large dot products get, and what that does to softmax."""

import torch
from jaxtyping import Float
from torch import Tensor


def dot_product_moments(
    q: Float[Tensor, "samples dim"], k: Float[Tensor, "samples dim"]
) -> tuple[Float[Tensor, ""], Float[Tensor, ""]]:
    """Estimate the mean and the variance of q · k from sampled pairs, one pair per row."""
    scores = (q * k).sum(dim=-1)
    return scores.mean(), scores.var()


def attention_entropy(weights: Float[Tensor, "*rows keys"]) -> Float[Tensor, "*rows"]:
    """Return each row's entropy in bits: 0 if one key has all the weight, log₂(keys) if all share it equally."""
    # A weight of 0 adds nothing, but 0 · log 0 would be NaN. log 1 is a harmless stand-in.
    logs = torch.where(weights > 0, weights, 1.0).log2()
    return -(weights * logs).sum(dim=-1)


def softmax_jacobian(scores: Float[Tensor, "*rows keys"]) -> Float[Tensor, "*rows keys keys"]:
    """Return, at [..., i, j], the derivative of weight i with respect to score j."""
    weights = scores.softmax(dim=-1)
    return torch.diag_embed(weights) - weights[..., :, None] * weights[..., None, :]
