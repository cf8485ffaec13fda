"""Times single ops with their gradients beside PyTorch, over awkward shapes. Run it with the peers' torch Python."""

import argparse
import math
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

os.environ.setdefault("KMP_BLOCKTIME", "2")  # PyTorch's idle threads must be asleep while ours are timed.

import torch
import torch.nn.functional as F

Ints = tuple[int, ...]
Tensors = list[torch.Tensor]


class Case(NamedTuple):
    op: str
    parameters: Ints
    shapes: list[Ints]


def on_images(function: Callable[[torch.Tensor], torch.Tensor], images: torch.Tensor) -> torch.Tensor:
    """Both engines get channels-last images."""
    return function(images.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)


def convolve(images: torch.Tensor, weight: torch.Tensor, p: Ints, groups: int = 1) -> torch.Tensor:
    padding = weight.shape[-1] // 2 if p[1] else 0
    return on_images(lambda x: F.conv2d(x, weight, stride=p[0], padding=padding, groups=groups), images)


def through_eigh(a: torch.Tensor) -> torch.Tensor:
    values, vectors = torch.linalg.eigh(a)
    return (vectors * values.tanh().unsqueeze(-2)) @ vectors.mT


def through_svd(a: torch.Tensor) -> torch.Tensor:
    u, s, vt = torch.linalg.svd(a, full_matrices=False)
    return (u * s.tanh().unsqueeze(-2)) @ vt


def even_knots(like: torch.Tensor, count: int) -> torch.Tensor:
    return 0.5 + torch.arange(count, dtype=like.dtype) / (count - 1)


def interpolate(x: torch.Tensor, xs: torch.Tensor, ys: torch.Tensor) -> torch.Tensor:
    """PyTorch has no interp. This one serves only points between the first knot and the last."""
    upper = torch.searchsorted(xs, x.detach(), right=True)
    x0, x1, y0, y1 = (values.index_select(0, place) for values in (xs, ys) for place in (upper - 1, upper))
    return y0 + (y1 - y0) / (x1 - x0) * (x - x0)


def both_qr_factors(a: torch.Tensor) -> torch.Tensor:
    q, r = torch.linalg.qr(a)
    return torch.cat([q, r.mT], -2)


def solve_with_cholesky(lower: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    """The gradient of torch.cholesky_solve would fill the triangle that is not read."""
    return torch.cholesky_solve(b, lower.tril())


ON_REGULAR_MATRICES: dict[str, Callable[[Tensors, Ints], torch.Tensor]] = {
    "cholesky": lambda x, p: torch.linalg.cholesky(x[0]),
    "solve": lambda x, p: torch.linalg.solve(x[0], x[1]),
    "triangular_solve": lambda x, p: torch.linalg.solve_triangular(x[0], x[1], upper=not p[0]),
    "cholesky_solve": lambda x, p: solve_with_cholesky(x[0], x[1]),
    "inverse": lambda x, p: torch.linalg.inv(x[0]),
    "log_determinant": lambda x, p: torch.linalg.slogdet(x[0]).logabsdet,
    "qr": lambda x, p: both_qr_factors(x[0]),
    "least_squares": lambda x, p: torch.linalg.lstsq(x[0], x[1], driver="gels").solution,
}

ON_SCRAMBLED_MATRICES: dict[str, Callable[[Tensors, Ints], torch.Tensor]] = {
    "eigh": lambda x, p: through_eigh(x[0]),
    "eigenvalues": lambda x, p: torch.linalg.eigvalsh(x[0]),
    "svd": lambda x, p: through_svd(x[0]),
    "singular_values": lambda x, p: torch.linalg.svdvals(x[0]),
    "matrix_exp": lambda x, p: torch.linalg.matrix_exp(x[0]),
}

OPS: dict[str, Callable[[Tensors, Ints], torch.Tensor]] = {
    **ON_REGULAR_MATRICES,
    **ON_SCRAMBLED_MATRICES,
    "matmul": lambda x, p: (x[0].mT if p[0] else x[0]) @ (x[1].mT if p[1] else x[1]),
    "conv": lambda x, p: convolve(x[0], x[1].permute(3, 2, 0, 1), p, x[0].shape[-1] // x[1].shape[2]),
    "conv1d": lambda x, p: F.conv1d(x[0].mT, x[1].permute(2, 1, 0), stride=p[0], dilation=p[1]).mT,
    "conv3d": lambda x, p: F.conv3d(x[0].movedim(-1, 1), x[1].permute(4, 3, 0, 1, 2), padding="same").movedim(1, -1),
    "conv_transpose": lambda x, p: on_images(
        lambda images: F.conv_transpose2d(images, x[1].permute(3, 2, 0, 1), stride=p[0]), x[0]
    ),
    "depthwise": lambda x, p: convolve(x[0], x[1].permute(2, 3, 0, 1), p, x[0].shape[-1]),
    "max_pool": lambda x, p: on_images(lambda images: F.max_pool2d(images, p[0], p[1]), x[0]),
    "avg_pool": lambda x, p: on_images(lambda images: F.avg_pool2d(images, p[0], p[1]), x[0]),
    "upsample": lambda x, p: on_images(
        lambda images: F.interpolate(images, scale_factor=p[0], mode="bilinear" if p[1] else "nearest"), x[0]
    ),
    "batch_norm": lambda x, p: F.batch_norm(x[0].movedim(-1, 1), None, None, x[1], x[2], training=True).movedim(1, -1),
    "sum": lambda x, p: x[0].sum(p),
    "max": lambda x, p: x[0].amax(p),
    "logsumexp": lambda x, p: x[0].logsumexp(p),
    "cumsum": lambda x, p: x[0].cumsum(p[0]),
    "sort": lambda x, p: x[0].sort(p[0]).values,
    "searchsorted": lambda x, p: x[0] * torch.searchsorted(even_knots(x[0], p[0]), x[0].detach()),
    "interp": lambda x, p: interpolate(x[0], even_knots(x[0], p[0]), x[1]),
    "transpose": lambda x, p: x[0].permute(p),
    "concat": lambda x, p: torch.cat(x, p[0]),
    "every_nth": lambda x, p: x[0][..., :: p[0]],
    "add": lambda x, p: x[0] + x[1],
    "mul": lambda x, p: x[0] * x[1],
    "div": lambda x, p: x[0] / x[1],
    "exp": lambda x, p: x[0].exp(),
    "log": lambda x, p: x[0].log(),
    "sin": lambda x, p: x[0].sin(),
    "tanh": lambda x, p: x[0].tanh(),
    "sigmoid": lambda x, p: x[0].sigmoid(),
    "gelu": lambda x, p: F.gelu(x[0]),
    "hard_swish": lambda x, p: F.hardswish(x[0]),
    "erf": lambda x, p: torch.special.erf(x[0]),
    "erfc": lambda x, p: torch.special.erfc(x[0]),
    "ndtr": lambda x, p: torch.special.ndtr(x[0]),
    "log_ndtr": lambda x, p: torch.special.log_ndtr(x[0]),
    "lgamma": lambda x, p: torch.lgamma(x[0]),
    "digamma": lambda x, p: torch.digamma(x[0]),
    "log2": lambda x, p: torch.log2(x[0]),
    "log10": lambda x, p: torch.log10(x[0]),
    "log_sigmoid": lambda x, p: F.logsigmoid(x[0]),
    "bessel_i0e": lambda x, p: torch.special.i0e(x[0]),
    "bessel_i1e": lambda x, p: torch.special.i1e(x[0]),
    "erfinv": lambda x, p: torch.erfinv(x[0] - 0.75),
    "ndtri": lambda x, p: torch.special.ndtri(x[0] / 2),
    "hypot": lambda x, p: torch.hypot(x[0], x[1]),
    "logaddexp": lambda x, p: torch.logaddexp(x[0], x[1]),
    "igamma": lambda x, p: torch.igamma(x[0].new_tensor(p[0] / 2), p[1] * x[0]),
    "igammac": lambda x, p: torch.igammac(x[0].new_tensor(p[0] / 2), p[1] * x[0]),
    "softmax": lambda x, p: x[0].softmax(-1),
    "layer_norm": lambda x, p: F.layer_norm(x[0], x[1].shape, x[1], x[2]),
    "attention": lambda x, p: F.scaled_dot_product_attention(*x, is_causal=bool(p[0])),
}


def products() -> Iterator[Case]:
    sizes = [(127, 255, 129), (513, 511, 515), (1, 1000, 1001), (1001, 1000, 1), (3, 2048, 777), (5001, 3, 65)]
    for m, k, n in [*sizes, (5001, 65, 3), (17, 20000, 19), (1000, 1, 1000)]:
        yield Case("matmul", (0, 0), [(m, k), (k, n)])
    for m, k, n in sizes[:2]:
        yield Case("matmul", (1, 1), [(k, m), (n, k)])
    for batch, m, k, n in [(5000, 3, 3, 3), (200, 17, 33, 9), (12, 100, 64, 100)]:
        yield Case("matmul", (0, 0), [(batch, m, k), (batch, k, n)])


def factorisations() -> Iterator[Case]:
    batches = [(5000, 2, 2), (5000, 4, 4), (1000, 8, 8), (500, 13, 13), (40, 50, 50)]
    for shape in [*batches, *[(n, n) for n in (2, 10, 33, 100, 257, 700, 1500)]]:
        for op in ("cholesky", "inverse", "log_determinant", "qr"):
            yield Case(op, (0,), [shape])
        for op in ("solve", "triangular_solve", "cholesky_solve"):
            for sides in (1, shape[-1]):
                yield Case(op, (1,), [shape, (*shape[:-1], sides)])
    for shape in [(1500, 3), (1500, 100), (100, 700)]:
        yield Case("qr", (0,), [shape])
    for order, sides in [(3, 50_001), (700, 17), (100, 5001)]:
        yield Case("solve", (0,), [(order, order), (order, sides)])
        yield Case("triangular_solve", (0,), [(order, order), (order, sides)])


def decompositions() -> Iterator[Case]:
    batches: list[Ints] = [(2,), (9,), (33,), (101,), (401,), (1500,), (2000, 2), (2000, 3), (500, 9), (40, 33)]
    for *batch, n in batches:
        for op in ON_SCRAMBLED_MATRICES:
            yield Case(op, (0,), [(*batch, n, n)])
        yield Case("least_squares", (0,), [(*batch, n, (n + 1) // 2), (*batch, n, 3)])
    for shape in [(1500, 101), (101, 1500), (3001, 9)]:
        yield Case("svd", (0,), [shape])
        yield Case("least_squares", (0,), [shape, (shape[0], 1)])


def windows() -> Iterator[Case]:
    for images, side, results, stride in [
        ((16, 33, 33, 1), 5, 6, 1),
        ((8, 63, 63, 3), 7, 32, 2),
        ((8, 31, 31, 3), 3, 3, 1),
        ((8, 17, 17, 24), 3, 40, 1),
        ((8, 29, 29, 32), 3, 64, 2),
        ((8, 14, 14, 96), 1, 50, 1),
        ((2, 7, 7, 256), 3, 256, 1),
        ((4, 45, 45, 48), 3, 3, 1),
    ]:
        yield Case("conv", (stride, 1), [images, (side, side, images[3], results)])
    for images, stride in [((8, 29, 29, 48), 1), ((8, 57, 57, 5), 2)]:
        yield Case("depthwise", (stride, 1), [images, (3, 3, images[3], 1)])
    for channels in (4, 24):
        yield Case("conv", (1, 1), [(8, 15, 15, 96), (3, 3, channels, 96)])
    # Groups of 2 to 16 channels, a few results, and one tap.
    for images, side, channels, results, stride in [
        ((8, 16, 16, 128), 3, 4, 128, 1),
        ((8, 16, 16, 256), 3, 8, 256, 2),
        ((8, 8, 8, 512), 3, 16, 512, 1),
        ((8, 28, 28, 32), 3, 2, 64, 1),
        ((8, 14, 14, 240), 1, 80, 240, 1),
        ((4, 64, 64, 32), 3, 32, 2, 1),
        ((4, 64, 64, 16), 7, 16, 3, 1),
        ((4, 64, 64, 64), 1, 64, 2, 1),
        ((4, 64, 64, 32), 3, 32, 4, 2),
        ((8, 14, 14, 256), 1, 256, 512, 2),
    ]:
        yield Case("conv", (stride, 1), [images, (side, side, channels, results)])
    for linear in (0, 1):
        yield Case("upsample", (2, linear), [(8, 31, 31, 24)])
    for shape in [(16, 29, 29, 24), (1001, 333)]:
        yield Case("batch_norm", (0,), [shape, shape[-1:], shape[-1:]])
    yield Case("conv1d", (1, 4), [(4, 1001, 40), (5, 40, 56)])
    yield Case("conv1d", (5, 1), [(4, 8001, 1), (10, 1, 56)])
    for channels in (1, 24):
        yield Case("conv3d", (0,), [(2, 9, 21, 21, channels), (3, 3, 3, channels, 24)])
    for side, results in [(2, 24), (4, 3)]:
        yield Case("conv_transpose", (2,), [(8, 15, 15, 48), (side, side, results, 48)])
    for op in ("max_pool", "avg_pool"):
        yield Case(op, (2, 2), [(16, 50, 50, 3)])
        yield Case(op, (3, 2), [(8, 29, 29, 64)])


def along_axes() -> Iterator[Case]:
    for op in ("sum", "max"):
        for axes in [(0,), (1,), (2,), (0, 2), (0, 1, 2)]:
            yield Case(op, axes, [(67, 65, 63)])
    for op in ("sum", "logsumexp", "cumsum"):
        for axis in (0, 1):
            yield Case(op, (axis,), [(100_003, 3)])
            yield Case(op, (axis,), [(3, 100_003)])
    for order, shape in [((1, 0), (1023, 515)), ((1, 0), (100_003, 3)), ((0, 3, 1, 2), (8, 61, 61, 3))]:
        yield Case("transpose", order, [shape])
    for order in [(1, 0, 2), (2, 1, 0)]:
        yield Case("transpose", order, [(67, 65, 63)])
    yield Case("concat", (1,), [(50_001, 3), (50_001, 2)])
    yield Case("concat", (0,), [(501, 300), (333, 300)])
    yield Case("every_nth", (3,), [(515, 1001)])
    for shape in [(50_001, 3), (1001, 333), (3, 100_003)]:
        yield Case("softmax", (0,), [shape])
        yield Case("layer_norm", (0,), [shape, shape[1:], shape[1:]])
    for causal, shape in [(1, (2, 3, 333, 40)), (0, (64, 2, 17, 8))]:
        yield Case("attention", (causal,), [shape] * 3)


def orders() -> Iterator[Case]:
    for shape in [(300_007,), (301, 1001), (10_001, 33), (50_001, 5)]:
        yield Case("sort", (-1,), [shape])
    yield Case("sort", (0,), [(1001, 301)])
    for knots in (17, 16_385):
        yield Case("searchsorted", (knots,), [(100_003,)])
        yield Case("interp", (knots,), [(100_003,), (knots,)])


def elementwise() -> Iterator[Case]:
    yield Case("add", (0,), [(300_007,), (300_007,)])
    yield Case("div", (0,), [(300_007,), (300_007,)])
    pairs: list[list[Ints]] = [[(515, 513), (513,)], [(515, 513), (515, 1)], [(515, 1), (513,)]]
    pairs += [[(100_003, 3), (3,)], [(100_003, 3), (100_003, 1)], [(67, 65, 63), (65, 1)]]
    for shapes in pairs:
        yield Case("mul", (0,), shapes)
    for op in ("exp", "log", "sin", "tanh", "sigmoid", "gelu", "hard_swish"):
        yield Case(op, (0,), [(300_007,)])


def special_functions() -> Iterator[Case]:
    """PyTorch has no gradient for `igamma`'s shape a, so the parameters are 2a and a scale for `x`."""
    for op in ("erf", "erfc", "erfinv", "ndtr", "log_ndtr", "ndtri", "lgamma", "digamma"):
        yield Case(op, (0,), [(300_007,)])
    for op in ("log2", "log10", "log_sigmoid", "bessel_i0e", "bessel_i1e"):
        yield Case(op, (0,), [(300_007,)])
    for op in ("hypot", "logaddexp"):
        yield Case(op, (0,), [(300_007,), (300_007,)])
    for op, parameters in [("igamma", (1, 1)), ("igamma", (5, 3)), ("igammac", (61, 30)), ("igammac", (2001, 1000))]:
        yield Case(op, parameters, [(100_003,)])


def filled(shape: Ints, dtype: torch.dtype) -> torch.Tensor:
    return (0.5 + (torch.arange(math.prod(shape)) * 40503 % 65536).to(dtype) / 65536).reshape(shape)


def regular(shape: Ints, dtype: torch.dtype) -> torch.Tensor:
    """Far from singular and, if it is square, symmetric."""
    a = (filled(shape, dtype) - 1) / shape[-2]
    return (a.tril() + a.tril(-1).mT if shape[-2] == shape[-1] else a) + torch.eye(*shape[-2:], dtype=dtype)


def scrambled(shape: Ints, dtype: torch.dtype) -> torch.Tensor:
    """Like a random matrix, whose singular values are distinct and at most about 2."""
    prime = 16_777_213
    mixed = (torch.arange(math.prod(shape)) + 1) * 10_368_889 % prime
    values = (mixed * mixed % prime * mixed % prime).double() / prime - 0.5
    return (values * (3 / math.sqrt(max(shape[-2:])))).to(dtype).reshape(shape)


def time_torch(case: Case, dtype: str, seconds: float) -> tuple[float, float]:
    """The median microseconds of a call, and the sum of the squares of all results."""
    xs = [filled(shape, getattr(torch, dtype)).requires_grad_() for shape in case.shapes]
    if case.op in ON_REGULAR_MATRICES:
        xs[0] = regular(case.shapes[0], xs[0].dtype).requires_grad_()
    if case.op in ON_SCRAMBLED_MATRICES:
        xs[0] = scrambled(case.shapes[0], xs[0].dtype).requires_grad_()
    seed = filled(tuple(OPS[case.op](xs, case.parameters).shape), xs[0].dtype)

    def call() -> Tensors:
        """Results are dense arrays of their own, as ours are."""
        y = OPS[case.op](xs, case.parameters)
        results = [y, *torch.autograd.grad(y, xs, seed)]
        shares = [result.untyped_storage().data_ptr() == seed.data_ptr() for result in results]
        copy = torch.contiguous_format
        return [r.clone(memory_format=copy) if s else r.contiguous() for r, s in zip(results, shares, strict=True)]

    squares = sum(float(result.detach().double().square().sum()) for result in call())
    times: list[float] = []
    while sum(times) < seconds or len(times) < 3:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1e6, squares


def time_ours(runner: "subprocess.Popen[str]", case: Case, dtype: str, seconds: float) -> tuple[float, float]:
    assert runner.stdin and runner.stdout
    lists = [",".join(map(str, numbers)) for numbers in [case.parameters, *case.shapes]]
    print(case.op, dtype, seconds, *lists, file=runner.stdin, flush=True)
    microseconds, squares = map(float, runner.stdout.readline().split())
    return microseconds, squares


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ours", help="the path of symgrad_bench_sweep")
    parser.add_argument("--op", action="append", choices=list(OPS), help="default: all")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=0.05, help="for each timing")
    args = parser.parse_args()
    groups = (products, factorisations, decompositions, windows, along_axes, orders, elementwise, special_functions)
    cases = [case for make in groups for case in make()]
    ratios = []
    print(f"{'case':76}{'ours us':>10}{'torch/ours':>12}")
    with subprocess.Popen([args.ours], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as runner:
        for case, dtype in [(c, d) for c in cases if c.op in (args.op or OPS) for d in ("float32", "float64")]:
            name = f"{case.op} {dtype} {case.parameters} {case.shapes}"
            rounds = []
            for _ in range(args.rounds):
                theirs, expected = time_torch(case, dtype, args.seconds)
                time.sleep(0.004)
                ours, squares = time_ours(runner, case, dtype, args.seconds)
                if not math.isclose(squares, expected, rel_tol=1e-3):
                    sys.exit(f"{name}: the squares of the results add up to {squares}, not {expected}")
                rounds.append((theirs / ours, ours))
            ratio, ours = statistics.median_low(rounds)
            ratios.append(ratio)
            print(f"{name:76}{ours:10.1f}{ratio:12.2f}", flush=True)
    print(f"{len(ratios)} cases: least {min(ratios):.2f}, geometric mean {statistics.geometric_mean(ratios):.2f}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
