"""Model-written right answers. A function named `EXERCISE__STYLE` must pass EXERCISE."""

import itertools

import torch
import torch.nn.functional as F


def rnn_step__one_product(x, h, w_x, w_h, bias):
    return F.linear(torch.cat([x, h], dim=1), torch.cat([w_x, w_h]).T, bias).tanh()


def rnn_step__tanh_from_sigmoid(token, state, a, b, c):
    total = torch.addmm(c, token, a)
    total += torch.einsum("bi,ij->bj", state, b)
    return 2 * torch.sigmoid(2 * total) - 1


def rnn_unroll__fills_a_buffer(x, h_0, w_x, w_h, bias):
    inputs = x @ w_x + bias
    states = torch.empty_like(inputs)
    h = h_0
    for i in range(x.shape[1]):
        h = torch.tanh(inputs[:, i] + h @ w_h)
        states[:, i] = h
    return states


def rnn_unroll__sentence_by_sentence(x, h_0, w_x, w_h, bias):
    def step(h, token):
        return (token.double() @ w_x.double() + h.double() @ w_h.double() + bias).tanh()

    runs = [list(itertools.accumulate(each, step, initial=h)) for each, h in zip(x, h_0, strict=True)]
    return torch.stack([torch.stack(run[1:]) for run in runs])


def bahdanau_weights__large_negative(scores, mask):
    return F.softmax(scores + (1 - mask.float()) * -1e9, dim=1)


def bahdanau_weights__by_hand(scores, mask):
    kept = torch.where(mask, scores, torch.finfo(scores.dtype).min)
    powers = torch.exp(kept - kept.max(1, keepdim=True).values)
    return powers / powers.sum(1, keepdim=True)


def bahdanau_weights__slices_by_length(scores, mask):
    weights = torch.zeros_like(scores)
    for row, length in enumerate(mask.sum(1)):
        weights[row, :length] = torch.softmax(scores[row, :length], 0)
    return weights


def bahdanau_scores__concatenated(s, h, w, u, v):
    both = torch.cat([s[:, None].expand(-1, h.shape[1], -1), h], dim=2)
    return (torch.tanh(both @ torch.cat([w, u])) * v).sum(2)


def bahdanau_scores__loops(s, h, w, u, v):
    scores = torch.zeros(h.shape[:2])
    for b, i in itertools.product(range(h.shape[0]), range(h.shape[1])):
        scores[b, i] = torch.dot(v, torch.tanh(w.T @ s[b] + u.T @ h[b, i]))
    return scores


def bahdanau_context__batched_product(s, h, mask, w, u, v):
    weights = bahdanau_weights__large_negative(bahdanau_scores__concatenated(s, h, w, u, v), mask)
    return torch.bmm(weights[:, None], h).squeeze(1), weights


def bahdanau_context__einsum(s, h, mask, w, u, v):
    scores = torch.einsum("nbi,i->bn", torch.tanh(s @ w + h.transpose(0, 1) @ u), v)
    weights = (scores + mask.float().log()).softmax(1)
    return torch.einsum("bn,bne->be", weights, h), weights
