"""Model-written right answers. A function named `EXERCISE__STYLE` must pass EXERCISE."""

import math
import warnings

import torch
import torch.nn.functional as F
from einops import rearrange, repeat


def attention__einsum_and_minus_1e9(q, k, v, mask=None):
    scores = torch.einsum("...qd,...kd->...qk", q * q.shape[-1] ** -0.5, k)
    if mask is not None:
        scores = torch.where(mask, scores, -1e9)
    return torch.einsum("...qk,...kv->...qv", F.softmax(scores, -1), v)


def attention__in_place_and_warning(query, key, value, allowed=None):
    warnings.warn("only a warning", stacklevel=1)
    scores = query @ key.mT
    scores /= math.sqrt(query.size(-1))
    if allowed is not None:
        scores += (allowed == 0) * torch.finfo(scores.dtype).min
    return scores.softmax(-1) @ value


def attention__log_of_the_mask(q, k, v, mask=None):
    scores = q @ k.mT / q.shape[-1] ** 0.5 + (0 if mask is None else mask.float().log())
    powers = (scores - scores.amax(-1, keepdim=True)).exp()
    return powers / powers.sum(-1, keepdim=True) @ v


def attention__loop(q, k, v, mask=None):
    mask = torch.tensor(True) if mask is None else mask
    mask = mask.expand(*q.shape[:-1], k.shape[-2])
    if q.dim() > 2:
        return torch.stack([attention__loop(*each) for each in zip(q, k, v, mask, strict=True)])
    rows = [(k[ok] @ row / len(row) ** 0.5).softmax(0) @ v[ok] for row, ok in zip(q, mask, strict=True)]
    return torch.stack(rows)


def causal_mask__tril(tokens):
    return torch.ones(tokens, tokens).tril().bool()


def causal_mask__lists(n):
    return torch.tensor([[key <= query for key in range(n)] for query in range(n)])


def padding_mask__expand(lengths, queries, keys):
    return (torch.arange(keys) < lengths.view(-1, 1, 1)).expand(-1, queries, -1)


def padding_mask__loop(lengths, queries, keys):
    mask = torch.zeros(len(lengths), queries, keys, dtype=torch.bool)
    for row, length in enumerate(lengths):
        mask[row, :, :length] = True
    return mask


def split_heads__einops(x, num_heads):
    return rearrange(x, "b t (h d) -> b h t d", h=num_heads)


def split_heads__chunks(x, num_heads):
    return torch.stack(x.chunk(num_heads, -1), dim=1)


def merge_heads__contiguous_view(x):
    batch, heads, tokens, width = x.shape
    return x.permute(0, 2, 1, 3).contiguous().view(batch, tokens, heads * width)


def merge_heads__cat(x):
    return torch.cat(x.unbind(1), dim=-1)


def multi_head_attention__head_by_head(x, w_qkv, w_out, num_heads, mask=None):
    w_q, w_kv = w_qkv.split([len(w_qkv), 2 * len(w_qkv)], dim=1)
    return cross_attention__head_by_head(x, x, w_q, w_kv, w_out, num_heads, mask)


def multi_head_attention__heads_in_the_batch(x, w_qkv, w_out, num_heads, mask=None):
    q, k, v = rearrange(F.linear(x, w_qkv.T), "b t (three h d) -> three (b h) t d", three=3, h=num_heads)
    scores = torch.bmm(q, k.mT) / math.sqrt(q.shape[-1])
    if mask is not None:
        scores = scores.masked_fill(
            ~(mask if mask.dim() == 2 else mask.repeat_interleave(num_heads, 0)), -1e9
        )
    return rearrange(scores.softmax(2).bmm(v), "(b h) t d -> b t (h d)", h=num_heads) @ w_out


def cross_attention__head_by_head(x, context, w_q, w_kv, w_out, num_heads, mask=None):
    dim = x.shape[-1]
    width, total = dim // num_heads, 0
    for start in range(0, dim, width):
        own = slice(start, start + width)
        q, k, v = x @ w_q[:, own], context @ w_kv[:, own], context @ w_kv[:, dim:][:, own]
        total = total + attention__einsum_and_minus_1e9(q, k, v, mask) @ w_out[own]
    return total


def cross_attention__heads_first(x, context, w_q, w_kv, w_out, num_heads, mask=None):
    q = rearrange(x @ w_q, "b t (h d) -> h b t d", h=num_heads)
    k, v = rearrange(context @ w_kv, "b t (two h d) -> two h b t d", two=2, h=num_heads)
    return torch.cat(list(attention__log_of_the_mask(q, k, v, mask)), -1) @ w_out


def grouped_query_attention__indexing(q, k, v, mask=None):
    group = torch.arange(q.shape[1]) // (q.shape[1] // k.shape[1])
    return attention__loop(q, k[:, group], v[:, group], mask)


def grouped_query_attention__einops(q, k, v, mask=None):
    k, v = (repeat(t, "b g t d -> b (g r) t d", r=q.size(1) // t.size(1)) for t in (k, v))
    return attention__in_place_and_warning(q, k, v, mask)
