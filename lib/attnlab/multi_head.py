"""Chapter 06: masks, heads, cross-attention and shared key/value heads.

A mask is boolean, and True where a query may attend. Every query needs at least one allowed key.
"""

import math

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor


def attention(
    q: Float[Tensor, "*batch queries d_k"],
    k: Float[Tensor, "*batch keys d_k"],
    v: Float[Tensor, "*batch keys d_v"],
    mask: Bool[Tensor, "*#batch #queries #keys"] | None = None,
) -> Float[Tensor, "*batch queries d_v"]:
    """Scaled dot-product attention over the keys that `mask` allows (Vaswani et al. 2017, equation 1)."""
    scores = q @ k.transpose(-2, -1) / math.sqrt(k.shape[-1])
    if mask is not None:
        scores = scores.masked_fill(~mask, -math.inf)
    weights = scores.softmax(dim=-1)
    return weights @ v


def causal_mask(tokens: int) -> Bool[Tensor, "tokens tokens"]:
    """Allow each query to see its own token and those before it."""
    position = torch.arange(tokens)
    return position[None, :] <= position[:, None]


def padding_mask(
    lengths: Int[Tensor, " batch"], queries: int, keys: int
) -> Bool[Tensor, "batch queries keys"]:
    """Allow every query of sequence b to see the first `lengths[b]` keys, and none of the padding."""
    is_real = torch.arange(keys, device=lengths.device) < lengths[:, None]
    return is_real[:, None, :].repeat(1, queries, 1)


def split_heads(
    x: Float[Tensor, "batch tokens dim"], num_heads: int
) -> Float[Tensor, "batch heads tokens head_dim"]:
    """Give each head its own slice of every token's features."""
    return x.unflatten(-1, (num_heads, -1)).transpose(1, 2)


def merge_heads(x: Float[Tensor, "batch heads tokens head_dim"]) -> Float[Tensor, "batch tokens dim"]:
    """Lay each token's heads side by side again, undoing `split_heads`."""
    return x.transpose(1, 2).flatten(2)


def multi_head_attention(
    x: Float[Tensor, "batch tokens dim"],
    w_qkv: Float[Tensor, "dim 3*dim"],
    w_out: Float[Tensor, "dim dim"],
    num_heads: int,
    mask: Bool[Tensor, "*batch tokens tokens"] | None = None,
) -> Float[Tensor, "batch tokens dim"]:
    """Self-attention with `num_heads` heads (Vaswani et al. 2017, section 3.2.2)."""
    q, k, v = (split_heads(part, num_heads) for part in (x @ w_qkv).chunk(3, dim=-1))
    if mask is not None:
        mask = mask.unsqueeze(-3)  # an axis of size 1 for the heads, which all share the mask
    heads = attention(q, k, v, mask)
    return merge_heads(heads) @ w_out


def cross_attention(
    x: Float[Tensor, "batch queries dim"],
    context: Float[Tensor, "batch keys context_dim"],
    w_q: Float[Tensor, "dim dim"],
    w_kv: Float[Tensor, "context_dim 2*dim"],
    w_out: Float[Tensor, "dim dim"],
    num_heads: int,
    mask: Bool[Tensor, "*batch queries keys"] | None = None,
) -> Float[Tensor, "batch queries dim"]:
    """Multi-head attention in which the tokens of `x` look up the tokens of `context`."""
    q = split_heads(x @ w_q, num_heads)
    k, v = (split_heads(part, num_heads) for part in (context @ w_kv).chunk(2, dim=-1))
    heads = attention(q, k, v, None if mask is None else mask.unsqueeze(-3))
    return merge_heads(heads) @ w_out


def grouped_query_attention(
    q: Float[Tensor, "batch heads queries d_k"],
    k: Float[Tensor, "batch kv_heads keys d_k"],
    v: Float[Tensor, "batch kv_heads keys d_v"],
    mask: Bool[Tensor, "*#batch_heads #queries #keys"] | None = None,
) -> Float[Tensor, "batch heads queries d_v"]:
    """Attention in which neighbouring query heads share a key/value head (Ainslie et al. 2023)."""
    group_size = q.shape[1] // k.shape[1]
    k, v = (shared.repeat_interleave(group_size, dim=1) for shared in (k, v))
    return attention(q, k, v, mask)
