"""Reads a formula as a student would type it. Only numbers, the given symbols and arithmetic are allowed.

The text never reaches `eval` or `sympify`, and a formula that would be slow to evaluate is refused.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NoReturn

import sympy

from attngrade.judging.questions import UnreadableError

MAX_LENGTH = 200
MAX_POWER = 16
_MAX_NESTING = 20
_SPELLINGS = {"**": "^", "//": "/", "×": "*", "·": "*", "⋅": "*", "÷": "/", "−": "-", "–": "-", "√": "sqrt"}
_SPELLINGS |= {"[": "(", "{": "(", "]": ")", "}": ")"}
_SUPERSCRIPTS = {"²": 2, "³": 3, "⁴": 4}


def symbol(name: str) -> sympy.Symbol:
    return sympy.Symbol(name, positive=True)


def parse(text: str, symbols: Sequence[str]) -> list[sympy.Expr]:
    """Return one expression, or several for a shape such as "(N, D)". Raises UnreadableError."""
    if len(text) > MAX_LENGTH:
        raise UnreadableError(f"A formula can be at most {MAX_LENGTH} characters long.")
    return _Parser(text, symbols).whole()


@dataclass(frozen=True)
class _Token:
    text: str
    position: int
    value: sympy.Expr | None = None


class _Parser:
    def __init__(self, text: str, symbols: Sequence[str]) -> None:
        self._text = re.sub(r"\s", " ", text)
        self._symbols = symbols
        self._tokens = self._scan()
        self._next = 0
        self._nesting = 0
        # The product of all exponents would overstate N²D², so each operand keeps its own running power.
        self._power = sympy.Integer(1)

    def _scan(self) -> list[_Token]:
        # "d_k", "Dk" and "D_{k}" can only mean D_k.
        spellings = {
            re.sub(r"_(\w+)", subscript, name.lower()): name
            for name in self._symbols
            for subscript in (r"_\1", r"\1", r"_{\1}")
        }
        words = sorted([*spellings, *_SPELLINGS, *_SUPERSCRIPTS, "sqrt", *"+-*/^(),"], key=len, reverse=True)
        pattern = rf"(?P<number>\d+\.?\d*|\.\d+)|(?P<word>{'|'.join(map(re.escape, words))})|\S"
        tokens = []
        for match in re.finditer(pattern, self._text, re.IGNORECASE | re.ASCII):
            text = match.group().lower()
            if match["number"]:
                tokens.append(_Token(text, match.start(), sympy.Rational(text)))
            elif not match["word"]:
                names = ", ".join(f"`{name}`" for name in self._symbols)
                self._fail(
                    f"A formula here uses only numbers, arithmetic, `sqrt` and {names}.", match.start()
                )
            else:
                value = symbol(spellings[text]) if text in spellings else None
                tokens.append(_Token(_SPELLINGS.get(text, text), match.start(), value))
        return [*tokens, _Token("", len(self._text))]

    def _fail(self, message: str, position: int | None = None) -> NoReturn:
        at = self._peek().position if position is None else position
        raise UnreadableError(message, f"{self._text}\n{' ' * at}^")

    def _peek(self) -> _Token:
        return self._tokens[self._next]

    def _take(self, *texts: str) -> str:
        if self._peek().text not in texts:
            return ""
        self._next += 1
        return self._tokens[self._next - 1].text

    def whole(self) -> list[sympy.Expr]:
        texts = [token.text for token in self._tokens]
        bracketed_shape = "," in texts and texts[0] == "(" and texts[-2] == ")"
        if bracketed_shape:
            self._take("(")
        items = [self._sum()]
        while self._take(",") and self._peek().text not in (")", ""):
            items.append(self._sum())
        if (bracketed_shape and not self._take(")")) or self._peek().text:
            self._fail("This does not belong here.")
        return items

    def _sum(self) -> sympy.Expr:
        total = self._product()
        while sign := self._take("+", "-"):
            total = total + self._product() if sign == "+" else total - self._product()
        return total

    def _product(self) -> sympy.Expr:
        total, operator = self._signed(), ""
        while True:
            token = self._peek()
            if token.value is not None or token.text in ("(", "sqrt"):
                if operator == "/":
                    self._fail("It is unclear whether this multiplies or divides. Add brackets or a `*`.")
                if token.value is not None and token.value.is_number:
                    self._fail("Put `*` or `^` before this number.")
                total *= self._signed()
            elif operator := self._take("*", "/"):
                total = total * self._signed() if operator == "*" else total / self._signed()
            else:
                return total

    def _signed(self) -> sympy.Expr:
        self._nesting += 1
        if self._nesting > _MAX_NESTING:
            self._fail("This is nested too deeply.")
        sign = self._take("+", "-")
        value = self._signed() if sign else self._raised()
        self._nesting -= 1
        return -value if sign == "-" else value

    def _raised(self) -> sympy.Expr:
        outer, self._power = self._power, sympy.Integer(1)
        value = self._atom()
        position, inner = self._peek().position, self._power
        if operator := self._take("^", *_SUPERSCRIPTS):
            exponent = self._signed() if operator == "^" else sympy.Integer(_SUPERSCRIPTS[operator])
            if not exponent.is_Rational or exponent.q > MAX_POWER or abs(exponent) * inner > MAX_POWER:
                self._fail(f"A power must be a plain number, and at most {MAX_POWER}.", position)
            # A root of a huge integer would set SymPy factorising it.
            value = sympy.Pow(value, exponent, evaluate=bool(exponent.is_Integer))
            inner *= max(abs(exponent), 1)
        self._power = max(outer, inner)
        return value

    def _atom(self) -> sympy.Expr:
        if (value := self._peek().value) is not None:
            self._next += 1
            return value
        if self._take("sqrt"):
            if self._peek().text == "sqrt":
                self._fail("Put brackets around what is under this root.")
            return sympy.sqrt(self._atom(), evaluate=False)
        if not self._take("("):
            self._fail("A number, a symbol or a bracket should come here.")
        value = self._sum()
        if not self._take(")"):
            self._fail("A closing bracket should come here.")
        return value
