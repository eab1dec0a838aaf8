"""How long the `workbook` commands take, start-up included."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from attngrade import course, paths
from attngrade.grading.demo import generate_class

CLASS_SIZES = (1, 100, 500)


def report(label: str, *arguments: object) -> None:
    start = time.perf_counter()
    command = [str(Path(sys.executable).with_name("workbook")), *map(str, arguments)]
    subprocess.run(command, check=True, capture_output=True)
    print(f"{label:<44}{time.perf_counter() - start:>7.2f} s", flush=True)


def main() -> None:
    chapter = course.find_chapter("06")
    report("--help", "--help")
    report("check, chapter 06's solution", "check", paths.SOLUTIONS / f"{chapter.name}.ipynb")
    for size in CLASS_SIZES:
        with tempfile.TemporaryDirectory() as folder:
            generate_class(Path(folder, "class"), chapter, size)
            arguments = Path(folder, "class"), "--chapter", chapter.number, "--out", Path(folder, "out")
            report(f"grade, {size} generated chapter 06 notebooks", "grade", *arguments)


if __name__ == "__main__":
    main()
