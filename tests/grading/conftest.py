from contextlib import nullcontext

import pytest

from attngrade import course
from attngrade.grading import class_run, engine
from support import read_grades, write_files, zipped


@pytest.fixture
def grade(launch, tmp_path, monkeypatch):
    """Grade chapter 06 into `tmp_path / "out"`, on the workers that are already running, and return the rows."""
    monkeypatch.setattr(engine, "grading_workers", lambda *_: nullcontext(launch))

    def run(files=None, as_zip=False, time_limit=30, accepted_versions=(), **options):
        path = tmp_path / ("in.zip" if as_zip else "in")
        if files:
            path.write_bytes(zipped(files)) if as_zip else write_files(path, files)
        for sheet in {"roster", "gradebook"} & set(options):
            options[sheet] = write_files(tmp_path, {"sheet.csv": options[sheet]}) / "sheet.csv"
        settings = class_run.Options(
            rules=engine.Rules(time_limit, accepted_versions=accepted_versions), **options
        )
        class_run.ClassRun(path, course.find_chapter("06"), tmp_path / "out", settings).run()
        return read_grades(tmp_path / "out")

    return run
