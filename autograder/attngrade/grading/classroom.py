"""Grades a whole class."""

import os
import secrets
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from attngrade.declarations import Chapter
from attngrade.errors import WorkbookError
from attngrade.grading.inbox import choose_notebook
from attngrade.grading.submission import Setting, examine
from attngrade.judging.examiner import NO_STUDENT_ID
from attngrade.judging.verdict import Verdict
from attngrade.notebooks.reading import File

GRADED = "graded"


@dataclass(frozen=True)
class Result:
    student: str
    # GRADED, or why not.
    status: str
    verdicts: tuple[Verdict, ...] = ()
    typed_id: str | None = None

    @property
    def total(self) -> float | None:
        return round(sum(verdict.points for verdict in self.verdicts), 2) if self.status == GRADED else None


def course_seed(out: Path) -> int:
    """Return the secret from which the cases are drawn. It is kept, so that regrading gives the same grades."""
    secret = out / ".private" / "course-secret"
    if not secret.exists():
        secret.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        (secret.parent / ".gitignore").write_text("*\n")
        secret.write_text(secrets.token_hex(16))
    try:
        return int(secret.read_text(), 16)
    except ValueError as error:
        raise WorkbookError(f"{secret} is damaged. Restore it, or delete it to draw new cases.") from error


def grade_class(
    submissions: Mapping[str, list[File]], chapter: Chapter, setting: Setting
) -> Iterator[Result]:
    """Yield the results in the order of `submissions`."""
    pool = ThreadPoolExecutor(_cores())
    try:
        yield from pool.map(
            lambda student: _grade(student, submissions[student], chapter, setting), submissions
        )
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def _cores() -> int:
    # In a container, cpu_count is the host's. More workers than cores would eat into each one's time limit.
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _grade(student: str, files: list[File], chapter: Chapter, setting: Setting) -> Result:
    try:
        code = choose_notebook(files, chapter)
    except WorkbookError as error:
        return Result(student, f"not graded: {error}")
    try:
        verdicts, typed_id = examine(code, chapter, setting)
    except WorkbookError:
        raise
    except Exception as error:
        # One notebook must not take the rest of the class down with it.
        return Result(student, f"not graded: the grader failed on it ({type(error).__name__})")
    if any(verdict.mistake == NO_STUDENT_ID for verdict in verdicts):
        status = (
            "not totalled: there is no student_id in the notebook, so its by-hand answers cannot be marked"
        )
        return Result(student, status, tuple(verdicts))
    return Result(student, GRADED, tuple(verdicts), typed_id)
