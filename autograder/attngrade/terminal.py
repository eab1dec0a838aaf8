"""Text that is safe to print."""


def printable(text: str) -> str:
    """Replace control characters, with which a student's text could rewrite an instructor's terminal."""
    return "".join(character if character.isprintable() or character == "\n" else "?" for character in text)
