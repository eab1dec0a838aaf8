"""Judges a function by comparing what it did with what the reference and the known mistakes do."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from attngrade import course
from attngrade.declarations import Code
from attngrade.judging import comparing, exceptions
from attngrade.judging.keys import CORE, Case, CodeKey, Mistake, Random, key_for
from attngrade.judging.references import varied_reference
from attngrade.judging.verdict import Mark, Status, Verdict, not_started, share_of
from attngrade.running.messages import Outcome, Reply, Request
from attngrade.running.runner import run

_INPUTS_UNCHANGED = "inputs unchanged"


@dataclass(frozen=True, eq=False)
class _Trial:
    """One case, with what the answer did and what it should have done."""

    case: Case
    actual: Outcome
    expected: Outcome
    right_outputs: bool
    wrong_gradients: list[str]

    @property
    def passed(self) -> bool:
        return self.right_outputs and not self.wrong_gradients

    @property
    def size(self) -> int:
        return sum(int(np.prod(getattr(value, "shape", ()))) for value in self.case.call.arguments.values())


class CodeJudge:
    """One exercise's cases for one seed. The expected outcomes are computed once."""

    def __init__(self, exercise: Code, seed: int) -> None:
        self.exercise = exercise
        self.key: CodeKey = key_for(exercise)
        self.cases = self.key.cases(Random(seed))
        self.request = Request(
            exercise.id,
            [case.call for case in self.cases],
            sorted(name for ban in exercise.off_limits for name in ban.torch_names),
            list(course.answer_modules(course.chapter_of(exercise))),
        )
        self.expected = run(self.key.reference, self.request.calls)

    @cached_property
    def signatures(self) -> list[tuple[Mistake, list[Outcome]]]:
        """What each variation of each known mistake does on these cases."""
        return [
            (mistake, run(varied_reference(self.exercise, variation), self.request.calls))
            for mistake in self.key.mistakes
            for variation in mistake.variations
        ]

    def judge(self, reply: Reply) -> Verdict:
        if refusal := self._refusal(reply):
            return refusal
        trials = [self._trial(*each) for each in zip(self.cases, reply.outcomes, self.expected, strict=True)]
        passed = {
            group: all(trial.passed for trial in trials if trial.case.group == group)
            for group in self.key.groups
        }
        if any(hasattr(value, "shape") for value in self.cases[0].call.arguments.values()):
            passed[_INPUTS_UNCHANGED] = not any(trial.actual.changed_inputs for trial in trials)
        marks = tuple(Mark(group, ok) for group, ok in passed.items())
        if all(passed.values()):
            return Verdict(self.exercise, Status.PASSED, self.exercise.points, marks=marks)
        weights = {group: self.key.groups.get(group, 1) for group in passed}
        earned = sum(weights[group] for group, ok in passed.items() if ok) if passed[CORE] else 0
        points = share_of(self.exercise, earned, sum(weights.values()))
        return replace(self._diagnose(trials), points=points, marks=marks)

    def _failed(self, *messages: str, mistake: str | None = None) -> Verdict:
        return Verdict(self.exercise, Status.FAILED, messages=messages, mistake=mistake)

    def _refusal(self, reply: Reply) -> Verdict | None:
        """Return the verdict on an answer whose results do not count."""
        name = self.exercise.id
        if reply.not_callable:
            return self._failed(
                f"`{name}` is now a {reply.not_callable}, not a function: a later cell has reused the name. "
                "Rename that variable, and run the cell with your function again."
            )
        if len(reply.outcomes) != len(self.cases):
            return self._failed("Your answer sent back something unreadable.")
        errors = {each.raised and (each.raised.kind, each.raised.function) for each in reply.outcomes}
        if errors == {("NotImplementedError", name)}:
            return not_started(self.exercise)
        if reply.banned in self.request.banned_modules:
            message = f"Your answer calls `{reply.banned}`, which holds the workbook's own solutions."
            return self._failed(f"{message} Write this one yourself.", mistake="calls_library")
        for ban in self.exercise.off_limits:
            if reply.banned in ban.torch_names:
                message = f"Your answer calls `{reply.banned}`. This exercise is to build it without {ban.description}."
                return self._failed(message, mistake="calls_built_in")
        return None

    def _trial(self, case: Case, actual: Outcome, expected: Outcome) -> _Trial:
        right_outputs = comparing.outputs_agree(actual, expected, self.key.tolerance)
        wrong_gradients = comparing.wrong_gradients(actual, expected, self.key.tolerance)
        return _Trial(case, actual, expected, right_outputs, wrong_gradients)

    def _diagnose(self, trials: list[_Trial]) -> Verdict:
        # A failing core case is the one to fix first, and a small one is the easiest to follow.
        ordered = sorted(trials, key=lambda trial: (trial.case.group != CORE, trial.size))
        if wrong := [trial for trial in ordered if not trial.right_outputs]:
            if match := self._match(trials):
                mistake, explained = match
                shown = next(trial for trial in wrong if trial in explained)
                return self._with_case(self._failed(mistake.diagnosis, mistake=mistake.id), shown)
            return self._with_case(self._unlisted(wrong[0]), wrong[0])
        if wrong := [trial for trial in ordered if trial.wrong_gradients]:
            return self._with_case(self._gradient_fault(wrong[0]), wrong[0])
        changed = next(trial.actual.changed_inputs[0] for trial in trials if trial.actual.changed_inputs)
        return self._failed(
            f"Your results are right, but your function **changes its input** `{changed}`, so the caller's "
            "data is damaged. Look for `-=`, `/=`, an assignment to `[...]`, or a method that ends in `_`.",
            mistake="changes_input",
        )

    def _match(self, trials: list[_Trial]) -> tuple[Mistake, list[_Trial]] | None:
        """Return the known mistake that best accounts for the failures, and the trials that it accounts for."""
        candidates = [(*self._evidence(trials, outcomes), mistake) for mistake, outcomes in self.signatures]
        _, explained, mistake = max(candidates, key=lambda candidate: candidate[0])
        return (mistake, explained) if explained else None

    def _evidence(
        self, trials: list[_Trial], signature: list[Outcome]
    ) -> tuple[tuple[int, int], list[_Trial]]:
        """Return how strongly a mistake's signature fits, and the failing trials that it reproduces."""
        explained: list[_Trial] = []
        unexplained: list[_Trial] = []
        same_error: list[_Trial] = []
        alike = 0
        for trial, known in zip(trials, signature, strict=True):
            raised = trial.actual.raised
            alike += bool(raised) == bool(known.raised)
            # One slip can raise in one style of code and not in another, so that rules nothing out.
            if raised or known.raised:
                if raised and known.raised and raised.message == known.raised.message:
                    same_error.append(trial)
            elif not comparing.outputs_agree(trial.actual, known, self.key.tolerance):
                unexplained.append(trial)
            elif not trial.right_outputs:
                explained.append(trial)
        # Beside a second bug, the evidence must be more than NaN or one coincidence.
        thin = unexplained and sum(map(_is_telling, explained)) < 2
        if thin or any(trial.right_outputs for trial in unexplained):
            return (0, 0), []
        if explained:
            return (len(explained), alike), explained
        # With no wrong numbers to go on, every exception must be the very same one.
        if (
            same_error
            and alike == len(trials)
            and len(same_error) == sum(bool(t.actual.raised) for t in trials)
        ):
            return (0, alike), same_error
        return (0, 0), []

    def _unlisted(self, trial: _Trial) -> Verdict:
        if raised := trial.actual.raised:
            mistake, diagnosis = exceptions.recognise(raised) or (
                None,
                f"Your code raises a `{raised.kind}`.",
            )
            return self._failed(diagnosis, mistake=mistake)
        if trial.actual.random:
            return self._failed(
                "Two calls on the same input give **different results**, so something in your code is "
                "random. Is there dropout in it, or a new layer with weights of its own? Use only what you "
                "are given.",
                mistake="random_result",
            )
        return self._failed(comparing.describe_difference(trial.actual, trial.expected, self.key.tolerance))

    def _gradient_fault(self, trial: _Trial) -> Verdict:
        if raised := trial.actual.raised_in_backward:
            mistake, diagnosis = exceptions.recognise(raised) or (None, "")
            return self._failed(
                f"Your results are right, but `backward` fails. {diagnosis}".strip(), mistake=mistake
            )
        names = ", ".join(f"`{name}`" for name in trial.wrong_gradients)
        if not all(np.isfinite(gradient).all() for gradient in trial.actual.gradients.values()):
            return self._failed(
                f"Your results are right, but the gradient for {names} contains NaN or infinity."
            )
        return self._failed(
            f"Your results are right, but the **gradient** for {names} is not, so a model built on them "
            "would not train. `.detach()`, `.item()`, `torch.no_grad()`, `math.exp` and "
            "`torch.tensor(...)` all cut the graph.",
            mistake="cuts_gradient",
        )

    def _with_case(self, verdict: Verdict, trial: _Trial) -> Verdict:
        actual = trial.actual
        case = f"It fails on {trial.case.label}: {comparing.describe_arguments(trial.case.call.arguments)}."
        raised = actual.raised or actual.raised_in_backward
        quotes = [("The error", exceptions.quote(raised))] if raised else []
        if actual.printed.strip():
            quotes.append(("Your code printed", actual.printed.rstrip()))
        no_picture = actual.raised or trial.right_outputs
        picture = None if no_picture else comparing.picture_of(actual, trial.expected, self.key.tolerance)
        return replace(verdict, messages=(*verdict.messages, case), quotes=tuple(quotes), picture=picture)


def _is_telling(trial: _Trial) -> bool:
    return all(np.isfinite(output).all() and len(np.unique(output)) > 1 for output in trial.actual.outputs)


@lru_cache(maxsize=256)
def judge_for(exercise: Code, seed: int) -> CodeJudge:
    return CodeJudge(exercise, seed)
