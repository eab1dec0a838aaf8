"""`workbook grade`: from a folder of submissions to the files that an instructor hands on."""

from pathlib import Path

from tqdm import tqdm

from attngrade import rendering
from attngrade.declarations import Chapter
from attngrade.grading import outputs
from attngrade.grading.classroom import GRADED, course_seed, grade_class
from attngrade.grading.inbox import list_submissions
from attngrade.grading.launchers import Launch
from attngrade.grading.report import write_report
from attngrade.grading.submission import Setting


def grade_and_write(
    path: Path, chapter: Chapter, out: Path, launch: Launch, time_limit: float, label: str
) -> None:
    submissions = list_submissions(path, out)
    outputs.claim(out, chapter)
    names = outputs.file_names(submissions)
    setting = Setting(launch, course_seed(out), time_limit, forgive_prerequisites=True)
    results = []
    graded = grade_class(submissions, chapter, setting)
    for result in tqdm(graded, "Grading", len(submissions), unit=" notebooks", leave=False, disable=None):
        outputs.write_student(out, names[result.student], chapter, result)
        results.append(result)
    kept = outputs.write_grades(out, chapter, results)
    write_report(out, chapter, results, names, label)

    problems = [result for result in results if result.status != GRADED]
    print(
        f"Graded {len(results) - len(problems)} of {len(results)} submissions for chapter {chapter.number}."
    )
    for result in problems:
        print(rendering.printable(f"  {result.student}: {result.status}"))
    print(f"Grades:        {out / 'grades.csv'}" + (f" (the earlier one is now {kept.name})" if kept else ""))
    print(f"Feedback:      {out / 'feedback'}")
    print(f"Class report:  {out / 'report.html'}")
