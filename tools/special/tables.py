"""Writes the tables of exact values and derivatives that test_special compares with. Needs mpmath.

A row has the operands, the value, the derivative for each operand, and the second derivative for each. The derivatives
are differences at as many digits as they need.
"""

import argparse
import itertools
import math
import random
import struct
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import mpmath as mp

Point = tuple[float, ...]
Function = Callable[..., mp.mpf]
Draw = Callable[[], float]


class Table(NamedTuple):
    function: Function
    fixed: list[Point]
    draw: Callable[[], Point]
    tail: Callable[[Point], Function] | None = None  # It differs from the function by a constant, and is small.


def continued_fraction(terms: Iterator[tuple[mp.mpf, mp.mpf]]) -> mp.mpf:
    """p1 / (q1 + p2 / (q2 + ...))."""
    top, bottom = next(terms)
    inverse = 1 / bottom
    total = step = top * inverse
    while abs(step) > mp.eps * abs(total) / 2**40:
        top, bottom = next(terms)
        carried = top * inverse
        inverse = 1 / (bottom + carried)
        step *= -carried * inverse
        total += step
    return total


def gamma_terms(a: mp.mpf, x: mp.mpf) -> Iterator[tuple[mp.mpf, mp.mpf]]:
    """DLMF 8.9.1."""
    yield 1, a
    for n in itertools.count(1):
        yield -(a + n - 1) * x, a + 2 * n - 1
        yield n * x, a + 2 * n


def upper_gamma_terms(a: mp.mpf, x: mp.mpf) -> Iterator[tuple[mp.mpf, mp.mpf]]:
    """DLMF 8.9.2."""
    yield 1, x
    for n in itertools.count(1):
        yield n - a, 1
        yield n, x


def beta_terms(a: mp.mpf, b: mp.mpf, x: mp.mpf) -> Iterator[tuple[mp.mpf, mp.mpf]]:
    """DLMF 8.17.22."""
    yield 1 / a, 1
    for n in itertools.count(1):
        yield -(a + (n - 1)) * (a + b + (n - 1)) * x / (a + (2 * n - 2)) / (a + 2 * n - 1), 1
        yield n * (b - n) * x / (a + 2 * n - 1) / (a + 2 * n), 1


def gamma_side(is_upper: bool, a: mp.mpf, x: mp.mpf) -> mp.mpf:
    if a < 100 and x < 200:  # Beyond, mpmath's series would be slow or give up.
        with mp.extradps(200 if is_upper else 0):
            lower = mp.gammainc(a, 0, x, regularized=True)
            return 1 - lower if is_upper else lower
    with mp.extradps(30):
        terms = upper_gamma_terms(a, x) if x > a else gamma_terms(a, x)
        tail = mp.exp(a * mp.log(x) - x - mp.loggamma(a)) * continued_fraction(terms)
        return tail if is_upper == (x > a) else 1 - tail


def gamma_tail(sign: int) -> Callable[[Point], Function]:
    return lambda p: lambda a, x: -sign * gamma_side(True, a, x) if p[1] > p[0] else sign * gamma_side(False, a, x)


def lbeta(a: mp.mpf, b: mp.mpf) -> mp.mpf:
    with mp.extradps(30 + int(abs(mp.log10(abs(a / b))))):
        return mp.re(mp.loggamma(a) + mp.loggamma(b) - mp.loggamma(a + b))


def beta_tail(p: Point) -> Function:
    def below(a: mp.mpf, b: mp.mpf, x: mp.mpf, y: mp.mpf) -> mp.mpf:
        return mp.exp(a * mp.log(x) + b * mp.log(y) - lbeta(a, b)) * continued_fraction(beta_terms(a, b, x))

    def tail(a: mp.mpf, b: mp.mpf, x: mp.mpf) -> mp.mpf:
        with mp.extradps(40):
            return below(a, b, x, 1 - x) if p[2] * (p[0] + p[1] + 2) < p[0] + 1 else -below(b, a, 1 - x, x)

    return tail


def betainc(a: mp.mpf, b: mp.mpf, x: mp.mpf) -> mp.mpf:
    if x >= 1:
        return mp.nan
    tail = beta_tail((a, b, x))(a, b, x)
    return tail if tail > 0 else 1 + tail


def ndtri(p: mp.mpf) -> mp.mpf:
    if p >= 1:
        return mp.inf
    if p > 1e-5:
        return mp.sqrt(2) * mp.erfinv(2 * p - 1)
    y = -mp.sqrt(-2 * mp.log(p))
    for _ in range(13):  # Newton's method on the logarithm.
        y -= mp.log(mp.ncdf(y) / p) * mp.ncdf(y) / mp.npdf(y)
    return y


def log_ndtr(x: mp.mpf) -> mp.mpf:
    if x < -1e6:
        series = continued_fraction((mp.mpf(max(n, 1)), -x) for n in itertools.count())
        return mp.log(series) - x * x / 2 - mp.log(2 * mp.pi) / 2
    return mp.log1p(-mp.ncdf(-x)) if x > 0 else mp.log(mp.ncdf(x))


def logaddexp(a: mp.mpf, b: mp.mpf) -> mp.mpf:
    return max(a, b) + mp.log1p(mp.exp(-abs(a - b)))


def even(low: float, high: float) -> Draw:
    return lambda: random.uniform(low, high)


def decades(low: float, high: float) -> Draw:
    return lambda: 10 ** random.uniform(low, high)


def either_sign(draw: Draw) -> Draw:
    return lambda: random.choice([-1, 1]) * draw()


def around(*centers: float) -> Draw:
    return lambda: random.choice(centers) * (1 + either_sign(decades(-15, -1))())


def any_of(*draws: Draw) -> Draw:
    return lambda: random.choice(draws)()


def unary(function: Function, fixed: list[float], *draws: Draw) -> Table:
    return Table(function, [(x,) for x in fixed], lambda: (any_of(*draws)(),))


SIZES = any_of(decades(-3, 3), decades(-30, 30), decades(-300, 300))
SHAPES = any_of(decades(-1, 1), decades(0, 3), decades(2, 9), decades(-20, 0))
SPREADS = any_of(even(-5, 5), even(-37, 37))  # In standard deviations.
LGAMMA_ROOTS = [1, 2, -2.457024738220801, -2.747682646727413, -3.14358088834998]
DIGAMMA_ROOTS = [1.4616321449683622, -0.5040830082644554, -1.5734984731623904, -6.678418213073427]


def gamma_point() -> Point:
    a = SHAPES()
    x = random.choice([a + SPREADS() * math.sqrt(a), a + even(-5, 5)() * math.sqrt(a), decades(-3, 2.8)(), SIZES()])
    return (a, x) if x > 0 and abs(a * (math.log(x) - math.log(a)) + a - x) < 700 else gamma_point()


def beta_point() -> Point:
    a, b = SHAPES(), SHAPES()
    deviation = math.sqrt((a + 1) * (b + 1) / (a + b + 2) ** 3)
    near = a / (a + b) + SPREADS() * deviation
    x = random.choice([near, near, random.random(), decades(-30, 0)(), 1 - decades(-15, 0)()])
    is_within = 0 < x < 1 and a * math.log(x) + b * math.log1p(-x) - lbeta(mp.mpf(a), mp.mpf(b)) > -700
    return (a, b, x) if is_within else beta_point()


def lbeta_point() -> Point:
    a = any_of(SHAPES, SIZES)()
    return a, any_of(SHAPES, SIZES, around(1))()


def pair() -> Point:
    x = either_sign(SIZES)()
    return x, random.choice([x * either_sign(decades(-5, 5))(), x + even(-40, 40)()])


def logaddexp_point() -> Point:
    """Away from the zeros, where only the absolute error is small."""
    a, b = random.choice([pair(), (even(-30, 30)(), even(-30, 30)())])
    return (a, b) if not -2 < max(a, b) < 0 and abs(a) + abs(b) < 1e15 else logaddexp_point()


GAMMA_POINTS: list[Point] = [(1, 1), (3, 2), (2, 3), (0.5, 2), (100, 100), (101, 101), (1e6, 1e6), (1e10, 1.00001e10)]
GAMMA_POINTS += [(1e-100, 1), (1e-10, 1e-300), (0.5, 700), (5, 1e-60), (1e4, 1.4e4), (1e6, 0.97e6)]
BETA_POINTS: list[Point] = [(2, 3, 0.25), (1, 1, 0.75), (0.5, 0.5, 0.375), (1e6, 1e6, 0.5005), (1e-20, 1e-20, 0.25)]
BETA_POINTS += [(1e10, 2, 1 - 1e-10), (2, 1e15, 1e-15), (5, 1e-30, 0.9375), (0.5, 1e9, 1e-9), (200, 1e12, 2e-10)]
LBETA_POINTS: list[Point] = [(1, 1), (1e300, 1e300), (1e15, 0.5), (1e-300, 3), (-2.5, 4), (1e9, -0.25), (-0.25, -3.5)]
LBETA_POINTS += [(2, 0.6180339887498949), (1 + 1e-9, 1 + 1e-12), (1e100, 0.017346)]
SMALL = either_sign(any_of(decades(-30, 0), decades(-300, 0)))

TABLES = {
    "erf": unary(mp.erf, [1, -0.9999999, 6], even(-2, 2), even(-10, 10), even(-26, 26), SMALL),
    "erfc": unary(mp.erfc, [26.5, -6], even(-2, 2), even(-10, 10), even(-26, 26), SMALL),
    "ndtr": unary(mp.ncdf, [-37.5, 9], even(-3, 3), even(-13, 13), even(-37, 37), SMALL),
    "log_ndtr": unary(
        log_ndtr, [40, -40, -1e10, -1e150], even(-3, 3), even(-13, 13), even(-37, 37), lambda: -decades(0, 18)()
    ),
    "erfinv": unary(
        mp.erfinv, [1 - 2**-53, 2**-24 - 1], even(-1, 1), SMALL, either_sign(lambda: 1 - decades(-16, 0)())
    ),
    "ndtri": unary(
        ndtri, [1e-300, 3e-308, 1 - 2**-53], even(0, 1), around(0.5), decades(-37, 0), decades(-300, 0), around(1)
    ),
    "lgamma": unary(
        lambda x: mp.re(mp.loggamma(x)),
        [1, 2, 0.5, 8, 1e300, *LGAMMA_ROOTS[2:]],
        *(even(0, 3), even(0, 20), even(-30, 0), SIZES, SMALL, around(*LGAMMA_ROOTS), around(-1, -7)),
    ),
    "digamma": unary(
        mp.digamma,
        [8, -1e9 - 0.25, *DIGAMMA_ROOTS],
        *(even(0, 3), even(0, 20), even(-30, 0), SIZES, SMALL, around(*DIGAMMA_ROOTS), around(-1, -7)),
    ),
    "bessel_i0e": unary(
        lambda x: mp.besseli(0, x) * mp.exp(-abs(x)), [10, 20], even(-5, 5), even(-40, 40), either_sign(SIZES)
    ),
    "bessel_i1e": unary(
        lambda x: mp.besseli(1, x) * mp.exp(-abs(x)),
        [10, 20],
        *(even(-5, 5), even(-40, 40), either_sign(SIZES), around(1.5451272579925426)),
    ),
    "log2": unary(lambda x: mp.log(x, 2), [3e-308, 1.7e308], even(0, 4), SIZES, around(1)),
    "log10": unary(mp.log10, [3e-308, 1.7e308], even(0, 4), SIZES, around(1)),
    "cbrt": unary(lambda x: mp.sign(x) * mp.cbrt(abs(x)), [3e-308, 1.7e308], even(-9, 9), either_sign(SIZES)),
    "log_sigmoid": unary(lambda x: -logaddexp(0, -x), [-1e300], even(-5, 5), even(-80, 80), even(-700, 700)),
    "hypot": Table(mp.hypot, [(1e308, -1e308), (3e-308, 4e-308), (2e38, 2e38)], pair),
    "logaddexp": Table(logaddexp, [(3, 3), (-1000, -1000), (0, -700)], logaddexp_point),
    "lbeta": Table(lbeta, LBETA_POINTS, lbeta_point),
    "igamma": Table(lambda a, x: gamma_side(False, a, x), GAMMA_POINTS, gamma_point, gamma_tail(1)),
    "igammac": Table(lambda a, x: gamma_side(True, a, x), GAMMA_POINTS, gamma_point, gamma_tail(-1)),
    "betainc": Table(betainc, BETA_POINTS, beta_point, beta_tail),
}


def derivatives(function: Function, point: Point, operand: int) -> tuple[mp.mpf, mp.mpf]:
    """The first and second, by central differences. One that is below the noise at every precision counts as 0."""
    for digits in (130, 260, 520, 1040):
        with mp.workdps(digits):
            step = mp.mpf(abs(point[operand]) or 1) * mp.mpf(10) ** -36
            before, at, after = (
                function(*(mp.mpf(x) + (side * step if i == operand else 0) for i, x in enumerate(point)))
                for side in (-1, 0, 1)
            )
            noise = abs(at) * mp.mpf(10) ** (25 - digits)
            first, second = after - before, after - 2 * at + before
            results = (first / (2 * step) if abs(first) > noise else 0, second / step**2 if abs(second) > noise else 0)
            if all(results):
                break
    return results


def row(table: Table, point: Point) -> str | None:
    with mp.workdps(130):
        try:
            value = table.function(*map(mp.mpf, point))
        except (ValueError, ZeroDivisionError):  # A pole.
            return None
    if not isinstance(value, mp.mpf) or not mp.isfinite(value):
        return None
    small = table.tail(point) if table.tail else table.function
    first, second = zip(*(derivatives(small, point, i) for i in range(len(point))), strict=True)
    return " ".join([repr(float(x)) for x in (*point, value, *first)] + [f"{float(x):.12g}" for x in second])


def drawn_point(table: Table, is_narrow: bool) -> Point:
    point = table.draw()
    if not is_narrow or not all(1e-37 < abs(x) < 1e38 for x in point):
        return point
    return tuple(struct.unpack("f", struct.pack("f", x))[0] for x in point)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(TABLES), help="default: all")
    parser.add_argument("--points", type=int, default=60, help="random ones for each function, about half in float32")
    parser.add_argument("--folder", type=Path, default=Path(__file__).parents[2] / "test/data/special")
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    for name in args.names:
        random.seed(name)
        table = TABLES[name]
        points = table.fixed + [drawn_point(table, i % 3 > 0) for i in range(args.points)]
        rows = [row(table, point) for point in sorted(set(points))]
        (args.folder / f"{name}.txt").write_text("".join(f"{line}\n" for line in rows if line))


if __name__ == "__main__":
    main()
