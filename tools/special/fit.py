"""Fits the approximations of the vectorised special functions, and writes ops/special/coefficients.hpp. Needs mpmath.

Each is a ratio of polynomials, or a polynomial, with nearly minimax relative error. The fit is a linear
least-squares problem, solved iteratively: dividing by the last denominator makes its residual the true error, and
weighting each point by its past errors levels the error (Lawson's method).
"""

import subprocess
import textwrap
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import mpmath as mp

mp.mp.dps = 70
Function = Callable[[mp.mpf], mp.mpf]
Degrees = tuple[int, int]

STIRLING_START = 8
ERFINV_TAIL_START = 4


class Plan(NamedTuple):
    degrees: Degrees
    spread: Function  # Maps [0, 1] to the range, so that the function is about equally hard everywhere.


class Fit(NamedTuple):
    name: str
    meaning: str
    function: Function
    plans: tuple[Plan, Plan]  # For float32 and float64.


def up_to(end: float) -> Function:
    return lambda t: end * t


def half_line(middle: float) -> Function:
    return lambda t: middle * t / (1 - t)


def away_from(distance: float, end: float) -> Function:
    """Maps [0, 1] to [0, end] geometrically, for a function with a singularity at -distance."""
    return lambda t: distance * ((1 + mp.mpf(end) / distance) ** t - 1)


def alike(spread: Function, narrow: Degrees, wide: Degrees) -> tuple[Plan, Plan]:
    return Plan(narrow, spread), Plan(wide, spread)


def erfinv_ratio(w: mp.mpf) -> mp.mpf:
    x = mp.sqrt(-mp.expm1(-w))
    if w < 20:
        return mp.erfinv(x) / x
    log_tail = -w - mp.log1p(x)
    return mp.findroot(lambda y: mp.log(mp.erfc(y)) - log_tail, mp.sqrt(w - mp.log(w) / 2)) / x


def stirling_series(z: mp.mpf) -> mp.mpf:
    x = 1 / mp.sqrt(z)
    return x * (mp.loggamma(x) - (x - 0.5) * mp.log(x) + x - mp.log(2 * mp.pi) / 2)


def digamma_series(z: mp.mpf) -> mp.mpf:
    x = 1 / mp.sqrt(z)
    return (mp.log(x) - 1 / (2 * x) - mp.digamma(x)) / z


def bessel(order: int, x: mp.mpf) -> mp.mpf:
    return mp.besseli(order, x) * mp.exp(-x)


def i1e_slope(x: mp.mpf) -> mp.mpf:
    return bessel(0, x) - bessel(1, x) * (1 + 1 / x)


def bessel_fits(name: str, formula: str, function: Function, power: float, narrow: Degrees, wide: Degrees) -> list[Fit]:
    """For a function that falls like x^-power."""
    near = Plan(narrow, away_from(5, 10)), Plan(wide, away_from(5, 20))
    far = Plan((5, 0), up_to(1 / 10)), Plan((11, 0), up_to(1 / 20))
    return [
        Fit(f"{name}_near", f"{formula}, of x up to 10 or 20", function, near),
        Fit(f"{name}_far", f"x^{power} {formula}, of 1 / x beyond", lambda t: function(1 / t) / t**power, far),
    ]


DIGAMMA_ROOT = mp.findroot(mp.digamma, 1.46)
I1E_PEAK = mp.findroot(i1e_slope, 1.5)
SERIES_PLANS = alike(up_to(1 / STIRLING_START**2), (1, 0), (5, 0))

FITS = [
    Fit("erf_ratio", "erf(x) / x, of x² up to 1", lambda z: mp.erf(z**0.5) / z**0.5, alike(up_to(1), (6, 0), (11, 0))),
    Fit(
        "scaled_erfc",
        "e^x² erfc(x), of x from 0",
        lambda x: mp.erfc(x) * mp.exp(x * x),
        alike(half_line(3), (4, 5), (10, 11)),
    ),
    Fit(
        "erfinv_center",
        "erfinv(x) / x, of w = -log(1 - x²) up to 16",
        erfinv_ratio,
        alike(away_from(6, ERFINV_TAIL_START**2), (6, 5), (12, 11)),
    ),
    Fit(
        "erfinv_tail",
        "The same, of sqrt(w) - 4, until 1 - x² is no normal number",
        lambda v: erfinv_ratio((v + ERFINV_TAIL_START) ** 2),
        (Plan((4, 3), away_from(4, 5.4)), Plan((12, 11), away_from(4, 22.7))),
    ),
    Fit(
        "lgamma_ratio",
        "lgamma(x) / ((x - 1) (x - 2)), of x - 1/2 for x from 1/2 to 8",
        lambda v: mp.loggamma(v + 0.5) / ((v - 0.5) * (v - 1.5)),
        alike(away_from(0.5, STIRLING_START - 0.5), (5, 5), (10, 11)),
    ),
    Fit("stirling_series", "x times the error of Stirling's formula, of 1 / x² from 8", stirling_series, SERIES_PLANS),
    Fit(
        "digamma_ratio",
        "x digamma(x) / (x - digamma_root), of x up to 8",
        lambda x: x * mp.digamma(x) / (x - DIGAMMA_ROOT),
        alike(away_from(1, STIRLING_START), (5, 4), (9, 8)),
    ),
    Fit("digamma_series", "x² (log(x) - 1 / (2 x) - digamma(x)), of 1 / x² from 8", digamma_series, SERIES_PLANS),
    Fit(
        "next_trigamma", "trigamma(x + 1), of x from 0", lambda x: mp.psi(1, x + 1), alike(half_line(2), (3, 4), (8, 9))
    ),
    *bessel_fits("i0e", "i0e(x)", lambda x: bessel(0, x), 0.5, (5, 7), (13, 14)),
    *bessel_fits("i1e", "i1e(x) / x", lambda x: bessel(1, x) / x, 1.5, (5, 6), (13, 15)),
    *bessel_fits("i0e_slope", "i0e'(x)", lambda x: bessel(1, x) - bessel(0, x), 1.5, (6, 7), (13, 15)),
    *bessel_fits(
        "i1e_slope", "i1e'(x) / (x - i1e_peak)", lambda x: i1e_slope(x) / (x - I1E_PEAK), 2.5, (5, 7), (13, 15)
    ),
]


def evaluate(coefficients: list[mp.mpf], x: mp.mpf) -> mp.mpf:
    return mp.fsum(c * x**k for k, c in enumerate(coefficients))


def fit_ratio(function: Function, degrees: Degrees, spread: Function) -> tuple[list[mp.mpf], list[mp.mpf], mp.mpf]:
    """The numerator, the denominator and the error. Both are exact at 0."""
    count = 5 * (sum(degrees) + 2)
    xs = [spread(mp.sin(mp.pi / 2 * (i + 0.5) / count) ** 2) for i in range(count)]
    ys = [function(x) for x in xs]
    with mp.workdps(150):
        at_zero = function(mp.mpf(10) ** -40)
    rows = [
        [x**k / y for k in range(1, degrees[0] + 1)] + [-(x**k) for k in range(1, degrees[1] + 1)] + [1 - at_zero / y]
        for x, y in zip(xs, ys, strict=True)
    ]
    weights = [mp.mpf(1)] * count
    bottoms = [(1 + x) ** degrees[1] for x in xs]
    results = []
    for turn in range(14):
        scales = [mp.sqrt(weight) / bottom for weight, bottom in zip(weights, bottoms, strict=True)]
        *columns, target = [
            [row[k] * scale for row, scale in zip(rows, scales, strict=True)] for k in range(len(rows[0]))
        ]
        with mp.workdps(200):
            gram = mp.matrix([[mp.fdot(a, b) for a in columns] for b in columns])
            solution = list(mp.lu_solve(gram, [mp.fdot(column, target) for column in columns]))
        top, bottom = [at_zero, *solution[: degrees[0]]], [mp.mpf(1), *solution[degrees[0] :]]
        bottoms = [evaluate(bottom, x) for x in xs]
        errors = [abs(evaluate(top, x) / (b * y) - 1) for x, y, b in zip(xs, ys, bottoms, strict=True)]
        results.append((top, bottom, max(errors)))
        if turn >= 3:
            weights = [weight * error / results[-1][2] for weight, error in zip(weights, errors, strict=True)]
    return min(results, key=lambda result: result[2])


def braces(numbers: list[mp.mpf], digits: int) -> str:
    return "{" + ", ".join(f"{float(number):.{digits}g}" for number in numbers) + "}"


def declaration(fit: Fit) -> str:
    narrow, wide = (fit_ratio(fit.function, *plan) for plan in fit.plans)
    comment = f"{fit.meaning}. Within {float(narrow[2]):.0e} and {float(wide[2]):.0e}."
    parts = [
        f"{{{braces(top, digits)}, {braces(bottom, digits)}}}" for (top, bottom, _), digits in [(narrow, 9), (wide, 17)]
    ]
    sizes = ", ".join(str(degree + 1) for plan in fit.plans for degree in plan.degrees)
    lines = [f"/// {line}" for line in textwrap.wrap(comment, 116)]
    return "\n".join([*lines, f"inline constexpr Fit<{sizes}> {fit.name} = {{{', '.join(parts)}}};"])


def in_two_parts(name: str, number: mp.mpf) -> str:
    return f"inline constexpr TwoParts {name} = {{{float(number)!r}, {float(number - float(number))!r}}};"


def main() -> None:
    path = Path(__file__).parents[2] / "ops/special/coefficients.hpp"
    blocks = [
        '// Written by tools/special/fit.py.\n#pragma once\n\n#include "fit.hpp"\n\nnamespace symgrad::detail::fits {',
        "\n".join([in_two_parts("digamma_root", DIGAMMA_ROOT), in_two_parts("i1e_peak", I1E_PEAK)]),
        *map(declaration, FITS),
        "}  // namespace symgrad::detail::fits\n",
    ]
    path.write_text("\n\n".join(blocks))
    subprocess.run(["clang-format-19", "-i", path], check=True)


if __name__ == "__main__":
    main()
