import numpy as np
import torch

from attngrade import course
from attngrade.judging.by_hand import solve
from attnlab.positions import rope

EXERCISE = course.find_exercise("hand_rope")
VARIANTS = [solve(EXERCISE, f"s{number:04}") for number in range(150)]


def test_released_numbers_never_change():
    assert EXERCISE.problem.numbers_for("ada") == {"q": [2, 1, -4, 3], "m": 21, "k": [3, 2, 1, -5], "n": 6}


def test_every_variant_is_different_and_equally_hard():
    assert len({str(each) for each in VARIANTS}) == len(VARIANTS)
    for name in ("q", "k"):
        assert len({(*sorted(np.abs(each[name])), np.less(each[name], 0).sum()) for each in VARIANTS}) == 1
    assert {
        (each["m"] * speed % 180, each["n"] * speed % 360) for each in VARIANTS for speed in (90, 30)
    } == {(90, 180)}


def test_the_steps_agree_with_the_library_and_both_scores_are_equal():
    def turned(vector, position):
        # With base 9 the second pair is three times slower, and π/2 makes a position a quarter turn.
        return rope(torch.tensor([vector]).double(), torch.tensor([position * np.pi / 2]), base=9)[0]

    for each in VARIANTS:
        np.testing.assert_allclose(each["q_turned"], turned(each["q"], each["m"]), atol=1e-4)
        np.testing.assert_allclose(each["k_turned"], turned(each["k"], each["n"]), atol=1e-4)
        assert each["score"] == each["score_moved"] != 0
