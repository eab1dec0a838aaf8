"""Chapter 03's library against PyTorch's own layers, brute force and the lesson's worked examples."""

import itertools

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from attnlab import captioning


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def test_a_caption_step_is_an_rnn_cell_on_the_word_and_the_glimpse():
    cell, embed, read_out = nn.RNNCell(4 + 3, 4, bias=False), nn.Embedding(6, 4), nn.Linear(4, 6, bias=False)
    word, glimpse, state = torch.tensor([5, 0]), torch.randn(2, 3), torch.randn(2, 4)
    w_word, w_glimpse = cell.weight_ih.T.split([4, 3])
    expected = cell(torch.cat([embed(word), glimpse], dim=1), state)
    weights = (embed.weight @ w_word, w_glimpse, cell.weight_hh.T, read_out.weight.T)
    assert_close(captioning.caption_step(word, glimpse, state, *weights), (read_out(expected), expected))


def test_the_lessons_glimpse_and_scores():
    feature_map = torch.tensor([[[[10.0, 0], [10, 5]], [[0, 10], [10, 5]]]])
    assert_close(
        captioning.soft_glimpse(torch.tensor([[0.1, 0.2, 0.7, 0]]), feature_map), torch.tensor([[8.0, 9]])
    )
    scores = captioning.content_scores(torch.tensor([[1.0, -1]]), feature_map, torch.eye(2))
    assert scores.tolist() == [[10, -10, 0, 0]]


def test_content_scores_and_a_soft_glimpse_are_dot_product_attention():
    state, feature_map, w_query = torch.randn(3, 7), torch.randn(3, 5, 2, 3), torch.randn(7, 5)
    regions = feature_map.permute(0, 2, 3, 1).reshape(3, 6, 5)
    expected = nn.functional.scaled_dot_product_attention(
        (state @ w_query)[:, None], regions, regions, scale=1
    )
    weights = captioning.content_scores(state, feature_map, w_query).softmax(-1)
    assert_close(captioning.soft_glimpse(weights, feature_map), expected[:, 0])


def test_location_scores_are_a_linear_layer():
    layer, state = nn.Linear(5, 4), torch.randn(3, 5)
    assert_close(captioning.location_scores(state, layer.weight.T, layer.bias), layer(state))


def test_regions_are_drawn_as_often_as_their_weights():
    weights = torch.tensor([0.1, 0.2, 0.7, 0])
    counts = captioning.sample_regions(weights.repeat(50_000, 1)).bincount(minlength=4)
    assert_close(counts / 50_000, weights, atol=0.01, rtol=0)


def estimate(scores, choices, rewards, baselines):
    loss = captioning.reinforce_loss(scores.expand(len(choices), -1, -1), choices, rewards, baselines)
    return -torch.autograd.grad(loss, scores)[0]


@pytest.mark.parametrize("baseline", [0.0, 7.0, -30.0])
def test_the_lessons_estimates_average_to_its_exact_gradient(baseline):
    scores = torch.tensor([[0.1, 0.2, 0.5, 0.2]]).log().requires_grad_()
    choices = torch.arange(4).repeat_interleave(torch.tensor([1, 2, 5, 2]))
    rewards = torch.tensor([5.0, 6, 9, 4])[choices]
    found = estimate(scores, choices[:, None], rewards, torch.full((10,), baseline))
    assert_close(found, torch.tensor([[-0.2, -0.2, 1, -0.6]]))


@pytest.mark.parametrize(
    ("baseline", "factor"),
    [(captioning.leave_one_out, 1), (lambda rewards: rewards.mean().expand_as(rewards), 2 / 3)],
    ids=["leave one out", "the written question's mean of all"],
)
def test_only_the_leave_one_out_baseline_is_unbiased(baseline, factor):
    scores, table = torch.randn(2, 2, requires_grad=True), torch.randn(2, 2)
    probabilities = torch.outer(*scores.softmax(-1))
    (exact,) = torch.autograd.grad((probabilities * table).sum(), scores)
    mean = torch.zeros(2, 2)
    for draws in itertools.product(range(2), repeat=6):
        choices = torch.tensor(draws).view(3, 2)
        rewards, chance = table[tuple(choices.T)], probabilities.detach()[tuple(choices.T)].prod()
        mean += chance * estimate(scores, choices, rewards, baseline(rewards[None])[0])
    assert_close(mean, factor * exact)


def test_the_lessons_baselines():
    assert captioning.leave_one_out(torch.tensor([[-2.0, -4, -9]])).tolist() == [[-6.5, -5.5, -3]]
