"""What chapter 02 says of each experiment holds on seeds other than the ones that it shows."""

import pytest
import torch

from attnlab.experiments import glossary, reach, reversal, translation
from attnlab.experiments.encoder_decoder import EncoderDecoder
from attnlab.recurrent import bahdanau_context, rnn_unroll
from attnlab.tatoeba import PAD, Pair, load_corpus, tokenise

OTHER_SEEDS = (11, 12, 13)
SKY, PEN, ELEVATOR = (
    Pair(tokenise(english), tokenise(italian))
    for english, italian in (
        ("We see the sky.", "Vediamo il cielo."),
        ("Give me a red pen.", "Dammi una penna rossa."),
        ("I'll take the elevator.", "Prenderò l'ascensore."),
    )
)


def test_a_stack_of_convolutions_sees_two_more_pixels_with_each_layer():
    paths = reach.count_paths(layers=5, pixels=15)
    assert paths.count_nonzero(dim=1).tolist() == [3, 5, 7, 9, 11]
    assert paths[-1, [2, 7]].tolist() == [1, 51]


@pytest.mark.parametrize("seed", OTHER_SEEDS)
def test_an_rnns_gradient_vanishes_or_explodes(seed):
    twenty_back = {gain: reach.influence(rnn_unroll, gain, 31, [seed])[20] for gain in (0.5, 1, 2, 4)}
    assert twenty_back[0.5] < 1e-8
    assert 2e-5 < twenty_back[1] < 3e-4
    assert 0.3 < twenty_back[2] < 3
    assert twenty_back[4] > 500


@pytest.mark.parametrize("attend", [None, bahdanau_context])
def test_padding_does_not_change_what_the_decoder_computes(attend):
    model = EncoderDecoder(attend, 9, 9, dim=8)
    alone = model(torch.tensor([[3, 4]]), 3, torch.tensor([[5, 6, 7]]))
    padded = model(torch.tensor([[3, 4, PAD, PAD], [8, 7, 6, 5]]), 3, torch.tensor([[5, 6, 7], [3, 3, 3]]))
    torch.testing.assert_close(padded.features[:1], alone.features)


def test_a_row_of_an_alignment_has_not_seen_its_own_word():
    model, source = EncoderDecoder(bahdanau_context, 9, 9, dim=8), torch.tensor([[3, 4, 5]])
    one, other = (model.align(source, torch.tensor([[5, word, 7]]))[0] for word in (3, 8))
    assert torch.equal(one[:2], other[:2])
    assert not torch.equal(one[2], other[2])


def test_legibility_tells_a_crossing_from_the_word_order():
    crossing = torch.eye(6)[[0, 2, 4, 3, 5]]
    in_order = torch.eye(6)[[0, 2, 3, 4, 5]]
    assert glossary.measure([PEN], [crossing]) == glossary.Legibility(2, 1, 0, 1 / 6)
    assert glossary.measure([PEN], [in_order]).largest_weight == 0


def test_the_lessons_other_examples_are_held_out():
    assert {PEN, ELEVATOR} <= set(load_corpus().held_out)


@pytest.mark.experiment
def test_attention_holds_where_one_vector_collapses():
    results = [
        reversal.learn_to_reverse(attend, width=width, seeds=OTHER_SEEDS)
        for attend, width in ((bahdanau_context, 32), (None, 32), (None, 64))
    ]
    attentive, plain, wide = (torch.tensor(result.accuracy) for result in results)
    assert attentive.min() > 0.9
    assert min(plain[:, 0].min(), wide[:, 0].min()) > 0.98
    assert max(plain[:, -1].max(), wide[:, -1].max()) < 0.05
    assert wide[:, 1:3].mean() > plain[:, 1:3].mean()
    assert results[2].parameters > 3 * results[0].parameters
    assert results[0].weights.argmax(1).tolist() == list(reversed(range(len(reversal.EXAMPLE))))


@pytest.mark.experiment
@pytest.mark.parametrize("seed", OTHER_SEEDS)
def test_held_out_alignments_are_legible(seed):
    translator, held_out = translation.learn_to_translate(bahdanau_context, seed=seed), load_corpus().held_out
    found = glossary.measure(held_out, translator.align(held_out))
    assert found.words == 493
    assert found.same_place == pytest.approx(0.62, abs=0.01)
    assert found.largest_weight > 0.8

    sky, pen = translator.align([SKY, PEN])
    assert SKY.english[sky[0].argmax()] in ("we", "see")
    assert sky[SKY.italian.index("cielo"), SKY.english.index("sky")] > 0.8
    assert PEN.english[pen[PEN.italian.index("rossa")].argmax()] == "red"

    english = sorted({pair.english for pair in held_out})
    exact = set(map(Pair, english, translator.translate(english))) & set(held_out)
    assert len(exact) / len(english) == pytest.approx(1 / 8, abs=0.03)
