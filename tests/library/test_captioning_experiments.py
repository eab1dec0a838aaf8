"""What chapter 03 says of its experiments holds on seeds other than the ones that it shows."""

import pytest
import torch

from attnlab import captioning
from attnlab.experiments import captioners, fashion_scenes, gradient_noise

OTHER_SEEDS = (11, 12, 13)
STEP, GLIMPSE = captioning.caption_step, captioning.soft_glimpse


def hard(baseline=captioning.leave_one_out, **options):
    functions = (captioning.content_scores, captioning.sample_regions, captioning.reinforce_loss)
    return captioners.learn_hard(STEP, GLIMPSE, *functions, baseline, seeds=OTHER_SEEDS, **options)


def test_a_caption_says_where_its_items_are():
    scenes = fashion_scenes.examples(50)
    for image, caption, regions in zip(scenes.images, scenes.captions, scenes.regions.tolist(), strict=True):
        words = fashion_scenes.spell(caption)
        inked = [j for j in range(4) if image[0].split(28)[j // 2].split(28, dim=1)[j % 2].any()]
        assert inked == regions
        assert [" ".join(words[1:3]), " ".join(words[5:])] == [fashion_scenes.PLACES[j] for j in inked]
        assert {words[step] for step in fashion_scenes.ITEM_STEPS} <= set(fashion_scenes.ITEMS)


@pytest.mark.experiment
def test_attention_by_content_looks_at_the_named_item_and_writes_better_captions():
    none = captioners.learn_without_attention(STEP, seeds=OTHER_SEEDS)
    soft = captioners.learn_soft(STEP, GLIMPSE, captioning.content_scores, by="content", seeds=OTHER_SEEDS)
    assert none.captions_right == pytest.approx([0.6] * 3, abs=0.04)
    scenes = fashion_scenes.examples(1000)
    for result, least_on_item in ((soft, 0.9), (hard(), 0.99)):
        assert min(result.on_item) > least_on_item
        assert result.captions_right == pytest.approx([0.7] * 3, abs=0.05)
        assert min(result.captions_right) > max(none.captions_right)
        wrong = result.models[0].cpu()(scenes.images).words != scenes.captions
        assert wrong[:, fashion_scenes.ITEM_STEPS].sum() > 0.8 * wrong.sum()


@pytest.mark.experiment
def test_attention_by_location_is_often_right_without_looking_at_the_item():
    result = captioners.learn_soft(
        STEP, GLIMPSE, captioning.location_scores, by="location", seeds=OTHER_SEEDS
    )
    assert result.on_item == pytest.approx([0.5] * 3, abs=0.07)
    assert result.captions_right == pytest.approx([0.65] * 3, abs=0.04)


def test_both_estimators_average_to_the_exact_gradient_and_the_baseline_cuts_the_variance():
    found = gradient_noise.measure(
        hard(steps=100).models, captioning.reinforce_loss, captioning.leave_one_out
    )
    plain, reduced = map(gradient_noise.total_variance, (found.plain, found.with_baseline))
    assert (plain > 10 * reduced).all()
    for estimates, variance in ((found.plain, plain), (found.with_baseline, reduced)):
        error = (estimates.mean(1) - found.exact).norm(dim=-1)
        assert (error < 2.5 * (variance / gradient_noise.ESTIMATES).sqrt()).all()
    assert (error < 0.1 * found.exact.norm(dim=-1)).all()


@pytest.mark.experiment
def test_without_a_baseline_the_hard_captioner_learns_where_to_look_later():
    assert min(hard(steps=150).on_item) > max(hard(None, steps=150).on_item) + 0.3
    assert min(hard(None).on_item) > 0.98


def test_the_examples_leave_the_random_stream_alone():
    before = torch.get_rng_state()
    fashion_scenes.examples(2)
    assert torch.equal(before, torch.get_rng_state())
