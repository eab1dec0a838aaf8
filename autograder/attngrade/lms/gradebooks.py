"""Fills in one column of the gradebook that an instructor exported, and leaves every other cell as it was."""

import re
from collections.abc import Mapping

from attngrade.declarations import Chapter
from attngrade.errors import WorkbookError
from attngrade.lms.roster import Person, Roster
from attngrade.lms.sheets import Sheet, heading, read_number


class Gradebook:
    def __init__(self, roster: Roster, chapter: Chapter, column: str | None) -> None:
        if roster.kind == "list" and not column:
            raise WorkbookError(
                f"{roster.path} is not a gradebook as Canvas, Moodle or Blackboard exports it. Name the column "
                "to fill with --column."
            )
        self.roster = roster
        self._sheet = roster.sheet
        self._column = self._find_column(chapter, column)

    def scale_factor(self, out_of: tuple[float, float], counted: float, scale: bool | None) -> float:
        """`out_of` is the chapter's points without and with the written question, and `counted` is one of them."""
        maximum = self._maximum()
        # A list of the instructor's own never has a maximum, and takes the totals as they are.
        if scale is False or (scale is None and (maximum in out_of or self.roster.kind == "list")):
            return 1.0
        title = self._sheet.header[self._column]
        if maximum is None:
            raise WorkbookError(
                f"{self.roster.path} does not say what {title!r} is out of, so the totals cannot be scaled to it. "
                "Export it again, or add --no-scale to enter them as they are."
            )
        if scale is None:
            raise WorkbookError(
                f"{title!r} is out of {maximum:g}, but the chapter is out of {out_of[0]:g}, or {out_of[1]:g} with "
                "the written question. Add --scale to convert the totals, or --no-scale to enter them as they are."
            )
        return maximum / counted

    def filled(self, totals: Mapping[Person, float]) -> bytes:
        sheet = self._sheet
        decimal_mark = sheet.decimal_mark()
        for person, total in totals.items():
            person.row[self._column] = f"{round(total, 2):g}".replace(".", decimal_mark)
        return sheet.to_bytes()

    def _find_column(self, chapter: Chapter, wanted: str | None) -> int:
        header = self._sheet.header
        if wanted:
            candidates = list(range(len(header)))
            exact = [index for index in candidates if heading(_title(header[index])) == heading(wanted)]
            found = exact or [index for index in candidates if heading(wanted) in heading(header[index])]
        else:
            found = candidates = _assignment_columns(self._sheet, self.roster.kind)
            if len(candidates) > 1:
                found = [index for index in candidates if _names_chapter(_title(header[index]), chapter)]
        if len(found) != 1:
            listed = "; ".join(header[index] for index in (found or candidates)[:12]) or "none"
            raise WorkbookError(
                f"Say which column of {self.roster.path} to fill, with --column and part of its heading. "
                f"The candidates are: {listed}."
            )
        return found[0]

    def _maximum(self) -> float | None:
        sheet, column = self._sheet, self._column
        if self.roster.kind == "blackboard":
            match = re.search(r"\[[^\]\d]*([\d.,]*\d)[^\]]*\]\s*\|", sheet.header[column])
            return read_number(match[1]) if match else None
        if self.roster.kind == "moodle":
            beside = sheet.column("maximum grade") or column + 1
            cells = (row[beside] for row in sheet.rows if beside < len(row))
            return next(filter(None, map(read_number, cells)), None)
        return next((read_number(row[column]) for row in sheet.rows if _is_points_possible(row)), None)


def _title(text: str) -> str:
    """Drop the number, and the points, that the LMS adds to an assignment's title."""
    return re.sub(r"\s*(?:\(\d+\)|(?:\[[^\]]*\])?\s*\|\d+)\s*$", "", text)


def _names_chapter(title: str, chapter: Chapter) -> bool:
    """Among several assignments a number alone proves little: "Quiz 6" is not chapter 06."""
    numbered = re.search(
        rf"\b(?:chapter|ch|workbook)[\W_]*0?{int(chapter.number)}(?!\d)", title, re.IGNORECASE
    )
    return bool(numbered) or any(
        heading(name) in heading(title) for name in (chapter.name[3:], chapter.title)
    )


def _is_points_possible(row: list[str]) -> bool:
    return "pointspossible" in map(heading, row)


def _assignment_columns(sheet: Sheet, kind: str) -> list[int]:
    columns = range(len(sheet.header))
    if kind == "blackboard":
        numbered = (index for index in columns if re.search(r"\|\d+$", sheet.header[index].strip()))
        return [index for index in numbered if _title(sheet.header[index]) not in ("Total", "Weighted Total")]
    if kind == "canvas":
        after = [index for index in columns if index > (sheet.column("section") or 0) and sheet.header[index]]
        return [index for index in columns if re.search(r"\(\d+\)$", sheet.header[index].strip())] or after
    if (grade := sheet.column("grade")) is not None:
        return [grade]
    # In any language, Moodle's grade stands just before the maximum, which is the same for everyone.
    same = (index for index in columns[2:] if len({row[index] for row in sheet.rows}) == 1)
    return [index - 1 for index in same if read_number(sheet.rows[0][index])][-1:]
