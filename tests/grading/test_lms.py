"""Downloads as each LMS names them, and its gradebook filled in."""

import pytest

from attngrade.errors import WorkbookError
from attngrade.lms.downloads import read_deadline
from sample_work import OUT_OF, flags, totals, worth
from support import read_rows, zipped

CANVAS = {
    "doejane_101_9001_06_multi_head_attention-1.ipynb": worth(6, "s1"),
    "de_la_cruzjosé_LATE_102_9002_my_2_3_work.ipynb": worth(5, "s2"),
    "de_la_cruzjosé_LATE_102_9003_notes.pdf": "%PDF",
    "roerich_103_9004_work.zip": zipped({"work/hw.ipynb": worth(1, "s3"), "__MACOSX/._hw.ipynb": ""}),
    "poeed_104_9005_scan.pdf": "%PDF",
}
CANVAS_SHEET = f"""\
Student,ID,SIS User ID,SIS Login ID,Section,Quiz 6 (77),Chapter 06 (78),Current Score
,,,,,,Manual Posting,
    Points Possible,,,,,10.00,{OUT_OF}.00,(read only)
"Doe, Jane",101,102,s1,A,7.50,,75
"de la Cruz, José",102,101,s2,A,,,
"Roe, Rich",103,007,s3,B,1.00,9.00,10
"Poe, Ed",104,008,s4,B,,2.00,
"Absent, Abe",105,009,s5,B,,,
"""


def uploaded(tmp_path, key, column, **form):
    return {row[key]: row[column] for row in read_rows(tmp_path / "out" / "upload.csv", **form) if row[key]}


@pytest.mark.parametrize("as_zip", [True, False])
def test_canvas(grade, tmp_path, as_zip):
    grades = grade(CANVAS, as_zip, gradebook=CANVAS_SHEET)
    assert totals(grades) == {
        "de_la_cruzjosé_102": "5",
        "doejane_101": "6",
        "poeed_104": "",
        "roerich_103": "1",
        "s5": "",
    }
    assert "is a PDF" in grades["poeed_104"]["status"]
    assert grades["s5"]["status"] == "no submission"
    assert (flags(tmp_path, "de_la_cruzjosé_102"), flags(tmp_path, "doejane_101")) == (["late"], [])
    expected = CANVAS_SHEET.replace("7.50,,", "7.50,6,").replace("s2,A,,,", "s2,A,,5,").replace("9.00", "1")
    assert (tmp_path / "out" / "upload.csv").read_text(encoding="utf-8").split() == expected.split()


def test_a_late_penalty_is_off_unless_it_is_set(grade, tmp_path):
    assert totals(grade(CANVAS))["de_la_cruzjosé_102"] == "5"
    late = totals(grade(late_penalty=10))
    assert (late["de_la_cruzjosé_102"], late["doejane_101"]) == ("4.5", "6")
    assert "reduced by 10%" in (tmp_path / "out/feedback/de_la_cruzjosé_102.html").read_text(encoding="utf-8")


def test_anonymous_canvas_is_matched_by_the_typed_id_and_flagged(grade, tmp_path):
    grade({"LATE_anon_aB3x9_9001_hw.ipynb": worth(5, "S2")}, gradebook=CANVAS_SHEET)
    assert uploaded(tmp_path, "ID", "Chapter 06 (78)")["102"] == "5"
    assert flags(tmp_path, "anon_aB3x9") == [
        "late",
        "matched to s2 only by the student id typed in the notebook",
    ]


def test_typing_a_classmates_id_does_not_reach_their_grade(grade, tmp_path):
    files = {"doejane_101_1_a.ipynb": worth(6, "s1"), "stranger_999_2_a.ipynb": worth(1, "s1")}
    grade({**files, "roerich_103_3_a.ipynb": worth(5, "s5")}, gradebook=CANVAS_SHEET)
    assert uploaded(tmp_path, "ID", "Chapter 06 (78)") == {
        "101": "6",
        "102": "",
        "103": "5",
        "104": "2.00",
        "105": "",
    }
    assert flags(tmp_path, "roerich_103") == ["the student id s5 is s5's"]
    assert "the student id s1 is shared with stranger_999" in flags(tmp_path, "doejane_101")
    assert "not on the roster" in flags(tmp_path, "stranger_999")[-1]


def test_another_maximum_needs_a_decision(grade, tmp_path):
    sheet = CANVAS_SHEET.replace(f"{OUT_OF}.00", f"{2 * OUT_OF}")
    with pytest.raises(WorkbookError, match=f"is out of {2 * OUT_OF}, but the chapter is out of {OUT_OF}"):
        grade(CANVAS, gradebook=sheet)
    assert not (tmp_path / "out").exists()
    for scale, entered in ((True, "12"), (False, "6")):
        grade(gradebook=sheet, scale=scale)
        assert uploaded(tmp_path, "ID", "Chapter 06 (78)")["101"] == entered


def test_a_gradebook_without_its_maximum_needs_a_decision(grade, tmp_path):
    sheet = CANVAS_SHEET.replace(f"{OUT_OF}.00", "")
    for scale in (None, True):
        with pytest.raises(
            WorkbookError, match=r"does not say what 'Chapter 06 \(78\)' is out of.*--no-scale"
        ):
            grade(CANVAS, gradebook=sheet, scale=scale)
    grade(gradebook=sheet, scale=False)
    assert uploaded(tmp_path, "ID", "Chapter 06 (78)")["101"] == "6"


def test_a_column_is_not_guessed(grade, tmp_path):
    sheet = CANVAS_SHEET.replace("Chapter 06", "Homework 3")
    with pytest.raises(WorkbookError, match=r"--column.*Quiz 6 \(77\); Homework 3 \(78\)"):
        grade(CANVAS, gradebook=sheet)
    grade(gradebook=sheet, column="homework")
    assert uploaded(tmp_path, "ID", "Homework 3 (78)")["101"] == "6"


def test_an_upload_from_an_earlier_run_is_not_left_in_place(grade, tmp_path):
    grade(CANVAS, gradebook=CANVAS_SHEET)
    grade()
    assert sorted(path.name for path in (tmp_path / "out").glob("upload*")) == ["upload.earlier-1.csv"]


MOODLE = {
    "Jane Doe_31_assignsubmission_file_/hw.ipynb": worth(6),
    "Jane Doe_32_assignsubmission_file/hw.ipynb": worth(1),
    "Zoë O'Neil_33_assignsubmission_file_06_multi.ipynb": worth(5),
    "Zoë O'Neil_33_assignsubmission_onlinetext_onlinetext.html": "<p>Sorry</p>",
}


def test_moodle(grade, tmp_path):
    sheet = (
        "\ufeffIdentifier,Full name,Email address,Status,Grade,Maximum grade,"
        "Grade can be changed,Last modified (grade)\n"
        f"Participant 31,Jane Doe,j1@example.org,Submitted for grading,,{OUT_OF}.00,Yes,-\n"
        f"Participant 32,Jane Doe,j2@example.org,Submitted for grading,,{OUT_OF}.00,Yes,-\n"
        f"Participant 33,Zoë O'Neil,z@example.org,Submitted for grading - 2 hours late,,{OUT_OF}.00,Yes,-\n"
    )
    grade(MOODLE, as_zip=True, gradebook=sheet, late_penalty=50)
    assert list(uploaded(tmp_path, "Identifier", "Grade").values()) == ["6", "1", "2.5"]
    assert set(uploaded(tmp_path, "Identifier", "Last modified (grade)").values()) == {"-"}


def test_moodle_in_german_saved_by_a_german_spreadsheet(grade, tmp_path):
    rows = [
        f"Teilnehmer/in{31 + index};Zoë;{index}@example.org;Abgegeben;;{2.5 * OUT_OF:.0f},00;Ja;-"
        for index in range(3)
    ]
    header = "ID;Vollständiger Name;E-Mail-Adresse;Status;Bewertung;Bestwertung;Änderbar;Zuletzt geändert"
    grade(MOODLE, gradebook="\r\n".join([header, *rows]).encode("cp1252"), scale=True)
    entered = uploaded(tmp_path, "ID", "Bewertung", delimiter=";")
    factor = float(f"{2.5 * OUT_OF:.0f}") / OUT_OF
    assert list(entered.values()) == [
        f"{round(total * factor, 2):g}".replace(".", ",") for total in (6, 1, 5)
    ]


def test_namesakes_are_not_matched_by_name(grade, tmp_path):
    grades = grade(MOODLE, roster="id,Last name,First name\n31,Doe,Jane\n2,Doe,Jane\n3,O'Neil,Zoe\n")
    assert [student for student, row in grades.items() if row["status"] == "no submission"] == ["31", "2"]
    assert "more than one person" in flags(tmp_path, "Jane Doe_31")[-1]


def attempt(user, name, time, points):
    stem = f"HW_6_{user}_attempt_2030-01-{time}"
    return {
        f"{stem}.txt": f"Name: {name} ({user})\r\nAssignment: HW_6\r\n",
        f"{stem}_hw_1.ipynb": worth(points),
    }


def test_blackboard(grade, tmp_path):
    files = {
        **attempt("j_doe", "Jane Doe", "30-10-00-00", 1),
        **attempt("j_doe", "Jane Doe", "31-23-59-30", 6),
        **attempt("rroe", "Rich Roe", "31-23-59-59", 1),
        "HW_6_ed_attempt_2030-02-01-00-00-00_hw.ipynb": worth(5),
    }
    column = f"HW_6 [Total Pts: {OUT_OF} Score] |123"
    lines = [("Last Name", "First Name", "Username", "Total [Total Pts: up to 99 Score] |1", column)]
    lines += [
        ("Doe", "Jane", "j_doe", "", "Needs Grading"),
        ("Roe", "Rich", "rroe", "", ""),
        ("Poe", "Ed", "ed", "", ""),
    ]
    sheet = "\n".join("\t".join(f'"{cell}"' for cell in line) for line in lines).encode("utf-16")
    with pytest.raises(WorkbookError, match="Give the deadline with --due"):
        grade(files, as_zip=True, late_penalty=20)
    grade(as_zip=True, gradebook=sheet, due=read_deadline("2030-01-31 23:59"), late_penalty=20)
    entered = uploaded(tmp_path, "Username", column, encoding="utf-16", delimiter="\t")
    assert entered == {"j_doe": "6", "rroe": "1", "ed": "4"}
    assert "the last of 2 attempts was graded" in flags(tmp_path, "j_doe")


GRADESCOPE_INDEX = """\
---
submission_1:
  :submitters:
  - :name: Jane Doe
    :sid: '007'
    :email: jane@example.org
  - :name: Rich Roe
    :sid:
    :email: rich@example.org
  :created_at: 2030-02-01 07:59:00.123456000 Z
  :score: !ruby/object:BigDecimal 18:0.0
submission_2:
  :submitters:
  - :name: Ed Poe
    :sid: 12
  :created_at: 2030-02-01 00:00:00.000000000 -08:00
"""


@pytest.mark.parametrize("as_zip", [True, False])
def test_gradescope(grade, tmp_path, as_zip):
    files = {
        "submission_1/a.ipynb": worth(6),
        "submission_2/a.ipynb": worth(5),
        "submission_metadata.yml": GRADESCOPE_INDEX,
    }
    files = {f"assignment_5_export/{name}": content for name, content in files.items()}
    grades = grade(files, as_zip, due=read_deadline("2030-01-31 23:59 -08:00"), late_penalty=100)
    assert totals(grades) == {"007": "6", "12": "0", "rich@example.org": "6"}


def test_a_damaged_gradescope_index_is_named(grade):
    with pytest.raises(WorkbookError, match=r"submission_metadata\.yml is damaged"):
        grade({"submission_1/a.ipynb": worth(6), "submission_metadata.yml": "- [1"})


def test_a_deadline_needs_dates(grade):
    with pytest.raises(WorkbookError, match="--due needs a download with dates"):
        grade(CANVAS, due=read_deadline("2030-01-31"))


def test_a_roster_shows_who_handed_nothing_in_and_whose_id_is_in_doubt(grade, tmp_path):
    files = {"ann.ipynb": worth(6, "0042"), "bo.ipynb": worth(5), "cy.ipynb": worth(1, "9")}
    grades = grade(
        files,
        roster="Email,Student ID\nann@example.org,42\nbo@example.org,43\ncy@example.org,44\ndi@example.org,45\n",
    )
    assert totals(grades) == {"ann": "6", "bo": "5", "cy": "1", "45": ""}
    assert [flags(tmp_path, student) for student in ("ann", "bo", "cy")] == [
        [],
        ["no student id is typed in the notebook"],
        ["the student id 9 is not on the roster"],
    ]
