"""The reference answers as source, and known mistakes as edits of that source."""

import inspect
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

from attngrade import course
from attngrade.declarations import Exercise
from attngrade.judging.keys import key_for
from attngrade.running.answering import compile_answer


@cache
def reference_source(exercise: Exercise) -> str:
    return inspect.getsource(key_for(exercise).reference)


def prerequisite_sources(exercise: Exercise) -> dict[str, str]:
    return {need.id: reference_source(need) for need in course.prerequisites(exercise)}


def varied_sources(exercise: Exercise, variation: Mapping[str, str]) -> dict[str, str]:
    """Return the reference and its prerequisites, each edit made in the last of them that has its fragment."""
    sources = {**prerequisite_sources(exercise), exercise.id: reference_source(exercise)}
    for fragment, replacement in variation.items():
        owner = next((name for name in reversed(sources) if fragment in sources[name]), None)
        if owner is None or sources[owner].count(fragment) > 1:
            raise ValueError(f"{fragment!r} must occur once in the reference for {exercise.id}")
        sources[owner] = sources[owner].replace(fragment, replacement)
    return sources


def varied_reference(exercise: Exercise, variation: Mapping[str, str]) -> Callable[..., Any]:
    namespace: dict[str, Any] = {}
    program = "\n".join([course.chapter_of(exercise).imports, *varied_sources(exercise, variation).values()])
    exec(compile_answer(program, "<reference>"), namespace)
    function: Callable[..., Any] = namespace[exercise.id]
    return function
