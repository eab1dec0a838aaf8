"""A typed formula as SymPy expressions."""

from collections.abc import Sequence

import sympy

from attngrade.judging.expressions import Node, Parser


def symbol(name: str) -> sympy.Symbol:
    return sympy.Symbol(name, positive=True)


def parse(text: str, symbols: Sequence[str]) -> list[sympy.Expr]:
    """Return one expression, or several for a shape such as "(N, D)". Raises UnreadableError."""
    return [_to_sympy(node) for node in Parser(text, symbols).items()]


def _to_sympy(node: Node) -> sympy.Expr:
    children = [_to_sympy(child) for child in node.children]
    match node.kind:
        case "number":
            return sympy.Rational(node.value)
        case "symbol":
            return symbol(node.value)
        case "add" | "brackets":
            return sympy.Add(*children)
        case "multiply":
            return sympy.Mul(*children)
        case "negative":
            return -children[0]
        case "inverse":
            return 1 / children[0]
    exponent = sympy.S.Half if node.kind == "sqrt" else sympy.Rational(node.value)
    # A root of a huge integer would set SymPy factorising it.
    return sympy.Pow(children[0], exponent, evaluate=bool(exponent.is_Integer))
