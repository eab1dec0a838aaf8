"""`workbook check`: a student's own notebooks, judged as `check` would judge them."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from attngrade import rendering
from attngrade.declarations import Chapter
from attngrade.errors import WorkbookError
from attngrade.grading.archives import entries_of
from attngrade.grading.inbox import NoExercisesError, open_notebook
from attngrade.grading.launchers import Launch
from attngrade.grading.submission import Setting, examine
from attngrade.judging.examiner import PRACTICE_SEED
from attngrade.judging.verdict import Status, Verdict, not_started
from attngrade.terminal import printable


class Checked(NamedTuple):
    file: Path
    chapter: Chapter
    verdicts: list[Verdict]


def check_saved(path: Path, launch: Launch, time_limit: float) -> Iterator[Checked | WorkbookError]:
    """Yield the verdicts on a notebook, or on each in a folder, or why it cannot be read."""
    setting = Setting(launch, PRACTICE_SEED, time_limit, forgive_prerequisites=False)
    in_folder = (path / entry.path for entry in entries_of(path) if entry.suffix == ".ipynb")
    for file in in_folder if path.is_dir() else [path]:
        try:
            code, chapter = open_notebook(file)
        except WorkbookError as error:
            # A scratch notebook beside the chapters is no failure.
            if not (path.is_dir() and isinstance(error, NoExercisesError)):
                yield error
            continue
        # Most of a folder is often untouched, and needs neither a process nor its chapter's key.
        if code.attempts_any([exercise.id for exercise in chapter.exercises]):
            yield Checked(file, chapter, examine(code, chapter, setting)[0])
        else:
            yield Checked(file, chapter, list(map(not_started, chapter.exercises)))


def check_notebooks(path: Path, launch: Launch, time_limit: float) -> bool:
    """Print the verdicts, and return whether everything passed."""
    outcomes = []
    for found in check_saved(path, launch, time_limit):
        if isinstance(found, WorkbookError):
            print(printable(f"workbook: {found}."), file=sys.stderr)
            outcomes.append(False)
            continue
        file, chapter, verdicts = found
        for verdict in verdicts:
            if verdict.status in (Status.FAILED, Status.WAITING):
                print(rendering.verdict_text(verdict), end="\n\n")
        print(rendering.progress_text(f"{file} (chapter {chapter.number})", verdicts), end="\n\n", flush=True)
        outcomes.append(all(verdict.passed for verdict in verdicts))
    if not outcomes:
        raise WorkbookError(f"There are no workbook notebooks in {path}.")
    return all(outcomes)
