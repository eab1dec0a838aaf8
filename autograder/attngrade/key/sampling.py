"""Summaries that judge a sampler by its distribution. The answer draws one class for each row of its input."""

import math

import numpy as np

from attngrade.judging.keys import Summary
from attngrade.running.messages import Outcome

# The chance that one frequency of a right sampler lies outside its margin.
FALSE_ALARM = 1e-10
# An epsilon inside a logarithm, or a uniform number of exactly 0, lets a right sampler stray very rarely.
_STRAYS_FORGIVEN = 4


def _counts(outcome: Outcome, probabilities: np.ndarray) -> np.ndarray:
    """Count each class under each distribution. A draw that is no class counts for none."""
    distributions, classes = probabilities.shape
    return (outcome.outputs[0].reshape(-1, distributions, 1) == np.arange(classes)).sum(axis=0)


def frequencies(probabilities: np.ndarray, draws: int) -> Summary:
    """Compare each class's share of the draws with its probability.

    The input's rows take the rows of `probabilities` in turn, `draws` times over.
    """
    return Summary(
        reduce=lambda outcome: _counts(outcome, probabilities) / draws,
        exact=probabilities,
        # Hoeffding's inequality.
        noise=math.sqrt(math.log(2 / FALSE_ALARM) / (2 * draws)),
        advice="Your draws have the **wrong frequencies**, by more than chance can explain. The picture "
        "compares each option's probability with its share of your draws. Does every row use its own "
        "probabilities, and its own random number?",
    )


def impossible_draws(probabilities: np.ndarray) -> Summary:
    """Mark the classes of probability 0 that were drawn, which `frequencies` misses if that is rare."""
    return Summary(
        reduce=lambda outcome: (_counts(outcome, probabilities) > _STRAYS_FORGIVEN) & (probabilities == 0),
        advice="You sometimes draw an option whose **probability is 0**. The picture marks which.",
    )
