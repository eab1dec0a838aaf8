"""Reads arithmetic as a student would type it, into a tree. Only whitelisted words are allowed.

The text never reaches `eval` or `sympify`, and an expression that would be slow to evaluate is refused.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, ClassVar, NoReturn

from attngrade.judging.questions import UnreadableError

MAX_POWER = 16
_MAX_NESTING = 20
_SUPERSCRIPTS = {"²": 2, "³": 3, "⁴": 4}
_OPERATORS = {
    **{word: word for word in ("sqrt", *"+-*/^(),", *_SUPERSCRIPTS)},
    **{"**": "^", "//": "/", "×": "*", "·": "*", "⋅": "*", "÷": "/", "−": "-", "–": "-", "√": "sqrt"},
    **dict.fromkeys(("math.sqrt", "np.sqrt", "\\sqrt"), "sqrt"),
    **{"[": "(", "{": "(", "]": ")", "}": ")"},
}
_GREEK = {"μ": ("mu", "µ", "\\mu"), "σ": ("sigma", "\\sigma"), "ρ": ("rho", "\\rho")}


@dataclass(frozen=True)
class Node:
    """`kind` is number, symbol, add, negative, multiply, inverse, power, sqrt or brackets, or a subclass's own."""

    kind: str
    children: tuple["Node", ...] = ()
    value: Any = None


@dataclass(frozen=True)
class Token:
    """`text` is the standard spelling, and empty at the end of the input."""

    text: str
    position: int
    operand: Node | None = None


class Parser:
    """A subclass may add words, and the atoms that start with them."""

    MAX_LENGTH = 200
    # From each lower-case spelling to the standard one.
    WORDS: ClassVar[Mapping[str, str]] = {}
    ATOM_STARTERS: ClassVar[tuple[str, ...]] = ("(", "sqrt")

    def __init__(self, text: str, symbols: Sequence[str]) -> None:
        if len(text) > self.MAX_LENGTH:
            raise UnreadableError(f"This is too long: the limit is {self.MAX_LENGTH} characters.")
        self._text = re.sub(r"\s", " ", text)
        self._symbols = symbols
        self._tokens = self._scan()
        self._next = 0
        self._nesting = 0

    def vocabulary(self) -> str:
        return "numbers, arithmetic, `sqrt` and " + ", ".join(f"`{name}`" for name in self._symbols)

    def _scan(self) -> list[Token]:
        # "d_k", "Dk" and "D_{k}" can only mean D_k.
        symbols = {
            re.sub(r"_(\w+)", subscript, spelling.lower()): name
            for name in self._symbols
            for spelling in (name, *_GREEK.get(name, ()))
            for subscript in (r"_\1", r"\1", r"_{\1}")
        }
        words = {**_OPERATORS, **self.WORDS, **symbols}
        longest_first = "|".join(map(re.escape, sorted(words, key=len, reverse=True)))
        tokens = []
        for match in re.finditer(
            rf"(\d+\.?\d*|\.\d+)|({longest_first})|\S", self._text, re.IGNORECASE | re.ASCII
        ):
            # Only Latin letters ignore case: Σ is not σ.
            text = match[0].lower() if match[0].isascii() else match[0]
            if match[1]:
                tokens.append(Token(text, match.start(), Node("number", value=Fraction(text))))
            elif match[2]:
                operand = Node("symbol", value=symbols[text]) if text in symbols else None
                tokens.append(Token(words[text], match.start(), operand))
            else:
                self.fail(f"Here you can use only {self.vocabulary()}.", match.start())
        return [*tokens, Token("", len(self._text))]

    def fail(self, message: str, position: int | None = None, mistake: str | None = None) -> NoReturn:
        at = self.peek().position if position is None else position
        raise UnreadableError(message, f"{self._text}\n{' ' * at}^", mistake)

    def peek(self) -> Token:
        return self._tokens[self._next]

    def take(self, *texts: str) -> str:
        """Move past the next token if it is one of these, and return it."""
        if (text := self.peek().text) not in texts:
            return ""
        self._next += 1
        return text

    def expect_end(self) -> None:
        if self.peek().text:
            self.fail("This does not belong here.")

    def items(self) -> list[Node]:
        """Read the whole text as one expression, or as several for a shape such as "(N, D)"."""
        texts = [token.text for token in self._tokens]
        bracketed_shape = "," in texts and texts[-2] == ")" and self.take("(")
        items = [self.expression()]
        while self.take(",") and self.peek().text not in (")", ""):
            items.append(self.expression())
        if bracketed_shape and not self.take(")"):
            self.fail("A closing bracket should come here.")
        self.expect_end()
        return items

    def expression(self) -> Node:
        terms = [self.product()]
        while sign := self.take("+", "-"):
            terms.append(self.product() if sign == "+" else Node("negative", (self.product(),)))
        return Node("add", tuple(terms)) if len(terms) > 1 else terms[0]

    def product(self) -> Node:
        factors, operator = [self._signed()], ""
        while True:
            token = self.peek()
            if token.operand or token.text in self.ATOM_STARTERS:
                if operator == "/":
                    self.fail("It is unclear whether this multiplies or divides. Add brackets or a `*`.")
                if token.operand and token.operand.kind == "number":
                    self.fail("Put `*` or `^` before this number.")
                factors.append(self._signed())
            elif operator := self.take("*", "/"):
                factors.append(self._signed() if operator == "*" else Node("inverse", (self._signed(),)))
            else:
                return Node("multiply", tuple(factors)) if len(factors) > 1 else factors[0]

    def _signed(self) -> Node:
        self._nesting += 1
        if self._nesting > _MAX_NESTING:
            self.fail("This is nested too deeply.")
        sign = self.take("+", "-")
        node = self._signed() if sign else self._raised()
        self._nesting -= 1
        return Node("negative", (node,)) if sign == "-" else node

    def _raised(self) -> Node:
        base = self.atom()
        position = self.peek().position
        if not (operator := self.take("^", *_SUPERSCRIPTS)):
            return base
        exponent = _plain_number(self._signed()) if operator == "^" else Fraction(_SUPERSCRIPTS[operator])
        if (
            exponent is None
            or exponent.denominator > MAX_POWER
            or abs(exponent) * _highest_power(base) > MAX_POWER
        ):
            self.fail(
                f"The answer needs no such power. A power here is a plain number, up to {MAX_POWER}.",
                position,
            )
        return Node("power", (base,), exponent)

    def atom(self) -> Node:
        if operand := self.peek().operand:
            self._next += 1
            return operand
        if self.take("sqrt"):
            if self.peek().text == "sqrt":
                self.fail("Put brackets around what is under this root.")
            return Node("sqrt", (self.atom(),))
        return Node("brackets", (self.bracketed("A number, a symbol or a bracket should come here."),))

    def bracketed(self, if_missing: str) -> Node:
        if not self.take("("):
            self.fail(if_missing)
        inside = self.expression()
        if not self.take(")"):
            self.fail("A closing bracket should come here.")
        return inside


def _plain_number(node: Node) -> Fraction | None:
    match node:
        case Node("number"):
            return node.value
        case Node("brackets" | "negative", (child,)) if (inner := _plain_number(child)) is not None:
            return -inner if node.kind == "negative" else inner
        case Node("multiply", (top, Node("inverse", (Node("number", value=bottom),)))) if bottom:
            return (numerator := _plain_number(top)) and numerator / bottom
    return None


def _highest_power(node: Node) -> Fraction:
    inner = max(map(_highest_power, node.children), default=Fraction(1))
    return inner * max(abs(node.value), 1) if node.kind == "power" else inner
