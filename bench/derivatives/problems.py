"""The problems, as a JAX or CasADi user would write them. Each has named inputs and a list of float64 results."""

from functools import cache
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.scipy.linalg import solve_triangular
from jax.scipy.special import gammaln, logsumexp
from problem import Inputs, Problem, Random, with_gradient


def gmm_inputs(r: Random, points: int, d: int, k: int) -> Inputs:
    return dict(alpha=r.normal(size=k), mu=r.normal(size=(k, d)), q=0.3 * r.normal(size=(k, d)),
                lower=0.3 * r.normal(size=(k, d, d)), x=r.normal(size=(points, d)))


def gmm(alpha: Array, mu: Array, q: Array, lower: Array, x: Array) -> Array:
    strict = jnp.tril(lower, -1)
    centred = x[:, None] - mu
    z = jnp.exp(q) * centred + jnp.einsum("kij,nkj->nki", strict, centred)
    fit = logsumexp(alpha + q.sum(1) - 0.5 * (z * z).sum(2), 1).sum() - len(x) * logsumexp(alpha)
    return fit - 0.5 * (jnp.exp(2 * q).sum() + (strict * strict).sum())


def bundle_inputs(r: Random, cameras: int, points: int, seen: int) -> Inputs:
    typical = np.array([-0.7, -1.1, -0.8, 35, 40, 54, 420, 6, -9, 0.09, 0.003])
    return dict(cameras=typical * r.uniform(0.95, 1.05, (cameras, 11)), points=r.normal(size=(points, 3)),
                weights=r.uniform(0.2, 1, seen), features=300 * r.normal(size=(seen, 2)),
                camera_of=r.integers(cameras, size=seen), point_of=r.integers(points, size=seen))


def reprojection(z: Array, feature: Array) -> Array:
    """z holds a camera (rotation vector, centre, focal length, principal point, two distortions), a point, a weight."""
    p, angle = z[11:14] - z[3:6], jnp.sqrt(z[:3] @ z[:3])
    axis, cos = z[:3] / angle, jnp.cos(angle)
    turned = p * cos + jnp.cross(axis, p) * jnp.sin(angle) + axis * (axis @ p) * (1 - cos)
    flat = turned[:2] / turned[2]
    r2 = flat @ flat
    return z[14] * (flat * (1 + z[9] * r2 + z[10] * r2 * r2) * z[6] + z[7:9] - feature)


def bundle(cameras: Array, points: Array, weights: Array, features: Array, camera_of: Array,
           point_of: Array) -> list[Array]:
    z = jnp.concatenate((cameras[camera_of], points[point_of], weights[:, None]), 1)
    return [jax.vmap(jax.jacrev(reprojection))(z, features)]


def ode(x: Array) -> Array:
    def slope(y: Array) -> Array:
        return x * jnp.concatenate((jnp.ones(1), y[:-1]))

    def step(y: Array, _: None) -> tuple[Array, None]:
        a = slope(y)
        b = slope(y + h / 2 * a)
        c = slope(y + h / 2 * b)
        return y + h / 6 * (a + 2 * b + 2 * c + slope(y + h * c)), None

    h = 0.02
    return lax.scan(step, jnp.ones_like(x), length=100)[0].sum()


def kalman_inputs(r: Random, steps: int, n: int, m: int) -> Inputs:
    return dict(f=0.3 * r.normal(size=(n, n)), h=r.normal(size=(m, n)), log_q=0.1 * r.normal(size=n),
                log_r=0.1 * r.normal(size=m), ys=r.normal(size=(steps, m)))


def kalman(f: Array, h: Array, log_q: Array, log_r: Array, ys: Array) -> Array:
    def step(carry: tuple[Array, Array, Array], y: Array) -> tuple[tuple[Array, Array, Array], None]:
        mean, p = f @ carry[0], f @ carry[1] @ f.T + jnp.diag(jnp.exp(log_q))
        root = jnp.linalg.cholesky(h @ p @ h.T + jnp.diag(jnp.exp(log_r)))
        w, u = solve_triangular(root, h @ p, lower=True), solve_triangular(root, y - h @ mean, lower=True)
        return (mean + w.T @ u, p - w.T @ w, carry[2] - 0.5 * u @ u - jnp.log(jnp.diag(root)).sum()), None

    return lax.scan(step, (jnp.zeros(len(f)), jnp.eye(len(f)), jnp.zeros(())), ys)[0][2]


def garch(p: Array, ys: Array) -> Array:
    def step(carry: tuple[Array, Array], y: Array) -> tuple[tuple[Array, Array], None]:
        v, total = carry
        return (p[0] + p[1] * y * y + p[2] * v, total + jnp.log(v) + y * y / v), None

    return lax.scan(step, (jnp.ones(()), jnp.zeros(())), ys)[0][1]


def sweep(a: Array, x: Array) -> Array:
    """A Gauss-Seidel pass, which reads and writes one element in each step."""
    def step(u: Array, i: Array) -> tuple[Array, None]:
        return u.at[i].set(a[i] * (u[i - 1] + u[i + 1])), None

    return (lax.scan(step, x, jnp.arange(1, len(x) - 1))[0] ** 2).sum()


def gp(log_h: Array, x: Array, y: Array) -> Array:
    h = jnp.exp(log_h)
    x = x / h[:3]
    s = (x * x).sum(1)
    root = jnp.linalg.cholesky(h[3] * jnp.exp(x @ x.T - 0.5 * (s[:, None] + s)) + h[4] * jnp.eye(len(x)))
    a = solve_triangular(root, y, lower=True)
    return 0.5 * a @ a + jnp.log(jnp.diag(root)).sum()


def posterior_inputs(r: Random, rows: int, groups: int) -> Inputs:
    return dict(theta=0.3 * r.normal(size=9 + groups), x=r.normal(size=(rows, 5)), y=r.normal(size=rows),
                group=r.integers(groups, size=rows))


def posterior(theta: Array, x: Array, y: Array, group: Array) -> Array:
    nu = 2 + jnp.exp(theta[3])
    eta = (theta[0] + jnp.exp(theta[1]) * theta[9:])[group] + x @ theta[4:9]
    z = (y - eta) * jnp.exp(-theta[2])
    student = (gammaln((nu + 1) / 2) - gammaln(nu / 2) - 0.5 * jnp.log(nu) - theta[2]
               - (nu + 1) / 2 * jnp.log1p(z * z / nu))
    return student.sum() + jnp.log(lax.erfc(-eta)).sum() + gammaln(3 + jnp.exp(0.1 * eta)).sum() - 0.5 * theta @ theta


def logistic_inputs(r: Random, rows: int, d: int) -> Inputs:
    return dict(w=0.1 * r.normal(size=d), x=r.normal(size=(rows, d)), y=r.uniform(size=rows))


def logistic(w: Array, x: Array, y: Array) -> Array:
    return (jax.nn.softplus(x @ w) - y * (x @ w)).sum()


def response(p: Array, a: Array) -> Array:
    return jnp.linalg.solve(a + jnp.diag(jnp.exp(p)), jnp.sin(p))


def minors(a: list[Any], _: Any) -> list[Any]:
    """A determinant by expansion. Ours is written without the cache: equal nodes are the library's to merge."""
    n = round(len(a) ** 0.5)

    @cache
    def of(columns: tuple[int, ...]) -> Any:
        row = a[(n - len(columns)) * n:]
        if len(columns) == 1:
            return row[columns[0]]
        return sum((-1) ** i * row[c] * of(columns[:i] + columns[i + 1:]) for i, c in enumerate(columns))

    return [of(tuple(range(n)))]


def pendulum(state: list[Any], math: Any) -> list[Any]:
    """One Runge-Kutta step of a chain of unit masses: its angles, then their rates."""
    n, h = len(state) // 2, 0.01

    def slope(s: list[Any]) -> list[Any]:
        m = [[(n - max(i, j)) * math.cos(s[i] - s[j]) for j in range(n)] for i in range(n)]
        f = [-9.81 * (n - i) * math.sin(s[i])
             - sum((n - max(i, j)) * math.sin(s[i] - s[j]) * s[n + j] * s[n + j] for j in range(n)) for i in range(n)]
        for k in range(n):
            for i in range(k + 1, n):
                factor = m[i][k] / m[k][k]
                m[i] = [m[i][j] - factor * m[k][j] for j in range(n)]
                f[i] = f[i] - factor * f[k]
        for i in reversed(range(n)):
            f[i] = (f[i] - sum(m[i][j] * f[j] for j in range(i + 1, n))) / m[i][i]
        return s[n:] + f

    a = slope(state)
    b = slope([s + h / 2 * d for s, d in zip(state, a, strict=True)])
    c = slope([s + h / 2 * d for s, d in zip(state, b, strict=True)])
    e = slope([s + h * d for s, d in zip(state, c, strict=True)])
    return [state[i] + h / 6 * (a[i] + 2 * b[i] + 2 * c[i] + e[i]) for i in range(2 * n)]


PROBLEMS = {
    "gmm": Problem(gmm_inputs, (1000, 16, 25), with_gradient(gmm, 4)),
    "bundle": Problem(bundle_inputs, (49, 7776, 31843), bundle),
    "ode": Problem(lambda r, n: dict(x=r.uniform(0.5, 1.5, n)), (1000,), with_gradient(ode, 1)),
    "kalman": Problem(kalman_inputs, (1000, 4, 2), with_gradient(kalman, 4)),
    "garch": Problem(lambda r, n: dict(p=np.array([0.1, 0.1, 0.8]), ys=r.normal(size=n)), (10000,),
                     with_gradient(garch, 1)),
    "sweep": Problem(lambda r, n: dict(a=r.uniform(0.3, 0.5, n), x=r.normal(size=n)), (8000,), with_gradient(sweep, 2)),
    "gp": Problem(lambda r, n: dict(log_h=0.1 * r.normal(size=5), x=r.normal(size=(n, 3)), y=r.normal(size=n)), (700,),
                  with_gradient(gp, 1)),
    "posterior": Problem(posterior_inputs, (919, 85), with_gradient(posterior, 1)),
    "scores": Problem(logistic_inputs, (20000, 20),
                      lambda w, x, y: [jax.vmap(jax.grad(logistic), (None, 0, 0))(w, x, y)]),
    "hessian": Problem(logistic_inputs, (5000, 200), lambda w, x, y: [jax.hessian(logistic)(w, x, y)]),
    "response": Problem(lambda r, n: dict(p=r.normal(size=n), a=r.normal(size=(n, n)) + 40 * np.eye(n)), (300,),
                        lambda p, a: [jax.jacfwd(response)(p, a)]),
    "minors": Problem(lambda r, n: dict(x=r.normal(size=n * n)), (8,), scalar=minors),
    "pendulum": Problem(lambda r, n: dict(x=r.normal(size=2 * n)), (7,), scalar=pendulum),
}
