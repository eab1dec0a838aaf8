"""Turns the proof checker's report into a verdict."""

from functools import lru_cache

from attngrade.declarations import Proof
from attngrade.judging.questions import UnreadableError
from attngrade.judging.verdict import Status, Verdict, share_of
from attngrade.proofs.checker import check_proof


@lru_cache(maxsize=64)
def judge_proof(exercise: Proof, text: str) -> Verdict:
    """Milestones weigh the same."""
    try:
        report = check_proof(text, exercise.claim)
    except UnreadableError as error:
        return Verdict(exercise, Status.FAILED, messages=(str(error),))
    lines, marks = tuple(report.lines), tuple(report.marks)
    # Nothing counts without the right unknown, and a last step after a leap to the answer is no progress.
    core = marks[:1] if exercise.claim.unknown else marks[:-2]
    earned = sum(bool(mark.passed) for mark in marks) if any(mark.passed for mark in core) else 0
    if earned == len(marks):
        return Verdict(exercise, Status.PASSED, exercise.points, lines=lines, marks=marks)
    goal = "a formula with no E, Var or sum" if exercise.claim.target is None else exercise.claim.target
    messages = (f"Every line so far holds. Carry on until you reach {goal}.",) * all(
        line.accepted for line in lines
    )
    points = share_of(exercise, earned, len(marks))
    return Verdict(exercise, Status.FAILED, points, messages, report.mistake, marks, lines=lines)
