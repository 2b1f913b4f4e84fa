"""The worker process: for each line of LaTeX, a line that equal expressions share."""

import faulthandler
import json
import random
import sys
from fractions import Fraction

import sympy

from suffice.answers import numbers
from suffice.answers.latex import parse

_DIGITS = 60
_PIECEWISE = (sympy.floor, sympy.ceiling, sympy.Abs)
_RANGES = ((0.1, 1), (-3, -0.1), (2, 9), (-9, 9))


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
