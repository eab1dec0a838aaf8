import math
import statistics

import pytest
import torch

from attnlab import scaling
from attnlab.experiments import score_sizes
from oracles import assert_same_values_and_gradients, inputs

SEEDS = (11, 12, 13)
WIDTHS = torch.tensor(score_sizes.WIDTHS).float()


def test_the_moments_agree_with_the_standard_library():
    q, k = inputs((7, 3), (7, 3))
    scores = [float(a @ b) for a, b in zip(q, k, strict=True)]
    expected = [statistics.mean(scores), statistics.variance(scores)]
    assert [float(each) for each in scaling.dot_product_moments(q, k)] == pytest.approx(expected)


def test_the_known_mean_and_variance():
    width, mu, sigma = 8, 1.0, 2.0
    q, k = (mu + sigma * each for each in inputs((200_000, width), (200_000, width)))
    mean, variance = scaling.dot_product_moments(q, k)
    assert mean == pytest.approx(width * mu**2, rel=0.02)
    assert variance == pytest.approx(width * (sigma**4 + 2 * mu**2 * sigma**2), rel=0.02)


def test_entropy_agrees_with_torch():
    assert_same_values_and_gradients(
        lambda scores: scaling.attention_entropy(scores.softmax(-1)),
        lambda scores: torch.distributions.Categorical(logits=scores).entropy() / math.log(2),
        inputs((2, 3, 5)),
    )


def test_a_weight_of_zero_gives_a_finite_entropy_and_gradient():
    weights = torch.tensor([0.5, 0.25, 0.25, 0], requires_grad=True)
    entropy = scaling.attention_entropy(weights)
    assert entropy == 1.5
    assert torch.autograd.grad(entropy, weights)[0].isfinite().all()


def test_the_jacobian_agrees_with_autograd():
    oracle = torch.func.vmap(torch.func.jacrev(lambda row: row.softmax(0)))
    assert_same_values_and_gradients(scaling.softmax_jacobian, oracle, inputs((3, 5)))


def moments(pairs, scale=math.sqrt):
    return score_sizes.score_moments(scaling.dot_product_moments, pairs, "", scale, SEEDS)


@pytest.mark.parametrize(("name", "power"), [("not scaled", 1), ("÷ √D", 0), ("÷ D", -1)])
def test_the_variance_under_each_scale(name, power):
    _, variance = moments(score_sizes.independent, score_sizes.SCALES[name])
    assert (variance / WIDTHS**power - 1).abs().max() < 0.15


def test_entropy_and_gradient_under_each_scale():
    (bare_bits, bare), (root_bits, root), (full_bits, full) = (
        score_sizes.softmax_health(scaling.attention_entropy, scaling.softmax_jacobian, name, SEEDS)
        for name in score_sizes.SCALES
    )
    assert bare_bits[:, -1].max() < 0.3
    assert (root[:, -1] / bare[:, -1]).min() > 50
    assert (root_bits[:, 1:] - 2.5).abs().max() < 0.15
    assert full_bits[:, -1].min() > 2.99
    assert min(root.min(), full.min()) > 0.3


def test_what_breaks_without_independence():
    mean, _ = moments(score_sizes.matching)
    assert (mean / WIDTHS.sqrt() - 1).abs().max() < 0.1
    mean, variance = moments(score_sizes.photographs())
    assert mean.abs().max() < 0.4
    assert variance[:, -1].tolist() == pytest.approx([40] * 3, abs=6)


def test_slow_code_gets_fewer_samples_and_is_told_why(monkeypatch, capsys):
    monkeypatch.setattr(score_sizes.timeit, "repeat", lambda *_, **__: [1.0])
    moments(score_sizes.independent)
    assert "uses 50 samples, not 4000" in capsys.readouterr().out
