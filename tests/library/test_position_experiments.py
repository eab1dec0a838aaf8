"""What chapter 07 says of its experiments holds on seeds other than the ones that it shows."""

from dataclasses import replace

import pytest
import torch

from attnlab import multi_head, plots, positions
from attnlab.experiments import longer_text, word_order
from attnlab.experiments.position_schemes import SCHEMES, Pieces, SchemeModel
from right_answers import ch07 as styles

OTHER_SEEDS = (11, 12, 13)
PIECES = Pieces(
    multi_head.multi_head_attention,
    positions.add_positions,
    positions.sinusoidal_positions,
    positions.relative_bias,
    positions.rope_attention,
)


def logits(pieces, scheme):
    with torch.random.fork_rng():
        torch.manual_seed(0)
        model = SchemeModel(pieces, scheme, vocabulary=9, dim=16, longest=12, outputs=3)
        return model(torch.randint(9, (2, 12)), multi_head.causal_mask(12))


def test_an_untrained_relative_bias_is_the_model_without_positions():
    torch.testing.assert_close(logits(PIECES, "relative bias"), logits(PIECES, "none"))


@pytest.mark.parametrize("scheme", SCHEMES[1:])
def test_right_answers_that_return_float64_give_the_same_model(scheme):
    in_float64 = replace(
        PIECES,
        add_positions=styles.add_positions__embedding_in_float64,
        sinusoidal_positions=styles.sinusoidal_positions__float64_numpy,
        relative_bias=styles.relative_bias__sliding_windows_in_float64,
        rope_attention=styles.rope_attention__head_by_head_in_float64,
    )
    torch.testing.assert_close(logits(in_float64, scheme), logits(PIECES, scheme))


def test_a_misspelt_scheme_is_not_taken_for_none():
    with pytest.raises(ValueError, match="RoPE"):
        logits(PIECES, "rope")


def test_word_order_is_invisible_without_positions():
    assert word_order.learn_order(PIECES, "none", seeds=OTHER_SEEDS) == pytest.approx([0.5] * 3, abs=0.001)


@pytest.mark.experiment
@pytest.mark.parametrize("scheme", SCHEMES[1:])
def test_every_scheme_makes_word_order_visible(scheme):
    assert min(word_order.learn_order(PIECES, scheme, seeds=OTHER_SEEDS)) > 0.8


@pytest.mark.experiment
def test_which_schemes_last_past_the_training_length():
    trained, just_past, far, far_with_recent_keys = {}, {}, {}, {}
    for scheme in SCHEMES:
        result = longer_text.train_short_test_long(PIECES, multi_head.causal_mask, scheme, seeds=OTHER_SEEDS)
        trained[scheme] = result.whole_past[:, :32].mean(1)
        just_past[scheme] = result.whole_past[:, 32:40].mean(1)
        far[scheme] = result.whole_past[:, 96:].mean(1)
        far_with_recent_keys[scheme] = result.recent_past[:, 96:].mean(1)

    assert trained["none"].tolist() == pytest.approx([2.2] * 3, abs=0.05)
    for scheme in SCHEMES[1:]:
        assert trained[scheme].tolist() == pytest.approx([1.8] * 3, abs=0.15)
    for scheme in ("learned", "sinusoidal"):
        assert just_past[scheme].min() > just_past["none"].max()
        assert far_with_recent_keys[scheme].min() > far["none"].max()
    for scheme in ("learned", "sinusoidal", "RoPE"):
        assert far[scheme].min() > far["none"].max() + 0.3
    assert just_past["RoPE"].max() < just_past["none"].min()
    assert (far["relative bias"] - trained["relative bias"]).abs().max() < 0.06
    assert (far_with_recent_keys["RoPE"] - trained["RoPE"]).abs().max() < 0.06


@pytest.mark.parametrize(
    ("first", "second", "limit"),
    [([[1, -7]], [[2], [3]], 7), ([[0]], [[0]], 1), ([[torch.nan]], [[2, -torch.inf]], 2)],
)
def test_signed_matrices_share_one_scale_centred_on_zero(first, second, limit):
    plot = plots.signed_matrices({"a": first, "b": second}, row_axis="row", column_axis="column", alt="two")
    *panels, colour_bar = plot.figure.axes
    assert [axes.images[0].get_clim() for axes in panels] == [(-limit, limit)] * 2
    assert colour_bar.get_ylim() == (-limit, limit)
