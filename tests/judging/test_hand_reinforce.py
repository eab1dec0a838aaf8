import numpy as np
import torch

from attngrade import course
from attngrade.judging.by_hand import solve

EXERCISE = course.find_exercise("hand_reinforce")
VARIANTS = [solve(EXERCISE, f"s{number:04}") for number in range(150)]


def test_released_numbers_never_change():
    drawn = {name: np.asarray(value).tolist() for name, value in EXERCISE.problem.numbers_for("ada").items()}
    assert drawn == {"a": [0.2, 0.3, 0.4, 0.1], "R": [3, 8, 4, 9], "c": 3}


def test_every_variant_is_equally_hard_and_nearly_all_differ():
    assert len({str(variant) for variant in VARIANTS}) >= len(VARIANTS) - 2
    for variant in VARIANTS:
        assert sorted(variant["a"]) == [0.1, 0.2, 0.3, 0.4]
        assert len(set(variant["R"]) & set(range(2, 10))) == 4
        for name in EXERCISE.parts:
            np.testing.assert_allclose(variant[name], variant[name].round(2), atol=1e-9)


def test_the_steps_agree_with_autograd():
    for variant in VARIANTS[:20]:
        scores = torch.tensor(variant["a"]).log().requires_grad_()
        rewards, log_chosen = torch.tensor(variant["R"]).double(), scores.log_softmax(0)[variant["c"]]
        expected, reward = scores.softmax(0) @ rewards, rewards[variant["c"]]
        objectives = {
            "exact": expected,
            "estimate": reward * log_chosen,
            "with_baseline": (reward - expected.detach()) * log_chosen,
        }
        for name, objective in objectives.items():
            (gradient,) = torch.autograd.grad(objective, scores, retain_graph=True)
            np.testing.assert_allclose(variant[name], gradient, atol=1e-9)
