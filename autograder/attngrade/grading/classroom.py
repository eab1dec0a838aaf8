"""Grades a whole class on every core."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING

from attngrade.grading.results import Result
from attngrade.lms.downloads import Submission

if TYPE_CHECKING:
    from attngrade.grading.grader import Grader


def grade_class(submissions: Sequence[Submission], grader: "Grader") -> Iterator[Result]:
    """Yield the results in the order of `submissions`."""
    pool = ThreadPoolExecutor(_cores())
    try:
        yield from pool.map(lambda submission: grader.grade(submission.files), submissions)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _cores() -> int:
    # In a container, cpu_count is the host's. More workers than cores would eat into each one's time limit.
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
