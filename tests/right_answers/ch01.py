"""Model-written right answers. A function named `EXERCISE__STYLE` must pass EXERCISE."""

import itertools
import math
import re
from collections import Counter

import numpy as np


def tokenize__replace_and_split(text):
    return "".join(character if character.isalnum() else " " for character in text).casefold().split()


def tokenize__split_and_filter(sentence):
    return [piece.lower() for piece in re.split(r"\W", sentence) if piece]


def tokenize__numpy_strings(text):
    return list(np.array([match[0] for match in re.finditer(r"\b[^\W_]+\b", text.lower())]))


def bag_of_words__count(documents, vocabulary):
    return np.array([[tokens.count(term) for term in vocabulary] for tokens in documents])


def bag_of_words__counter(docs, terms):
    return np.stack([np.fromiter(map(Counter(doc).__getitem__, terms), np.uint16) for doc in docs])


def bag_of_words__add_at(documents, vocabulary):
    table = np.zeros((len(documents), len(vocabulary)), np.int32)
    for row, tokens in zip(table, documents, strict=True):
        np.add.at(row, [vocabulary.index(token) for token in tokens if token in vocabulary], 1)
    return table


def term_frequency__loop(counts):
    return np.array([row / sum(row) if any(row) else np.zeros(len(row)) for row in counts])


def term_frequency__nan_to_num(counts):
    return np.nan_to_num((counts.T / counts.sum(1)).T).astype(np.float32)


def term_frequency__epsilon(counts):
    return counts / (counts.sum(-1)[:, None] + 1e-8)


def idf__loop(counts):
    having = [sum(1 for count in column if count) for column in counts.T]
    return np.array([math.log(len(counts) / number) if number else 0.0 for number in having])


def idf__minus_log_share(counts):
    result = -np.log(counts.astype(bool).mean(0))
    result[np.isinf(result)] = 0
    return result


def tf_idf__diagonal(counts):
    return term_frequency__loop(counts) @ np.diag(idf__loop(counts))


def tf_idf__one_guard(counts):
    return np.nan_to_num(counts / counts.sum(1)[:, None] * np.log(len(counts) / np.count_nonzero(counts, 0)))


def tf_idf__clipped_frequency(counts):
    return (
        counts / counts.sum(1, keepdims=True).clip(1) * np.log(len(counts) / np.sign(counts).sum(0).clip(1))
    )


def cosine_scores__unit_rows(queries, keys):
    q, k = (rows / (np.sqrt((rows**2).sum(1, keepdims=True)) + 1e-8) for rows in (queries, keys))
    return np.einsum("it,jt->ij", q, k)


def cosine_scores__loop(queries, keys):
    scores = np.zeros((len(queries), len(keys)))
    for (i, query), (j, key) in itertools.product(enumerate(queries), enumerate(keys)):
        if query.any() and key.any():
            scores[i, j] = np.dot(query, key) / math.hypot(*query) / math.hypot(*key)
    return scores


def cosine_scores__epsilon_on_the_product(a, b):
    return a.dot(b.T) / (np.linalg.norm(a, axis=1)[:, None] * np.linalg.norm(b, axis=1) + 1e-8)


def search_scores__without_tf(query_counts, document_counts):
    weights = idf__loop(document_counts)
    return cosine_scores__loop(query_counts * weights, document_counts * weights)


def search_scores__base_two(queries, documents):
    weights = idf__minus_log_share(documents) / math.log(2)
    return cosine_scores__unit_rows(*(term_frequency__loop(each) * weights for each in (queries, documents)))


def bigrams__pairwise(tokens):
    return list(map(" ".join, itertools.pairwise(tokens)))


def bigrams__loop(words):
    pairs = []
    for end in range(1, len(words)):
        pairs.append(words[end - 1] + " " + words[end])
    return pairs


def bag_of_words__floats(documents, vocabulary):
    counts = np.zeros((len(documents), len(vocabulary)))
    for row, tokens in enumerate(documents):
        counts[row] = [tokens.count(term) for term in vocabulary]
    return counts
