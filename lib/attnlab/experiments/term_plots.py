"""Chapter 01's pictures of a table with too many terms to write its numbers in."""

import numpy as np
from jaxtyping import Float

from attnlab.plots import COLOURS, Plot, label_axes, panels

_NAMED_TERMS = 16
_COMMONEST_TERMS = 20


def filled_entries(counts: Float[np.ndarray, "docs terms"], vocabulary: list[str], alt: str) -> Plot:
    """Draw a dot for every entry above 0, with the commonest terms on the left."""
    order = _commonest_first(counts)
    rows, columns = np.nonzero(counts[:, order])
    figure, (axes,) = panels(1, 7.6, 3.4)
    axes.plot(columns, rows, "s", markersize=0.8, markeredgewidth=0, color=COLOURS[0])
    named = np.linspace(0, len(order) - 1, _NAMED_TERMS, endpoint=False, dtype=int)
    names = [vocabulary[column] for column in order[named]]
    axes.set_xticks(named, names, rotation=45, ha="right", rotation_mode="anchor")
    axes.margins(0.01)
    axes.invert_yaxis()
    label_axes(axes, "", f"all {len(order):,} terms, commonest first (a few are named)", "paragraph")
    return Plot(figure, alt)


def commonest_terms(counts: Float[np.ndarray, "docs terms"], vocabulary: list[str], alt: str) -> Plot:
    """Draw the commonest terms' shares of all the tokens."""
    commonest = _commonest_first(counts)[:_COMMONEST_TERMS]
    figure, (axes,) = panels(1, 7.6, 2.6)
    shares = 100 * counts[:, commonest].sum(axis=0) / counts.sum()
    axes.bar([vocabulary[column] for column in commonest], shares, color=COLOURS[0])
    axes.margins(x=0.01)
    label_axes(axes, "", "term", "per cent of all tokens")
    return Plot(figure, alt)


def _commonest_first(counts: np.ndarray) -> np.ndarray:
    return np.argsort(-counts.sum(axis=0), kind="stable")
