"""Chapter 01's library against the definitions, and what its lesson says of XQuAD."""

import itertools
import math
from collections import Counter

import numpy as np
import pytest
import torch

from attnlab import tfidf
from attnlab.experiments import xquad

METHODS = {"dot": np.inner, "cosine": tfidf.cosine_scores, "tf-idf": tfidf.search_scores}


@pytest.fixture(scope="module")
def index():
    return xquad.Index(xquad.load(), tfidf.tokenize, tfidf.bag_of_words)


def test_the_lectures_football():
    counts = np.zeros((1000, 2), dtype=int)
    counts[:, 0], counts[:300, 1] = 98, 2
    assert tfidf.term_frequency(counts)[0, 1] == pytest.approx(0.02)
    assert tfidf.idf(counts).tolist() == pytest.approx([0, math.log(1000 / 300)])
    assert tfidf.tf_idf(counts)[0, 1] == pytest.approx(0.024, abs=5e-4)


def test_tokens_are_the_runs_of_letters_and_digits(index):
    for text in index.collection.paragraphs:
        runs = itertools.groupby(text.lower(), str.isalnum)
        assert tfidf.tokenize(text) == ["".join(run) for is_token, run in runs if is_token]


def test_search_agrees_with_dictionaries_of_words(index):
    bags = [Counter(tfidf.tokenize(text)) for text in index.collection.paragraphs]
    having = Counter(term for bag in bags for term in bag)

    def weigh(bag):
        return {t: n / bag.total() * math.log(len(bags) / having[t]) for t, n in bag.items() if t in having}

    def cosine(one, other):
        product = sum(weight * other.get(term, 0) for term, weight in one.items())
        return product / math.hypot(*one.values()) / math.hypot(*other.values())

    keys = [weigh(bag) for bag in bags]
    np.testing.assert_allclose(
        tfidf.tf_idf(index.counts)[7], [keys[7].get(term, 0) for term in index.vocabulary]
    )
    questions = index.collection.questions[::100]
    expected = [[cosine(weigh(Counter(tfidf.tokenize(text))), key) for key in keys] for text in questions]
    np.testing.assert_allclose(tfidf.search_scores(index.count(questions), index.counts), expected)


@pytest.mark.filterwarnings("error")
def test_cosines_agree_with_torch():
    queries, keys = np.split(np.random.default_rng(0).standard_normal((8, 6)), [3])
    queries[1], keys[2] = 0, 0
    expected = torch.cosine_similarity(torch.tensor(queries)[:, None], torch.tensor(keys), dim=-1)
    np.testing.assert_allclose(tfidf.cosine_scores(queries, keys), expected)


@pytest.mark.filterwarnings("error")
def test_an_empty_document_and_an_unused_term_give_zeros():
    counts = tfidf.bag_of_words([["b", "unknown", "b"], []], ["b", "a"])
    assert counts.tolist() == [[2, 0], [0, 0]]
    np.testing.assert_allclose(tfidf.idf(counts), [math.log(2), 0])
    np.testing.assert_allclose(tfidf.tf_idf(counts), [[math.log(2), 0], [0, 0]])


def test_opposite_reviews_have_one_vector_until_bigrams_are_counted():
    reviews = ["The food was good, not bad.", "The food was bad, not good.", "The soup was cold."]

    def vectors(documents):
        return tfidf.tf_idf(tfidf.bag_of_words(documents, sorted(set().union(*documents))))

    tokens = [tfidf.tokenize(text) for text in reviews]
    good, bad, _ = vectors(tokens)
    assert good.any()
    assert good.tolist() == bad.tolist()
    with_pairs = vectors([each + tfidf.bigrams(each) for each in tokens])
    assert tfidf.cosine_scores(with_pairs, with_pairs)[0, 1] < 0.5


def test_the_lessons_facts_about_the_table(index):
    frequency = dict(zip(index.vocabulary, np.count_nonzero(index.counts, axis=0), strict=True))
    assert (len(index.collection.questions), len(set(index.collection.topics))) == (1190, 48)
    assert index.counts.shape == (240, 6903)
    assert round(sum(frequency.values()) / 240) == 81
    assert 0.62 < list(frequency.values()).count(1) / 6903 < 2 / 3
    assert np.sort(index.counts.sum(axis=0))[-6:].sum() / index.counts.sum() == pytest.approx(0.2, abs=0.02)
    assert [frequency.get(term, 0) for term in ("the", "anthem", "sang", "septicemia")] == [238, 1, 0, 0]
    winners = np.inner(index.count(index.collection.questions), index.counts).argmax(axis=1)
    assert np.mean(winners == index.counts.sum(axis=1).argmax()) > 0.5


@pytest.mark.parametrize("seed", [11, 12, 13])
def test_tf_idf_beats_counts_at_every_size(seed):
    results = xquad.compare(METHODS, tfidf.tokenize, tfidf.bag_of_words, seed=seed)
    dot, cosine, weighted = map(np.array, results.top(1).values())
    assert results.sizes == list(xquad.SIZES)
    assert [round(each[-1], 2) for each in (dot, cosine, weighted)] == [0.10, 0.51, 0.87]
    assert round(results.top(5)["tf-idf"][-1], 2) == 0.98
    assert (dot < cosine).all()
    assert (cosine < weighted).all()
    assert 0 < weighted[0] - weighted[-1] < min(dot[0] - dot[-1], cosine[0] - cosine[-1])


def test_a_tie_counts_against_the_right_paragraph():
    assert xquad.ranks(np.array([[0.0, 0, 0], [1, 3, 2], [1, 3, 2]]), [0, 1, 2]).tolist() == [3, 1, 2]


def test_a_slow_search_says_why_and_stops_at_a_smaller_collection(monkeypatch, capsys):
    monkeypatch.setattr(xquad, "monotonic", iter([0, 2, 2, 17]).__next__)
    results = xquad.compare(METHODS, tfidf.tokenize, tfidf.bag_of_words)
    assert results.sizes == [15, 30]
    assert len(results.index.counts) == 30
    assert "could take 128 minutes, so this run stops at 30" in capsys.readouterr().out
