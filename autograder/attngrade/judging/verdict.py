"""The judge's conclusion about one answer."""

from dataclasses import dataclass
from enum import StrEnum

import numpy as np
from markupsafe import Markup

from attngrade.declarations import Code, Exercise, Proof

# The mistake of a by-hand answer that cannot be marked, since nothing says whose numbers it used.
NO_STUDENT_ID = "no_student_id"


class Status(StrEnum):
    PASSED = "passed"
    FAILED = "not yet right"
    NOT_STARTED = "not started"
    WAITING = "waiting"
    # In a hand-out, a question whose answer has the right form.
    ANSWERED = "answered"


@dataclass(frozen=True)
class Mark:
    """One group of cases, or one part of a question. `passed` is None for a part left blank."""

    name: str
    passed: bool | None
    note: str = ""


@dataclass(frozen=True)
class Picture:
    """The same small matrix of the expected and the actual result, and where they differ."""

    caption: str
    expected: np.ndarray
    actual: np.ndarray
    wrong: np.ndarray


@dataclass(frozen=True)
class ProofLine:
    """One line of a proof, as typed and as typeset, with the verdict on it."""

    text: str
    html: Markup
    reason: str
    accepted: bool
    note: str
    pointer: str


@dataclass(frozen=True)
class Verdict:
    """Messages and notes may mark `code` and **emphasis**. Quotes are shown exactly as they are."""

    exercise: Exercise
    status: Status
    points: float = 0.0
    messages: tuple[str, ...] = ()
    mistake: str | None = None
    marks: tuple[Mark, ...] = ()
    # Each is a heading and a block of the student's own code or output.
    quotes: tuple[tuple[str, str], ...] = ()
    picture: Picture | None = None
    lines: tuple[ProofLine, ...] = ()
    # Where the answer was found, if it was read from a saved notebook.
    cell: int | None = None

    @property
    def passed(self) -> bool:
        return self.status is Status.PASSED


def not_started(exercise: Exercise, method: str = "") -> Verdict:
    action = "replace `...` with your answer"
    if isinstance(exercise, Code):
        place = f" of `{method}`" if method else ""
        action = f"replace the `raise NotImplementedError()` line{place} with your answer"
    elif isinstance(exercise, Proof):
        action = "write your lines between the triple quotes"
    message = f"In the cell that defines `{exercise.id}`, {action}. Then run that cell."
    return Verdict(exercise, Status.NOT_STARTED, messages=(message,))


def share_of(exercise: Exercise, earned: float, possible: float) -> float:
    return round(exercise.points * earned / possible, 2)
