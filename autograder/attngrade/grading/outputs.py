"""Writes the grade sheet, and each student's feedback page and results file."""

import csv
import hashlib
import io
import itertools
import json
import re
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from attngrade import rendering
from attngrade.declarations import Chapter
from attngrade.errors import WorkbookError
from attngrade.grading.classroom import Result
from attngrade.judging.examiner import NO_STUDENT_ID
from attngrade.judging.verdict import Verdict

_UNSAFE_IN_FILE_NAMES = re.compile(
    r'[\x00-\x1f<>:"/\\|?*]|^\.|^(?:con|prn|aux|nul|com\d|lpt\d)(?=\.|$)', re.IGNORECASE
)
_MAX_NAME_BYTES = 200


def claim(out: Path, chapter: Chapter) -> None:
    """Record which chapter the folder is for, so that grading another cannot overwrite its feedback."""
    record = out / ".chapter"
    if record.exists() and (earlier := record.read_text().strip()) != chapter.number:
        raise WorkbookError(f"{out} holds the grades for chapter {earlier}. Give each chapter its own --out.")
    out.mkdir(parents=True, exist_ok=True)
    record.write_text(chapter.number)


def file_names(students: Collection[str]) -> dict[str, str]:
    """Give each student a file name of their own that any system accepts: their name itself, where possible."""
    alike = Counter(student.casefold() for student in students)
    names = {}
    for student in students:
        safe = _UNSAFE_IN_FILE_NAMES.sub("_", student).encode()[:_MAX_NAME_BYTES].decode(errors="ignore")
        unchanged = safe == student and alike[student.casefold()] == 1
        names[student] = safe if unchanged else f"{safe}-{hashlib.sha256(student.encode()).hexdigest()[:8]}"
    return names


def write_student(out: Path, name: str, chapter: Chapter, result: Result) -> None:
    page = rendering.html("feedback", chapter=chapter, result=result)
    results = json.dumps(_gradescope_results(result), indent=2, ensure_ascii=False)
    for path, text in (
        (out / "feedback" / f"{name}.html", page),
        (out / "results" / f"{name}.json", results),
    ):
        path.parent.mkdir(exist_ok=True)
        path.write_text(text, encoding="utf-8")


def _gradescope_results(result: Result) -> dict[str, Any]:
    tests = [
        {
            "name": verdict.exercise.id,
            "score": verdict.points,
            "max_score": verdict.exercise.points,
            "output": rendering.verdict_text(verdict),
            "extra_data": {"mistake": verdict.mistake} if verdict.mistake else {},
        }
        for verdict in result.verdicts
    ]
    score = {} if result.total is None else {"score": result.total}
    return {**score, "output": result.status, "tests": tests, "extra_data": {"student_id": result.typed_id}}


def write_grades(out: Path, chapter: Chapter, results: Sequence[Result]) -> Path | None:
    """Write `grades.csv`. A different one may hold the instructor's edits, so it is kept; return where."""
    sheet = io.StringIO()
    writer = csv.writer(sheet)
    writer.writerow(["student", "status", *(exercise.id for exercise in chapter.exercises), "total"])
    for result in results:
        scores = list(map(_score, result.verdicts)) or [""] * len(chapter.exercises)
        total = "" if result.total is None else rendering.number(result.total)
        writer.writerow([_as_text(result.student), result.status, *scores, total])

    path, data, kept = out / "grades.csv", sheet.getvalue().encode(), None
    if path.exists() and path.read_bytes() != data:
        candidates = (out / f"grades.earlier-{number}.csv" for number in itertools.count(1))
        kept = path.rename(next(candidate for candidate in candidates if not candidate.exists()))
    path.write_bytes(data)
    return kept


def _score(verdict: Verdict) -> str:
    return "" if verdict.mistake == NO_STUDENT_ID else rendering.number(verdict.points)


def _as_text(cell: str) -> str:
    """Stop a spreadsheet from reading a name as a formula."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
