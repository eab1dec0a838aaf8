"""Chapter 07: telling attention where each token stands. Positions count from 0."""

import math

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from attnlab.multi_head import attention, merge_heads, split_heads


def add_positions(
    x: Float[Tensor, "batch tokens dim"], table: Float[Tensor, "rows dim"], start: int = 0
) -> Float[Tensor, "batch tokens dim"]:
    """Add to each token the table's row for its position. Every sequence begins at position `start`."""
    # Not a slice: one that ran off the table's end could leave a single row, and broadcast it silently.
    positions = start + torch.arange(x.shape[1], device=table.device)
    return x + table[positions]


def sinusoidal_positions(length: int, dim: int) -> Float[Tensor, "length dim"]:
    """Return the code of each position from 0 to `length` - 1 (Vaswani et al. 2017, section 3.5)."""
    # In float32, an angle in the thousands would keep only three or four decimal places.
    even_columns = torch.arange(0, dim, 2, dtype=torch.float64)
    frequencies = 10000 ** (-even_columns / dim)
    angles = torch.arange(length)[:, None] * frequencies
    pairs = torch.stack([angles.sin(), angles.cos()], dim=-1)
    return pairs.flatten(-2).float()


def offset_matrix(offset: int, dim: int) -> Float[Tensor, "dim dim"]:
    """Return the matrix that, on the right of any position's sinusoidal code, moves it `offset` places on."""
    angles = [offset / 10000 ** (column / dim) for column in range(0, dim, 2)]
    blocks = [[[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]] for angle in angles]
    return torch.block_diag(*torch.tensor(blocks))


def relative_bias(
    table: Float[Tensor, "heads 2*reach+1"], tokens: int
) -> Float[Tensor, "heads tokens tokens"]:
    """Return what each head adds to each query's score for each key, which depends only on their offset."""
    reach = table.shape[1] // 2
    position = torch.arange(tokens, device=table.device)
    offsets = position[None, :] - position[:, None]
    return table[:, offsets.clamp(-reach, reach) + reach]


def rope(
    x: Float[Tensor, "*batch tokens dim"], positions: Int[Tensor, " tokens"], base: float = 10000.0
) -> Float[Tensor, "*batch tokens dim"]:
    """Turn each pair of adjacent features by an angle that grows with its position (Su et al. 2021)."""
    dim = x.shape[-1]
    # The angles are in float64 whatever x is, so that they stay accurate at large positions.
    even_columns = torch.arange(0, dim, 2, dtype=torch.float64, device=positions.device)
    frequencies = base ** (-even_columns / dim)
    angles = positions[:, None] * frequencies
    cos, sin = angles.cos().to(x), angles.sin().to(x)
    a, b = x[..., 0::2], x[..., 1::2]
    turned = [a * cos - b * sin, a * sin + b * cos]
    return torch.stack(turned, dim=-1).flatten(-2)


def rope_attention(
    x: Float[Tensor, "batch tokens dim"],
    w_qkv: Float[Tensor, "dim 3*dim"],
    w_out: Float[Tensor, "dim dim"],
    num_heads: int,
    mask: Bool[Tensor, "*batch tokens tokens"] | None = None,
) -> Float[Tensor, "batch tokens dim"]:
    """Multi-head self-attention with rotary positions."""
    q, k, v = (split_heads(part, num_heads) for part in (x @ w_qkv).chunk(3, dim=-1))
    positions = torch.arange(x.shape[1], device=x.device)
    q, k = rope(q, positions), rope(k, positions)
    heads = attention(q, k, v, None if mask is None else mask.unsqueeze(-3))
    return merge_heads(heads) @ w_out
