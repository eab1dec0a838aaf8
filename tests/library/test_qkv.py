import numpy as np
import pytest
import torch
import torch.nn.functional as F

from attnlab import qkv
from oracles import assert_same_values_and_gradients, inputs

X = torch.tensor([[2.0, 3], [-1, 0], [1, -2]])
W_Q = torch.tensor([[1.0, 0, 2], [0, 1, -3]])
W_K = torch.tensor([[0.0, 0, -1], [-2, 0, 1]])
W_V = torch.tensor([[8.0, 0], [0, 9]])


def test_the_lectures_softmax_and_hardmax():
    scores = torch.tensor([1.0, 2, 3])
    assert qkv.softmax(scores).tolist() == pytest.approx([0.09, 0.24, 0.67], abs=0.005)
    assert qkv.hardmax(scores).tolist() == [0, 0, 1]


@pytest.mark.parametrize("dim", [0, 1, -1, -2])
@pytest.mark.parametrize("size", [1, 1000])
def test_softmax_agrees_with_torch(dim, size):
    (x,) = inputs((3, 4, 5))
    assert_same_values_and_gradients(lambda x: qkv.softmax(x, dim), lambda x: F.softmax(x, dim), [size * x])


@pytest.mark.parametrize("dim", [0, 1, -1])
def test_hardmax_is_the_limit_of_softmax(dim):
    (x,) = inputs((3, 4, 5))
    torch.testing.assert_close(qkv.hardmax(x, dim), F.softmax(1e9 * x, dim))


@pytest.mark.parametrize(("query", "expected"), [([0, 1, 0], 41.58), ([1, 1, 0], 44.09)])
def test_the_lectures_soft_dictionary(query, expected):
    found = qkv.soft_lookup(torch.tensor(query).float(), torch.eye(3), torch.tensor([[51.0], [42], [31]]))
    assert found.item() == pytest.approx(expected, abs=0.005)


def test_soft_lookup_is_unscaled_attention_with_one_query():
    def oracle(query, keys, values):
        return F.scaled_dot_product_attention(query[None], keys, values, scale=1)[0]

    assert_same_values_and_gradients(qkv.soft_lookup, oracle, inputs((4,), (6, 4), (6, 3)))


def test_discussion_10():
    q, k, v = X @ W_Q, X @ W_K, X @ W_V
    assert (k @ q[2]).tolist() == [2, 8, -20]
    assert qkv.softmax(k @ q[2])[1].item() == pytest.approx(0.9975, abs=5e-5)
    assert qkv.attention_numpy(q.numpy(), k.numpy(), np.eye(3))[2, 1] == pytest.approx(0.9696, abs=5e-5)
    for output in (
        qkv.self_attention(X, W_Q, W_K, W_V),
        qkv.attention_numpy(q.numpy(), k.numpy(), v.numpy()),
    ):
        assert output[2].tolist() == pytest.approx([-7.2716, 0.8195], abs=5e-5)


def test_self_attention_agrees_with_torch():
    def oracle(x, w_q, w_k, w_v):
        return F.scaled_dot_product_attention(F.linear(x, w_q.T), F.linear(x, w_k.T), F.linear(x, w_v.T))

    assert_same_values_and_gradients(qkv.self_attention, oracle, inputs((5, 7), (7, 3), (7, 3), (7, 4)))


def test_attention_numpy_agrees_with_torch():
    q, k, v = inputs((2, 3), (5, 3), (5, 4))
    expected = F.scaled_dot_product_attention(q, k, v).numpy()
    np.testing.assert_allclose(qkv.attention_numpy(q.numpy(), k.numpy(), v.numpy()), expected)
