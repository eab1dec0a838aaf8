"""Where the generated notebooks are: inside the package in a wheel, beside it in a checkout."""

from pathlib import Path

_IN_WHEEL = Path(__file__).parent / "shipped"
_ROOT = _IN_WHEEL if _IN_WHEEL.is_dir() else Path(__file__).parents[2]

ASSIGNMENTS = _ROOT / "assignments"
SOLUTIONS = _ROOT / "solutions"
LESSONS = SOLUTIONS / "src"
