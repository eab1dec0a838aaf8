"""Generates a sample class by filling the assignment with the key's right and wrong answers."""

import random
from pathlib import Path

import nbformat

from attngrade import paths
from attngrade.declarations import STUDENT_ID, Chapter, Code, Exercise, Question
from attngrade.judging.keys import key_for
from attngrade.judging.references import varied_sources
from attngrade.notebooks.model_answers import model_answer

STUDENTS = 24


def generate_class(folder: Path, chapter: Chapter, students: int = STUDENTS) -> None:
    """The first student gets everything right, and each later one is likelier to slip."""
    folder.mkdir(parents=True, exist_ok=True)
    chance = random.Random(0)
    for index in range(students):
        student = f"generated-{index + 1:02}"
        notebook = nbformat.read(paths.ASSIGNMENTS / f"{chapter.name}.ipynb", 4)
        cells = {cell.id: cell for cell in notebook.cells}
        cells[STUDENT_ID].source = f'{STUDENT_ID} = "{student}"'
        for exercise in chapter.exercises:
            luck = chance.random() / max(index / students, 1e-9)
            if luck > 0.6:
                cells[exercise.id].source = model_answer(exercise, student)
            elif luck > 0.15:
                cells[exercise.id].source = _wrong_answer(exercise, student, chance)
        notebook.cells.insert(
            0, nbformat.v4.new_markdown_cell("**Generated** for the demo. No student wrote this.")
        )
        nbformat.write(notebook, folder / f"{student}.ipynb")
    whole = (folder / "generated-01.ipynb").read_bytes()
    (folder / "generated-cut-short.ipynb").write_bytes(whole[: len(whole) // 2])


def _wrong_answer(exercise: Exercise, student: str, chance: random.Random) -> str:
    key = key_for(exercise)
    if isinstance(exercise, Code):
        # Only edits of this exercise's own function, with the key's first, commonest, mistakes favoured.
        edited = [varied_sources(exercise, mistake.variations[0])[exercise.id] for mistake in key.mistakes]
        wrong = [source for source in edited if source != model_answer(exercise, student)]
        return wrong[min(chance.randrange(len(wrong)) for _ in range(3))]
    assert isinstance(exercise, Question)
    part = chance.choice(list(key.parts))
    return model_answer(exercise, student, slips={part: chance.choice(key.parts[part].slips)})
