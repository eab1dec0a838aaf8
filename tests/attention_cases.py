"""Seeded random arguments for attention, and the measure of accuracy that `flash_attention` is held to."""

import math
import random
from dataclasses import dataclass

import torch
from torch.nn.functional import scaled_dot_product_attention

# On both sides of every vector width and tile size.
LENGTHS = (1, 1, 2, 3, 4, 5, 8, 15, 16, 17, 31, 47, 48, 49, 63, 64, 65, 97, 128, 130, 200)
WIDTHS = (1, 3, 4, 8, 13, 16, 21, 24, 32, 40, 64, 72, 128)
RESULTS = ("out", "grad_q", "grad_k", "grad_v", "grad_mask")


@dataclass
class Case:
    q: torch.Tensor
    k: torch.Tensor
    v: torch.Tensor
    grad_out: torch.Tensor
    mask: torch.Tensor | None
    options: dict

    def results(self, attend, dtype=None):
        """The output, and then the gradient of each input that has one."""
        tensors = [x.detach().to(dtype or x.dtype).requires_grad_() for x in (self.q, self.k, self.v)]
        mask = self.mask
        if mask is not None and mask.is_floating_point():
            mask = mask.detach().to(dtype or mask.dtype).requires_grad_(mask.requires_grad)
        out = attend(*tensors, mask, **self.options)
        inputs = [*tensors, mask] if mask is not None and mask.requires_grad else tensors
        return out.detach(), *torch.autograd.grad(out, inputs, self.grad_out.to(out.dtype))


def plain_case(queries, keys, width=16, heads=2, kv_heads=None, mask=None, **options):
    generator = torch.Generator().manual_seed(0)
    sizes = ((heads, queries), (kv_heads or heads, keys), (kv_heads or heads, keys), (heads, queries))
    tensors = (torch.randn(1, *size, width, generator=generator) for size in sizes)
    return Case(*tensors, mask, {"enable_gqa": kv_heads is not None, **options})


def random_case(seed, lengths=LENGTHS, dtype=torch.float32):
    choice = random.Random(seed).choice
    generator = torch.Generator().manual_seed(seed)

    def laid_out(x):
        layouts = (
            lambda: x,
            lambda: x.transpose(1, 2).contiguous().transpose(1, 2),
            lambda: x.mT.contiguous().mT,
            lambda: x.repeat_interleave(2, dim=-1)[..., 1::2],
            lambda: torch.cat([x, x], dim=-1)[..., x.shape[-1] :],
        )
        return choice(layouts)()

    def normal(*shape):
        return laid_out(torch.randn(shape, generator=generator).to(dtype))

    batch, kv_heads, group = choice((1, 2)), choice((1, 2, 3)), choice((1, 1, 2, 3))
    heads, queries, keys, d = kv_heads * group, choice(lengths), choice(lengths), choice(WIDTHS)
    d_v = choice((d, choice(WIDTHS)))
    kind = choice(("none", "causal", "boolean", "additive"))
    mask_shape = [choice((1, size, size)) for size in (batch, heads, queries, keys)]
    mask = None
    if kind == "boolean":
        mask = laid_out(torch.rand(mask_shape, generator=generator) < choice((0.1, 0.7)))
    elif kind == "additive":
        mask = normal(*mask_shape)
        mask.masked_fill_(torch.rand(mask_shape, generator=generator) < choice((0, 0.5)), -math.inf)
    # PyTorch gives NaN for a causal mask with a negative scale, which would leave nothing to compare with.
    scale = choice((None, None, 0.5 / math.sqrt(d), (1.5 if kind == "causal" else -1.5) / math.sqrt(d)))
    options = {"is_causal": kind == "causal", "scale": scale, "enable_gqa": group > 1}
    q, k, v = (
        normal(batch, heads, queries, d),
        normal(batch, kv_heads, keys, d),
        normal(batch, kv_heads, keys, d_v),
    )
    return Case(q, k, v, normal(batch, heads, queries, d_v), mask, options)


def reference(q, k, v, mask=None, is_causal=False, scale=None, enable_gqa=False, factors=1):
    """Attention by its definition. The weights are multiplied by `factors`, as they are by dropout."""
    if enable_gqa:
        k, v = (x.repeat_interleave(q.shape[-3] // x.shape[-3], dim=-3) for x in (k, v))
    scores = q @ k.mT * (q.shape[-1] ** -0.5 if scale is None else scale)
    if mask is not None:
        scores = scores + (torch.where(mask, 0.0, -math.inf) if mask.dtype == torch.bool else mask)
    if is_causal:
        scores = scores.masked_fill(torch.ones(scores.shape[-2:], dtype=torch.bool).triu(1), -math.inf)
    no_key = (scores == -math.inf).all(dim=-1, keepdim=True)
    return (scores.masked_fill(no_key, 0).softmax(dim=-1) * ~no_key * factors) @ v


def errors(case, attend):
    """For each result: its name, our largest error against float64, and PyTorch's."""
    ours, theirs = case.results(attend), case.results(scaled_dot_product_attention)
    exact = case.results(reference, torch.float64)
    for name, our, their, truth in zip(RESULTS, ours, theirs, exact, strict=False):
        assert (our.shape, our.dtype) == (their.shape, their.dtype), name
        yield name, float((our - truth).abs().max()), float((their - truth).abs().max())


def assert_accurate(case, attend):
    for name, ours, theirs in errors(case, attend):
        assert ours <= max(2 * theirs, 1e-6) < math.inf, (name, ours, theirs)
