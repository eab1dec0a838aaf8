"""The class report: how the scores are spread, and what to reteach."""

import statistics
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from attngrade import rendering
from attngrade.declarations import Chapter
from attngrade.grading.classroom import Result
from attngrade.judging.verdict import Status

_BANDS = 10
_MISTAKES_SHOWN = 3


def write_report(
    out: Path, chapter: Chapter, results: Sequence[Result], names: Mapping[str, str], label: str
) -> None:
    graded = [result for result in results if result.total is not None]
    totals = [result.total for result in results if result.total is not None]
    in_band = Counter(min(int(_BANDS * total / chapter.points), _BANDS - 1) for total in totals)
    page = rendering.html(
        "report",
        chapter=chapter,
        label=label,
        results=results,
        names=names,
        graded=len(graded),
        median=statistics.median(totals) if totals else 0,
        bands=[(100 * band // _BANDS, 100 * (band + 1) // _BANDS, in_band[band]) for band in range(_BANDS)],
        exercises=[_summary(index, graded) for index in range(len(chapter.exercises))] if graded else [],
    )
    (out / "report.html").write_text(page, encoding="utf-8")


def _summary(index: int, graded: Sequence[Result]) -> dict[str, Any]:
    verdicts = [result.verdicts[index] for result in graded]
    mistakes = Counter(verdict.mistake for verdict in verdicts if verdict.mistake)
    return {
        "id": verdicts[0].exercise.id,
        "passed": sum(verdict.passed for verdict in verdicts),
        "not_started": sum(verdict.status is Status.NOT_STARTED for verdict in verdicts),
        "mistakes": mistakes.most_common(_MISTAKES_SHOWN),
    }
