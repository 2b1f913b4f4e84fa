"""A LaTeX expression as a sympy one.

Text never reaches sympy: numbers, symbols and calls are built from tokens. Whatever the grammar
doesn't cover, or would be too large to work out, raises ValueError.
"""

import re
from collections.abc import Callable
from fractions import Fraction

import sympy
from sympy import Expr

_BASE = sympy.Symbol("base")
_FUNCTIONS: dict[str, Callable[..., Expr]] = {
    "sin": sympy.sin, "cos": sympy.cos, "tan": sympy.tan,
    "cot": sympy.cot, "sec": sympy.sec, "csc": sympy.csc,
    "arcsin": sympy.asin, "arccos": sympy.acos, "arctan": sympy.atan,
    "sinh": sympy.sinh, "cosh": sympy.cosh, "tanh": sympy.tanh,
    "ln": sympy.log, "exp": lambda power: _power(sympy.E, power),
    # The base of a bare log depends on the field, so it stays unknown.
    "log": lambda value, base=_BASE: sympy.log(value) / sympy.log(base),
}  # fmt: skip
_CONSTANTS = {"pi": sympy.pi, "e": sympy.E, "i": sympy.I, "infty": sympy.oo}
_GREEK = {"alpha", "beta", "gamma", "delta", "theta", "lambda", "mu", "sigma", "phi", "omega"}
_BRACKETS: dict[str, tuple[str, Callable[[Expr], Expr]]] = {
    "(": (")", sympy.Add), "[": ("]", sympy.Add), "{": ("}", sympy.Add), "|": ("|", sympy.Abs),
    "lfloor": ("rfloor", sympy.floor), "lceil": ("rceil", sympy.ceiling),
}  # fmt: skip
_TIMES, _DIVIDE = {"*", "cdot", "times"}, {"/", "div"}
_ENDS = {"", "+", "-", ")", "]", "}", "|", "rfloor", "rceil", *_TIMES, *_DIVIDE}
_NAMES = "|".join(sorted([*_FUNCTIONS, "sqrt", "pi"], key=len, reverse=True))
_TOKEN = re.compile(rf"\\([a-zA-Z]+)|(\d*\.?\d+|{_NAMES}|[a-zA-Z](?:_\w|_\{{\w+\}})?|\S)", re.A)
_MOST_BITS = 50_000


def parse(latex: str) -> Expr:
    parser = _Parser(latex)
    value = parser.sum()
    parser.expect("")
    return value


def _power(base: Expr, exponent: Expr) -> Expr:
    if exponent.is_number:
        bits = sum(n.p.bit_length() + n.q.bit_length() for n in base.atoms(sympy.Rational))
        if not abs(exponent.evalf()) * max(bits, 1) < _MOST_BITS:
            raise ValueError("too large")
    if base.is_negative and exponent.is_Rational and exponent.q % 2:
        return (-1) ** exponent.p * (-base) ** exponent  # The real root, as in school.
    return base**exponent


def _small(value: Expr) -> Expr:
    if value.is_number and not abs(value.evalf()) < 3000:
        raise ValueError("too large")
    return value


class _Parser:
    def __init__(self, latex: str) -> None:
        self.tokens = ["", *(a or b for a, b in reversed(_TOKEN.findall(latex)))]

    @property
    def next(self) -> str:
        return self.tokens[-1]

    def take(self, *wanted: str) -> str | None:
        return self.tokens.pop() if self.next in wanted else None

    def expect(self, wanted: str) -> None:
        if self.take(wanted) is None:
            raise ValueError(f"expected {wanted!r}")

    def sum(self) -> Expr:
        terms = [self.product()]
        while self.next in ("+", "-"):
            terms.append(self.product())
        return sympy.Add(*terms)

    def product(self) -> Expr:
        value = self.signed()
        while True:
            if self.take(*_TIMES):
                value *= self.signed()
            elif self.take(*_DIVIDE):
                value /= self.signed()
            elif self.next in _ENDS:
                return value
            elif self.next[-1].isdigit() and "_" not in self.next:
                raise ValueError("a formula such as H2O, not a product")
            else:
                value *= self.power()

    def signed(self, operand: Callable[[], Expr] | None = None) -> Expr:
        sign = -1 if self.take("+", "-") == "-" else 1
        return sign * (operand or self.power)()

    def power(self) -> Expr:
        value = self.atom()
        if self.take("!"):
            value = (sympy.factorial2 if self.take("!") else sympy.factorial)(_small(value))
        if not self.take("^"):
            return value
        return value * sympy.pi / 180 if self.take("circ") else _power(value, self.signed())

    def atom(self) -> Expr:
        token = self.tokens.pop()
        if token in _BRACKETS:
            closing, apply = _BRACKETS[token]
            value = self.sum()
            self.expect(closing)
            return apply(value)
        if token in _FUNCTIONS:
            return self.call(token)
        if token == "frac":
            return self.atom() / self.atom()
        if token in ("binom", "dbinom", "tbinom"):
            return sympy.binomial(_small(self.atom()), _small(self.atom()))
        if token == "sqrt":
            index = self.atom() if self.next == "[" else sympy.Integer(2)
            return _power(self.atom(), 1 / index)
        if token in _CONSTANTS:
            return _CONSTANTS[token]
        if token in ("f", "g") and self.next == "(":
            raise ValueError("an unknown function")
        if token in _GREEK or re.fullmatch(r"[a-zA-Z](?:_.+)?", token):
            return sympy.Symbol(re.sub("[{}]", "", token))
        return sympy.Rational(*Fraction(token).as_integer_ratio())

    def call(self, name: str) -> Expr:
        base = [self.atom()] if name == "log" and self.take("_") else []
        exponent = self.signed(self.atom) if self.take("^") else sympy.Integer(1)
        if exponent == -1:
            name, exponent = f"arc{name}", -exponent
        if self.next in ("(", "{"):
            argument = self.atom()
        else:
            argument = self.power()
            while self.next not in _ENDS and self.next not in (*_FUNCTIONS, "("):
                argument *= self.power()
        return _power(_FUNCTIONS[name](argument, *base), exponent)
