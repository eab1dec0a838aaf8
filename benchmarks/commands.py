"""How long the `workbook` commands take, start-up included, and their peak memory."""

import tempfile
from pathlib import Path

from processes import run_timed

from attngrade import course, paths
from attngrade.declarations import Chapter
from attngrade.grading.demo import STUDENTS, generate_class

CLASS_SIZES = (1, 100, 1000)


def report(label: str, *arguments: object) -> None:
    cost = run_timed("workbook", *arguments)
    print(f"{label:<44}{cost.seconds:>7.2f} s{cost.peak_megabytes:>7.0f} MB", flush=True)


def report_grading(chapter: Chapter, students: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        generate_class(Path(folder, "class"), chapter, students)
        arguments = Path(folder, "class"), "--chapter", chapter.number, "--out", Path(folder, "out")
        report(f"grade, {students} generated chapter {chapter.number} notebooks", "grade", *arguments)
        if students == max(CLASS_SIZES):
            report("the same again, with nothing changed", "grade", *arguments)


def main() -> None:
    six = course.find_chapter("06")
    report("--help", "--help")
    report("check, chapter 06's solution", "check", paths.SOLUTIONS / six.file_name)
    report("check, every solution", "check", paths.SOLUTIONS)
    for students in CLASS_SIZES:
        report_grading(six, students)
    with tempfile.TemporaryDirectory() as folder:
        for chapter in course.chapters():
            report(
                f"release, chapter {chapter.number}", "release", "--chapter", chapter.number, "--out", folder
            )
            report_grading(chapter, STUDENTS)
        for tool in ("nbgrader", "otter"):
            report(f"export {tool}, every chapter", "export", tool, "--out", Path(folder, tool))


if __name__ == "__main__":
    main()
