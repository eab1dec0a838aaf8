"""Chapter 02: how legible an alignment is, measured on words whose translation is known."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import mean

from torch import Tensor

from attnlab.tatoeba import Pair

# Model-written: common Italian words, and names, that usually translate one English word.
GLOSSARY = dict(
    entry.split(":")
    for entry in """
    tom:tom mary:mary boston:boston cane:dog libro:book casa:house penna:pen lavoro:work letto:bed
    problema:problem donna:woman uomo:man padre:father soldi:money albero:tree scuola:school chiave:key
    parola:word tavolo:table verità:truth porta:door mangiare:eat dormire:sleep parlare:speak andare:go
    rossa:red nuova:new nuovo:new vecchia:old francese:french tre:three ieri:yesterday oggi:today qui:here
    mai:never sempre:always molto:very mio:my mia:my con:with perché:why dove:where chi:who
    """.split()  # noqa: SIM905
)


@dataclass(frozen=True)
class Legibility:
    """How often each way of picking an English token finds a glossary word's translation."""

    words: int
    largest_weight: float
    same_place: float
    at_random: float


def measure(pairs: Sequence[Pair], alignments: Sequence[Tensor]) -> Legibility:
    """Count the Italian words whose translation occurs exactly once in their English sentence.

    The two languages order their words much alike, so the baseline to beat is the word that stands the same
    share of the way through the sentence.
    """
    outcomes = []
    for (english, italian), weights in zip(pairs, alignments, strict=True):
        for place, word in enumerate(italian):
            if word in GLOSSARY and english.count(GLOSSARY[word]) == 1:
                right = english.index(GLOSSARY[word])
                same_place = int((place + 0.5) / len(italian) * len(english))
                outcomes.append(
                    (int(weights[place].argmax()) == right, same_place == right, 1 / len(english))
                )
    return Legibility(len(outcomes), *map(mean, zip(*outcomes, strict=True)))
