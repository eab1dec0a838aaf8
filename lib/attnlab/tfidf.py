"""Chapter 01: from text to TF-IDF vectors, and a search engine made of their dot products."""

import re

import numpy as np
from jaxtyping import Float, Int, Real


def tokenize(text: str) -> list[str]:
    """Return the text's runs of letters and digits, in lower case and in their order."""
    return re.findall(r"\w+", text.lower())


def bag_of_words(documents: list[list[str]], vocabulary: list[str]) -> Int[np.ndarray, "docs terms"]:
    """Count how often each term occurs in each document. Tokens outside the vocabulary are skipped."""
    # A dictionary finds a term at once, where a list would be searched from its start.
    column_of = {term: column for column, term in enumerate(vocabulary)}
    counts = np.zeros((len(documents), len(vocabulary)), dtype=int)
    for row, tokens in enumerate(documents):
        for token in tokens:
            if token in column_of:
                counts[row, column_of[token]] += 1
    return counts


def term_frequency(counts: Real[np.ndarray, "docs terms"]) -> Float[np.ndarray, "docs terms"]:
    """Return each count as a share of its document's length. An empty document gives zeros."""
    lengths = counts.sum(axis=1, keepdims=True)
    # An empty document's counts are all 0, and stay so when divided by 1.
    return counts / np.maximum(lengths, 1)


def idf(counts: Real[np.ndarray, "docs terms"]) -> Float[np.ndarray, " terms"]:
    """Return ln(documents ÷ documents with the term) for each term, and 0 for a term that none has."""
    document_frequency = (counts > 0).sum(axis=0)
    rarity = len(counts) / np.maximum(document_frequency, 1)
    return np.where(document_frequency > 0, np.log(rarity), 0.0)


def tf_idf(counts: Real[np.ndarray, "docs terms"]) -> Float[np.ndarray, "docs terms"]:
    """Weigh each term by how much of its document it is, and by how few documents have it."""
    return term_frequency(counts) * idf(counts)


def cosine_scores(
    queries: Real[np.ndarray, "queries terms"], keys: Real[np.ndarray, "docs terms"]
) -> Float[np.ndarray, "queries docs"]:
    """Return the cosine of the angle between each query and each key, and 0 where either is all zeros."""
    dot_products = queries @ keys.T
    norms = np.outer(np.linalg.norm(queries, axis=1), np.linalg.norm(keys, axis=1))
    # A zero vector's dot products are all 0, and stay so when divided by 1.
    return dot_products / np.where(norms > 0, norms, 1)


def search_scores(
    query_counts: Real[np.ndarray, "queries terms"], document_counts: Real[np.ndarray, "docs terms"]
) -> Float[np.ndarray, "queries docs"]:
    """Score every document for every query, by the cosine of their TF-IDF vectors."""
    # How rare a term is, is a fact about the collection: the queries borrow the documents' IDF.
    queries = term_frequency(query_counts) * idf(document_counts)
    keys = tf_idf(document_counts)
    return cosine_scores(queries, keys)


def bigrams(tokens: list[str]) -> list[str]:
    """Return each pair of neighbouring tokens as one string, with a space between the two."""
    return [f"{tokens[place]} {tokens[place + 1]}" for place in range(len(tokens) - 1)]
