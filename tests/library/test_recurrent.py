import pytest
import torch
import torch.nn.functional as F
from torch import nn

from attnlab import recurrent
from oracles import assert_same_values_and_gradients, inputs

MASK = torch.arange(5) < torch.tensor([[5], [1], [3]])
# s, h, w, u and v, with every size different.
ATTENTION_SHAPES = ((3, 4), (3, 5, 6), (4, 7), (6, 7), (7,))


def test_a_step_agrees_with_torchs_cell():
    def oracle(x, h, w_x, w_h, bias):
        return torch.rnn_tanh_cell(x, h, w_x.T, w_h.T, bias, torch.zeros_like(bias))

    assert_same_values_and_gradients(recurrent.rnn_step, oracle, inputs((2, 3), (2, 5), (3, 5), (5, 5), (5,)))


def test_unrolling_agrees_with_torchs_rnn():
    def oracle(x, h_0, w_x, w_h, bias):
        weights = {"weight_ih_l0": w_x.T, "weight_hh_l0": w_h.T, "bias_ih_l0": bias, "bias_hh_l0": 0 * bias}
        return torch.func.functional_call(nn.RNN(3, 5, batch_first=True), weights, (x, h_0[None]))[0]

    arguments = inputs((2, 7, 3), (2, 5), (3, 5), (5, 5), (5,))
    assert_same_values_and_gradients(recurrent.rnn_unroll, oracle, arguments)


def mlp_scores(s, h, w, u, v):
    both = torch.cat([s[:, None].expand(-1, h.shape[1], -1), h], dim=-1)
    return F.linear(F.linear(both, torch.cat([w, u]).T).tanh(), v[None])[..., 0]


def test_the_score_is_an_mlp_on_the_two_states():
    assert_same_values_and_gradients(recurrent.bahdanau_scores, mlp_scores, inputs(*ATTENTION_SHAPES))


def test_a_padded_batch_gives_what_each_sentence_gives_alone():
    def ours(s, h, w, u, v):
        return torch.cat(recurrent.bahdanau_context(s, h, MASK, w, u, v), dim=1)

    def oracle(s, h, w, u, v):
        rows = []
        for state, states, real in zip(s, h, MASK, strict=True):
            weights = mlp_scores(state[None], states[None, real], w, u, v)[0].softmax(0)
            rows.append(torch.cat([weights @ states[real], F.pad(weights, (0, int((~real).sum())))]))
        return torch.stack(rows)

    assert_same_values_and_gradients(ours, oracle, inputs(*ATTENTION_SHAPES))


def test_the_lectures_softmax_with_padding():
    weights = recurrent.bahdanau_weights(torch.tensor([[1.0, 2, 3, 5]]), torch.arange(4)[None] < 3)
    assert weights[0].tolist() == pytest.approx([0.09, 0.24, 0.67, 0], abs=0.005)


def test_the_decoder_state_cancels_without_tanh_and_not_with_it():
    s, h, w, u, v = inputs(*ATTENTION_SHAPES)

    def weights_from(state):
        linear = ((state @ w)[:, None] + h @ u) @ v
        return recurrent.bahdanau_weights(linear, MASK), recurrent.bahdanau_context(state, h, MASK, w, u, v)[
            1
        ]

    (linear, additive), (other_linear, other_additive) = weights_from(s), weights_from(-s)
    torch.testing.assert_close(linear, other_linear)
    assert (additive - other_additive).abs().max() > 0.1


def test_the_lessons_worked_examples():
    one = torch.ones(1, 1)
    states = recurrent.rnn_unroll(torch.tensor([[[1.0], [0], [0]]]), 0 * one, one, one / 2, torch.zeros(1))
    assert states.flatten().tolist() == pytest.approx([0.76, 0.36, 0.18], abs=0.005)

    s, h = torch.tensor([[1.0, 2]]), torch.tensor([[[1.0, 0], [0, 1], [-1, 1]]])
    matrices = torch.tensor([[1.0, 1], [0, -1]]), torch.tensor([[1.0, -1], [0, 2]]), torch.tensor([1.0, 2])
    scores = recurrent.bahdanau_scores(s, h, *matrices)[0]
    context, weights = recurrent.bahdanau_context(s, h, torch.ones(1, 3, dtype=torch.bool), *matrices)
    shown = [-0.96, 2.28, 1.93, 0.38, 9.82, 6.88, 0.02, 0.58, 0.40, -0.38, 0.98]
    assert torch.cat([scores, scores.exp(), weights[0], context[0]]).tolist() == pytest.approx(
        shown, abs=0.005
    )
