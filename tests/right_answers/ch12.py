"""Model-written right answers. A function named `EXERCISE__STYLE` must pass EXERCISE."""

import math

import torch
import torch.nn.functional as F
from torch import nn

from attnlab.block import Block, pre_norm
from attnlab.multi_head import attention, merge_heads, split_heads
from attnlab.parts import Attention, rms_norm_part
from attnlab.positions import rope


def rms_norm__divides(x, weight, eps=1e-5):
    return weight * (x / ((x**2).sum(-1) / x.size(-1) + eps).sqrt().unsqueeze(-1))


def rms_norm__from_the_length_in_float64(x, gain, epsilon=1e-5):
    length = torch.linalg.vector_norm(x.double(), dim=-1, keepdim=True)
    return (gain * x * (length**2 / len(gain) + epsilon) ** -0.5).to(x.dtype)


def rms_norm__loop(x, weight, eps=1e-5):
    rows = [row / torch.sqrt(row @ row / len(row) + eps) * weight for row in x.reshape(-1, len(weight))]
    return torch.stack(rows).view(x.shape)


def qk_norm_scores__einsum(q, k, q_weight, k_weight):
    q = rms_norm__divides(q, q_weight) * q.size(-1) ** -0.5
    return torch.einsum("...qd,...kd->...qk", q, rms_norm__divides(k, k_weight))


def qk_norm_scores__cosines(q, k, q_weight, k_weight):
    return (
        math.sqrt(len(q_weight)) * (F.normalize(q, dim=-1) * q_weight * k_weight) @ F.normalize(k, dim=-1).mT
    )


def swiglu__sigmoid(x, w_gate, w_up, w_down):
    z = x @ w_gate
    return x @ w_up * z * torch.sigmoid(z) @ w_down


def swiglu__one_fused_product(x, w1, w2, w3):
    gate, up = F.linear(x, torch.cat([w1, w2], dim=1).T).chunk(2, dim=-1)
    return F.linear(nn.SiLU()(gate) * up, w3.T)


def swiglu__written_out(x, w_gate, w_up, w_down):
    z = x @ w_gate
    return (z / (1 + torch.exp(-z)) * (x @ w_up)) @ w_down


def modern_attention__columns_first(x, w_qkv, w_out, q_weight, k_weight, num_heads, kv_heads, mask=None):
    dim, places = x.shape[-1], torch.arange(x.shape[1])
    narrow = dim // num_heads * kv_heads
    q, k, v = (x @ w for w in w_qkv.split([dim, narrow, narrow], dim=1))
    q = rope(rms_norm__divides(split_heads(q, num_heads), q_weight), places)
    k = rope(rms_norm__divides(split_heads(k, kv_heads), k_weight), places)
    owner = torch.arange(num_heads) // (num_heads // kv_heads)
    return merge_heads(attention(q, k[:, owner], split_heads(v, kv_heads)[:, owner], mask)) @ w_out


def modern_attention__head_by_head(x, w_qkv, w_out, q_weight, k_weight, num_heads, kv_heads, mask=None):
    pieces, places = (x @ w_qkv).split(len(q_weight), dim=-1), torch.arange(x.shape[1])
    outputs = []
    for head in range(num_heads):
        shared = num_heads + head * kv_heads // num_heads
        q = rope(rms_norm__loop(pieces[head], q_weight), places)
        k = rope(rms_norm__loop(pieces[shared], k_weight), places)
        scores = q @ k.mT / math.sqrt(len(q_weight))
        scores = scores if mask is None else torch.where(mask, scores, -1e9)
        outputs.append(scores.softmax(-1) @ pieces[shared + kv_heads])
    return torch.cat(outputs, dim=-1) @ w_out


def modern_block__lambdas(dim, num_heads, kv_heads, feed_forward):
    return Block(
        attention=Attention(
            dim,
            num_heads,
            kv_heads=kv_heads,
            rotate=lambda x, positions: rope(x, positions),
            make_qk_norm=lambda width: rms_norm_part(rms_norm__divides, width),
        ),
        mlp=feed_forward,
        make_norm=lambda: rms_norm_part(rms_norm__divides, dim),
        residual=pre_norm,
    )


def modern_block__torch_norms(width, heads, groups, mlp):
    layer = Attention(width, heads, kv_heads=groups, rotate=rope, make_qk_norm=nn.RMSNorm)
    return Block(layer, mlp, lambda: nn.RMSNorm(width), lambda x, sublayer, norm: sublayer(norm(x)) + x)


def modern_block__own_norm_module(dim, num_heads, kv_heads, feed_forward):
    class Norm(nn.Module):
        def __init__(self, width):
            super().__init__()
            self.weight = nn.Parameter(torch.ones(width))

        def forward(self, x):
            return rms_norm__divides(x, self.weight)

    layer = Attention(dim, num_heads, kv_heads=kv_heads, rotate=rope, make_qk_norm=Norm)
    return Block(layer, feed_forward, lambda: Norm(dim), pre_norm)


def route_tokens__renormalised(logits, active):
    probabilities, indices = torch.topk(F.softmax(logits, dim=1), k=active)
    return indices, probabilities / probabilities.sum(1, keepdim=True)


def route_tokens__sorted_as_a_list(logits, active):
    order = logits.argsort(dim=1, descending=True)[:, :active]
    kept = logits.gather(1, order).double()
    return [order, (kept - kept.logsumexp(1, keepdim=True)).exp()]


def mixture_of_experts__token_by_token(x, chosen, gates, experts):
    return torch.stack(
        [
            sum(gate * experts[number](token) for number, gate in zip(numbers, own_gates, strict=True))
            for token, numbers, own_gates in zip(x, chosen, gates, strict=True)
        ]
    )


def mixture_of_experts__sorted(x, chosen, gates, experts):
    order = chosen.flatten().argsort()
    groups = x[order // chosen.shape[1]].split(chosen.flatten().bincount(minlength=len(experts)).tolist())
    outputs = torch.cat([expert(group) for expert, group in zip(experts, groups, strict=True)])
    return torch.einsum("tad,ta->td", outputs[order.argsort()].unflatten(0, chosen.shape), gates)


def mixture_of_experts__masks_by_rank(x, chosen, gates, experts):
    total = torch.zeros(x.shape)
    for rank in range(chosen.size(1)):
        for number in chosen[:, rank].unique():
            mine = chosen[:, rank] == number
            weighted = experts[number](x[mine]) * gates[mine, rank].unsqueeze(1)
            total = total.index_add(0, mine.nonzero()[:, 0], weighted)
    return total


def balance_loss__one_hot(logits, chosen):
    experts = logits.size(1)
    return F.one_hot(chosen, experts).float().mean((0, 1)) @ F.softmax(logits, 1).mean(0) * experts


def balance_loss__loop(logits, chosen):
    p = logits.double().softmax(1)
    return p.shape[1] * sum((chosen == e).double().mean() * p[:, e].mean() for e in range(p.shape[1]))


def balance_loss__lookup(logits, chosen):
    return logits.softmax(1).mean(0)[chosen].mean() * logits.shape[1]
