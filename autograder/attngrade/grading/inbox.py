"""Finds each student's notebook in a folder or zip of submissions. Nothing is extracted."""

import zipfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from attngrade import course
from attngrade.declarations import Chapter
from attngrade.errors import WorkbookError
from attngrade.notebooks.answers import NotebookCode
from attngrade.notebooks.reading import File, read_code_cells

_MAX_DEPTH = 6
_CLUTTER = {"__MACOSX", "__pycache__", "Thumbs.db", "desktop.ini"}


class NoExercisesError(WorkbookError):
    """A readable notebook that has nothing to do with the workbook."""


def list_submissions(path: Path, out: Path) -> dict[str, list[File]]:
    """Return each student's files, from `STUDENT.ipynb` or anything under `STUDENT/`."""
    if path.resolve() == out.resolve():
        raise WorkbookError("--out must not be the folder of submissions itself.")
    entries: list[File] = [path]
    if path.is_dir():
        entries = [entry for entry in _entries(path) if Path(str(entry)).resolve() != out.resolve()]
    elif path.suffix.lower() == ".zip":
        entries = _entries_of_zip(path)
    students: dict[str, list[File]] = defaultdict(list)
    for entry in entries:
        name = entry.name if entry.is_dir() else entry.stem
        students[name.encode(errors="replace").decode()] += files_under(entry)
    if not any(is_notebook(file) for files in students.values() for file in files):
        raise WorkbookError(f"There are no notebooks in {path}. Expected STUDENT.ipynb or STUDENT/any.ipynb.")
    return dict(sorted(students.items()))


def _entries_of_zip(path: Path) -> list[File]:
    try:
        entries = _entries(zipfile.Path(path))
    except zipfile.BadZipFile as error:
        raise WorkbookError(f"{path} is cut short, or is not a zip file.") from error
    # Zipping a folder puts that folder, not its contents, at the top.
    if len(entries) == 1 and entries[0].is_dir() and len(inside := _entries(entries[0])) > 1:
        return inside
    return entries


def _entries(folder: File) -> list[File]:
    visible = (
        entry for entry in folder.iterdir() if not entry.name.startswith(".") and entry.name not in _CLUTTER
    )
    return sorted(visible, key=lambda entry: entry.name)


def files_under(entry: File, depth: int = _MAX_DEPTH) -> Iterator[File]:
    if entry.is_file():
        yield entry
    elif entry.is_dir() and depth:
        for inner in _entries(entry):
            yield from files_under(inner, depth - 1)


def is_notebook(file: File) -> bool:
    return file.suffix.lower() == ".ipynb"


def open_notebook(file: File, wanted: Chapter | None = None) -> tuple[NotebookCode, Chapter]:
    """Read a notebook and tell its chapter from the answers that it defines."""
    try:
        code = NotebookCode(read_code_cells(file))
    except WorkbookError as error:
        raise WorkbookError(f"{file.name} {error}") from error
    names = code.own_names()
    if not (likeliest := course.likeliest_chapter(names)):
        raise NoExercisesError(f"{file.name} defines none of the workbook's exercises")
    if not wanted:
        return code, likeliest
    # A notebook may hold two chapters, but one stray name does not make it another chapter's.
    enough = min(course.count_defined(likeliest, names), len(wanted.exercises) / 2)
    if course.count_defined(wanted, names) < enough:
        raise WorkbookError(f"{file.name} is chapter {likeliest.number}, not chapter {wanted.number}")
    return code, wanted


def choose_notebook(files: list[File], chapter: Chapter) -> NotebookCode:
    """Return a student's one notebook for this chapter, or raise WorkbookError with the reason."""
    found: dict[tuple[str, ...], tuple[File, NotebookCode]] = {}
    problems = []
    # Browsers sometimes save a notebook as .json or .txt.
    for file in [file for file in files if is_notebook(file)] or files:
        try:
            code, _ = open_notebook(file, chapter)
            found.setdefault(code.fingerprint, (file, code))
        except WorkbookError as error:
            problems.append(str(error))
    if len(found) > 1:
        raise WorkbookError(f"rival notebooks: {', '.join(file.name for file, _ in found.values())}")
    if not found:
        raise WorkbookError("; ".join(problems[:3]) or "the folder is empty")
    return next(iter(found.values()))[1]
