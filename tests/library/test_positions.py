"""Chapter 07's library against independent implementations, and the facts that its lesson states."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from attnlab import multi_head, positions
from oracles import assert_same_values_and_gradients, inputs


def complex_hands(places, dim, base=10000.0):
    return torch.from_numpy(np.exp(1j * np.outer(places, np.geomspace(1, 1 / base, dim // 2 + 1)[:-1])))


def complex_rope(x, places, base=10000.0):
    pairs = torch.view_as_complex(x.unflatten(-1, (-1, 2)).contiguous())
    return torch.view_as_real(pairs * complex_hands(places, x.shape[-1], base)).flatten(-2)


@pytest.mark.parametrize("seed", [11, 12, 13])
def test_attention_is_permutation_equivariant_until_it_has_positions(seed):
    x, w_qkv, w_out, table = inputs((2, 6, 8), (8, 24), (8, 8), (6, 8), seed=seed)
    swap = [0, 1, 2, 5, 4, 3]

    def gap(attend, prepare=lambda x: x):
        shuffled_first, plain = (attend(prepare(each), w_qkv / 3, w_out, 2) for each in (x[:, swap], x))
        return (shuffled_first - plain[:, swap]).abs().max()

    assert gap(multi_head.multi_head_attention) < 1e-12
    assert gap(multi_head.multi_head_attention, lambda x: positions.add_positions(x, table)) > 0.1
    assert gap(positions.rope_attention) > 0.1


def test_add_positions_agrees_with_an_embedding_lookup():
    assert_same_values_and_gradients(
        lambda x, table: positions.add_positions(x, table, 4),
        lambda x, table: x + F.embedding(torch.tensor([[4, 5, 6]] * 2), table),
        inputs((2, 3, 5), (9, 5)),
    )


def test_add_positions_refuses_to_run_off_the_table_with_one_row_left():
    with pytest.raises(IndexError):
        positions.add_positions(*inputs((2, 3, 5), (9, 5)), start=8)


def test_the_sinusoids_keep_float32_accuracy_at_large_positions():
    hands = complex_hands(np.arange(100_000), 12)
    table = positions.sinusoidal_positions(100_000, 12)
    torch.testing.assert_close(table[:, 0::2], hands.imag.float(), rtol=0, atol=2e-7)
    torch.testing.assert_close(table[:, 1::2], hands.real.float(), rtol=0, atol=2e-7)


def test_similarity_depends_on_distance_alone_and_falls_overall_but_not_monotonically():
    codes = positions.sinusoidal_positions(256, 64)
    similarity = codes @ codes[0]
    torch.testing.assert_close((codes @ codes.T)[1:, 1:], (codes @ codes.T)[:-1, :-1])
    assert similarity[[0, 10, 50, 100]].tolist() == pytest.approx([32, 21.1, 15.7, 17.9], abs=0.05)
    assert (similarity.view(4, 64).mean(1).diff() < 0).all()
    assert similarity[6] > similarity[5]


@pytest.mark.parametrize("offset", [-3, 0, 1, 250])
def test_one_matrix_moves_every_code_by_an_offset(offset):
    codes, places = positions.sinusoidal_positions(400, 16), torch.arange(3, 100)
    torch.testing.assert_close(codes[places] @ positions.offset_matrix(offset, 16), codes[places + offset])


def test_relative_bias_gives_the_lessons_example():
    assert positions.relative_bias(torch.tensor([[5, 0, 2]]), 3).tolist() == [
        [[0, 2, 2], [5, 0, 2], [5, 5, 0]]
    ]


def test_relative_bias_is_a_sum_of_diagonals():
    def oracle(table):
        diagonals = [(torch.ones(6 - abs(offset)).diag(offset), offset) for offset in range(-5, 6)]
        return sum(table[:, min(max(offset + 2, 0), 4), None, None] * ones for ones, offset in diagonals)

    assert_same_values_and_gradients(lambda table: positions.relative_bias(table, 6), oracle, inputs((3, 5)))


@pytest.mark.parametrize("base", [100.0, 10000.0])
def test_rope_is_multiplication_by_unit_complex_numbers(base):
    places = torch.tensor([0, 9, 2, 100_000, 7])
    assert_same_values_and_gradients(
        lambda x: positions.rope(x, places, base),
        lambda x: complex_rope(x, places, base),
        inputs((2, 3, 5, 8)),
    )


@pytest.mark.parametrize(("dtype", "error"), [(torch.float32, 1e-6), (torch.bfloat16, 0.03)])
def test_rope_keeps_the_dtype_and_its_accuracy_at_large_positions(dtype, error):
    (x,), places = inputs((4, 16)), torch.arange(1_000_000, 1_000_004)
    expected = complex_rope(x, places).to(dtype)
    torch.testing.assert_close(positions.rope(x.to(dtype), places), expected, rtol=0, atol=error)


def test_rope_attention_agrees_with_pytorch_at_any_starting_position():
    mask = torch.stack([multi_head.causal_mask(5), multi_head.causal_mask(5).T])

    def oracle(x, w_qkv, w_out):
        q, k, v = (x @ w_qkv).view(2, 5, 3, 3, 4).permute(2, 0, 3, 1, 4)
        q, k = (complex_rope(each, np.arange(700, 705)) for each in (q, k))
        heads = F.scaled_dot_product_attention(q, k, v, mask[:, None])
        return torch.einsum("bhtd,hdo->bto", heads, w_out.view(3, 4, 12))

    assert_same_values_and_gradients(
        lambda *arguments: positions.rope_attention(*arguments, 3, mask),
        oracle,
        inputs((2, 5, 12), (12, 36), (12, 12)),
    )
