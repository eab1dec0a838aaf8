"""Judges answers that are picked from a list."""

from typing import Any

from attngrade.declarations import Choice
from attngrade.judging.keys import Part, key_for
from attngrade.judging.questions import Finding, add_up
from attngrade.judging.verdict import Verdict


def judge_choices(exercise: Choice, parts: dict[str, Any]) -> Verdict:
    picked = {name: _option(exercise, value) for name, value in parts.items()}
    findings = {
        name: _judge(exercise, key_for(exercise).parts[name], option) for name, option in picked.items()
    }
    options = set(picked.values())
    constant = (
        len(picked) == len(exercise.parts) > 1 and len(options) == 1 and options <= set(exercise.options)
    )
    return add_up(exercise, findings, constant=constant)


def _option(exercise: Choice, value: Any) -> str:
    """Read "B", "(b)", "b." and ["b"] alike."""
    if isinstance(value, list) and len(value) == 1:
        value = value[0]
    typed = str(value).strip("(). \t\n").casefold()
    return exercise.synonyms.get(typed, typed)


def _judge(exercise: Choice, part: Part, option: str) -> Finding:
    if option not in exercise.options:
        options = ", ".join(f'`"{each}"`' for each in exercise.options)
        return Finding(False, f"Answer with exactly one of {options}.")
    if option == part.answer:
        return Finding(True)
    return Finding.of_slip(next(slip for slip in part.slips if slip.answer == option))
