"""Thin modules that hold weights and are handed the function that uses them."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

# With the arguments of `attnlab.multi_head.multi_head_attention`.
MultiHeadAttention = Callable[[Tensor, Tensor, Tensor, int, Tensor | None], Tensor]


def random_matrix(rows: int, columns: int) -> nn.Parameter:
    """Return weights that leave what they multiply somewhat smaller, so that softmax starts out nearly flat."""
    return nn.Parameter(0.5 * torch.randn(rows, columns) * rows**-0.5)


class SelfAttention(nn.Module):
    def __init__(self, attend: MultiHeadAttention, dim: int, num_heads: int) -> None:
        super().__init__()
        self.attend = attend
        self.num_heads = num_heads
        self.w_qkv = random_matrix(dim, 3 * dim)
        self.w_out = random_matrix(dim, dim)

    def forward(self, x: Tensor, mask: Tensor | None = None) -> Tensor:
        return self.attend(x, self.w_qkv, self.w_out, self.num_heads, mask)
