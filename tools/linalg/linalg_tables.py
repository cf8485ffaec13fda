"""Writes test/data/linalg/tables.json.gz: SciPy's values, and JAX's first and second derivatives, on small matrices."""

import gzip
import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import jax.scipy.linalg as jsl
import numpy as np
import scipy.linalg as sl

jax.config.update("jax_enable_x64", True)
random = np.random.default_rng(1)
Array = Any  # NumPy's or JAX's.
Function = Callable[..., list[Array]]


class Case(NamedTuple):
    name: str
    inputs: list[Array]
    by_scipy: Function
    by_jax: Function


def normal(*shape: int) -> Array:
    return random.standard_normal(shape)


def with_values(rows: int, columns: int, values: Array) -> Array:
    """Its singular values are well separated, so that the vectors and their derivatives are well conditioned."""
    left, right = (np.linalg.qr(normal(side, len(values)))[0] for side in (rows, columns))
    return left * values @ right.T


def general(rows: int, columns: int) -> Array:
    return with_values(rows, columns, np.linspace(1, 4, min(rows, columns)))


def symmetric(order: int, least: float) -> Array:
    vectors = np.linalg.qr(normal(order, order))[0]
    a = vectors * np.linspace(least, 4, order) @ vectors.T
    return (a + a.T) / 2


def signs(vectors: Array) -> Array:
    """For each column, the sign of the first element whose magnitude is at least 0.9 of the largest."""
    first = jnp.argmax(abs(vectors) >= 0.9 * abs(vectors).max(0), axis=0)
    return jnp.sign(vectors[first, jnp.arange(vectors.shape[1])])


def signed_eigh(values: Array, vectors: Array) -> list[Array]:
    return [values, vectors * signs(vectors)]


def signed_svd(u: Array, s: Array, vt: Array) -> list[Array]:
    return [u * signs(vt.T), s, vt.T * signs(vt.T)]


def exponential_by_series(a: Array) -> Array:
    """Far more terms and halvings than the value needs, so that the derivatives have all their digits too."""
    halvings = 6
    total = jnp.zeros_like(a)
    for degree in range(20, 0, -1):
        total = a / 2**halvings / degree @ (jnp.eye(len(a)) + total)
    for _ in range(halvings):
        total = 2 * total + total @ total
    return jnp.eye(len(a)) + total


def of_both(name: str, inputs: list[Array], function: Function) -> Case:
    """For a function of a module that is SciPy's or JAX's linalg, and of the inputs."""
    return Case(name, inputs, lambda *x: function(sl, *x), lambda *x: function(jsl, *x))


def square_cases(n: int) -> Iterator[Case]:
    yield of_both("cholesky", [symmetric(n, 1)], lambda m, a: [m.cholesky((a + a.T) / 2, lower=True)])
    yield of_both("solve", [general(n, n), normal(n, 2)], lambda m, a, b: [m.solve(a, b)])
    yield of_both("inverse", [general(n, n)], lambda m, a: [m.inv(a)])
    yield of_both("log_determinant", [general(n, n) * 2], lambda m, a: [jnp.log(abs(m.det(a)))])
    triangular = [symmetric(n, 1), normal(n, 2)]
    yield of_both("triangular_solve", triangular, lambda m, a, b: [m.solve_triangular(a, b, lower=True)])
    yield of_both("cholesky_solve", triangular, lambda m, a, b: [m.cho_solve((a, True), b)])
    yield of_both("eigh", [symmetric(n, -3)], lambda m, a: signed_eigh(*m.eigh(a)))
    for scale in (1e-6, 0.2, 3):
        yield Case("matrix_exp", [scale * general(n, n)], lambda a: [sl.expm(a)], lambda a: [exponential_by_series(a)])


def rectangular_cases(rows: int, columns: int) -> Iterator[Case]:
    yield of_both("svd", [general(rows, columns)], lambda m, a: signed_svd(*m.svd(a, full_matrices=False)))
    yield of_both("qr", [general(rows, columns)], lambda m, a: list(m.qr(a, mode="economic")))
    deficient = with_values(rows, columns, np.linspace(1, 2, (min(rows, columns) + 1) // 2))
    for a in (general(rows, columns), deficient):
        yield Case(
            "least_squares",
            [a, normal(rows, 2)],
            lambda a, b: [sl.lstsq(a, b, cond=1e-12)[0]],
            lambda a, b: [jnp.linalg.pinv(a, rtol=1e-12) @ b],
        )


def as_json(arrays: list[Array]) -> list[dict[str, Any]]:
    return [{"dtype": "float64", "shape": np.shape(a), "values": np.ravel(a).tolist()} for a in arrays]


def weighted_sum(arrays: list[Array], weights: list[Array]) -> Array:
    return sum(jnp.sum(a * w) for a, w in zip(arrays, weights, strict=True))


def table_of(case: Case) -> dict[str, Any]:
    values = case.by_scipy(*case.inputs)
    seeds = [normal(*np.shape(value)).round(2) for value in values]
    directions = [normal(*x.shape).round(2) for x in case.inputs]
    first = jax.grad(lambda xs: weighted_sum(case.by_jax(*xs), seeds))
    second = jax.grad(lambda xs: weighted_sum(first(xs), directions))
    gradients, curvatures = jax.jit(lambda xs: (first(xs), second(xs)))(case.inputs)
    given = {"inputs": case.inputs, "seeds": seeds, "directions": directions}
    found = {"values": values, "first": gradients, "second": curvatures}
    return {"name": case.name} | {key: as_json(arrays) for key, arrays in (given | found).items()}


def main() -> None:
    cases = [case for order in (2, 5, 12) for case in square_cases(order)]
    cases += [case for shape in ((3, 3), (7, 4), (4, 7), (27, 26)) for case in rectangular_cases(*shape)]
    path = Path(__file__).parents[2] / "test/data/linalg/tables.json.gz"
    path.write_bytes(gzip.compress(json.dumps([table_of(case) for case in cases]).encode(), mtime=0))


if __name__ == "__main__":
    main()
