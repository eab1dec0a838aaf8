import pytest

from attnlab import tatoeba
from attnlab.tatoeba import END, PAD, Vocabulary, load_corpus, tokenise


def words(sentence):
    return tuple(token for token in sentence if token[0].isalnum())


def test_contractions_and_elisions():
    assert tokenise("Tom doesn’t know I'll go.") == ("tom", "doesn't", "know", "i'll", "go", ".")
    assert tokenise("Dov'è l'auto? Un po' più là") == (
        "dov'",
        "è",
        "l'",
        "auto",
        "?",
        "un",
        "po'",
        "più",
        "là",
    )


def test_no_held_out_english_is_trained_on_however_it_is_punctuated_or_translated():
    corpus = load_corpus()
    trained, held_out = (
        {words(pair.english) for pair in side} for side in (corpus.training, corpus.held_out)
    )
    assert (len(corpus.training), len(corpus.held_out)) == (8987, 797)
    assert not trained & held_out


def test_we_see_the_sky_is_nowhere_in_the_data():
    pairs = tatoeba.read_pairs()
    assert len(pairs) == 17296
    assert not any("we see the sky" in " ".join(pair.english) for pair in pairs)
    assert not any("vediamo il cielo" in " ".join(pair.italian) for pair in pairs)
    assert sum("sky" in pair.english for pair in load_corpus().training) == 1


def test_every_held_out_sentence_survives_encoding():
    corpus = load_corpus()
    for vocabulary, sentences in zip(
        (corpus.english, corpus.italian), zip(*corpus.held_out, strict=True), strict=True
    ):
        assert tuple(map(vocabulary.decode, vocabulary.encode(sentences).tolist())) == sentences


def test_a_batch_is_ended_and_then_padded():
    sentences = [("b",), ("a", "c", "b")]
    assert Vocabulary(sentences).encode(sentences).tolist() == [[4, END, PAD, PAD], [3, 5, 4, END]]


def test_an_unknown_word_is_named():
    with pytest.raises(ValueError, match="'zeppelin'"):
        load_corpus().english.encode([tokenise("We see the zeppelin.")])
