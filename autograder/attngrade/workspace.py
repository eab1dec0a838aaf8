"""A student's working folder."""

from pathlib import Path

from attngrade import paths


def copy_assignments(folder: Path) -> list[Path]:
    """Copy in the assignments that the folder lacks, never over existing work, and return the new files."""
    folder.mkdir(parents=True, exist_ok=True)
    copied = []
    for source in sorted(paths.ASSIGNMENTS.glob("*.ipynb")):
        target, content = folder / source.name, source.read_bytes()
        try:
            with target.open("xb") as file:
                file.write(content)
        except FileExistsError:
            continue
        copied.append(target)
    return copied
