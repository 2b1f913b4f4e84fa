"""The worker process: for each line of LaTeX, a line that equal expressions share.

A small parser builds the sympy expression from tokens, so a model's text is never evaluated.
Whatever its grammar doesn't cover, or would be too large to work out, raises ValueError and is
then compared as text. Simplifying is slow and incomplete, so an expression is known by its values
at a few fixed points instead.
"""

import faulthandler
import json
import random
import re
import sys
from collections.abc import Callable
from fractions import Fraction

import sympy
from sympy import Expr

from suffice.answers.math import numbers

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
_DIGITS = 60
_PIECEWISE = (sympy.floor, sympy.ceiling, sympy.Abs)
_RANGES = ((0.1, 1), (-3, -0.1), (2, 9), (-9, 9))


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


def fingerprint(latex: str) -> str:
    """A rational's canonical text, or else the values at some fixed points, to 60 digits."""
    value = parse(latex)
    if value.has(sympy.nan, sympy.zoo):
        raise ValueError("undefined")
    if value.is_Rational:
        return _exact(value)
    large = any(max(abs(n.p), n.q) > 10**25 for n in value.atoms(sympy.Rational))
    if large or value.has(sympy.oo, -sympy.oo, *_PIECEWISE):
        return f"form {sympy.srepr(value)}"  # A few rounded values could hide a difference.
    points = range(len(_RANGES) if value.free_symbols else 1)
    values = [_value_at(value, point) for point in points]
    return values[0] if len(set(values)) == 1 else " | ".join(values)


def _exact(value: sympy.Rational) -> str:
    if max(abs(value.p), value.q).bit_length() > 4000:
        return f"{value.p:#x}/{value.q:#x}"
    return numbers.spell(Fraction(value.p, value.q))


def _value_at(value: sympy.Expr, point: int) -> str:
    at = {
        symbol: sympy.Float(random.Random(f"{symbol}{point}").uniform(*_RANGES[point]), 3 * _DIGITS)
        for symbol in value.free_symbols
    }
    # Rounding noise changes with the precision, and a true value doesn't.
    rough, fine = (value.evalf(n * _DIGITS, subs=at).as_real_imag() for n in (2, 3))
    real, imaginary = (
        _rounded(b) if abs(a - b) < abs(b) / 10**_DIGITS else "0"
        for a, b in zip(rough, fine, strict=True)
    )
    return real if imaginary == "0" else f"{real} + {imaginary}i"


def _rounded(value: sympy.Float) -> str:
    if 1e-12 < abs(value) < 1e25:
        near = sympy.Rational(value).limit_denominator(10**12)
        if abs(near - value) < abs(value) / 10 ** (2 * _DIGITS):
            return _exact(near)
    return f"~{value.evalf(_DIGITS)}"


def serve(seconds: float) -> None:
    fingerprint(r"\sqrt{2}x+\sin(x)")  # sympy imports much of itself on first use.
    print("ready", flush=True)
    for line in sys.stdin:
        # This watchdog needs neither signals nor the GIL, and works even if the parent has gone.
        faulthandler.dump_traceback_later(seconds, exit=True)
        try:
            result = fingerprint(json.loads(line))
        except Exception:  # sympy raises many types, and all mean "compare it as text".
            result = ""
        faulthandler.cancel_dump_traceback_later()
        print(result, flush=True)


if __name__ == "__main__":
    serve(float(sys.argv[1]))
