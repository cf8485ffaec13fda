"""Runs one problem in a peer: jax (+1t one core, +v512 512-bit vectors), or casadi (+c compiled by gcc -O2)."""

# JAX reads its environment when it is imported, so that is set first.
# ruff: noqa: E402

import argparse
import json
import os
import subprocess
import sys
import time
import zlib
from collections.abc import Callable
from pathlib import Path

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("name")
parser.add_argument("folder", type=Path)
parser.add_argument("--problems", type=Path, required=True)
parser.add_argument("--mode", default="jax")
parser.add_argument("--seconds", type=float, default=1.0)
ARGS = parser.parse_args()
os.environ.update(JAX_PLATFORMS="cpu", JAX_ENABLE_X64="1")
if "v512" in ARGS.mode:
    os.environ["XLA_FLAGS"] = "--xla_cpu_prefer_vector_width=512"
if "1t" in ARGS.mode:
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})

import casadi
import jax
import numpy as np
from problem import Inputs, Problem, microseconds, read_problems

Call = tuple[Callable[[], object], list[np.ndarray]]


def in_jax(problem: Problem, inputs: Inputs) -> Call:
    assert problem.array
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    arrays = [jax.numpy.asarray(array) for array in inputs.values()]
    function = jax.jit(problem.array)
    return lambda: function(*arrays)[0].block_until_ready(), [np.asarray(result) for result in function(*arrays)]


def compiled(function: casadi.Function) -> casadi.Function:
    """Caches the library, since gcc can take a minute. Only the first run's first_call_ms includes that time."""
    source = Path(function.generate("f.c")).resolve()
    key = zlib.crc32(source.read_bytes() + Path("/proc/cpuinfo").read_bytes().split(b"flags")[-1].split(b"\n")[0])
    library = Path(sys.prefix).parent / "build" / f"casadi-{key:08x}.so"
    if not library.exists():
        library.parent.mkdir(exist_ok=True)
        subprocess.run(["gcc", "-O2", "-march=native", "-shared", "-fPIC", source, "-o", library, "-lm"], check=True)
    return casadi.external("f", str(library))


def in_casadi(problem: Problem, inputs: Inputs) -> Call:
    assert problem.scalar
    x = casadi.SX.sym("x", len(inputs["x"]))
    y = casadi.cse(casadi.vertcat(*problem.scalar(casadi.vertsplit(x), casadi)))
    function = casadi.Function("f", [x], [y, casadi.densify(casadi.jacobian(y, x).T)], dict(cse=True))
    if "+c" in ARGS.mode:
        function = compiled(function)
    results = [np.zeros(y.numel()), np.zeros((y.numel(), x.numel()))]
    buffer, evaluate = function.buffer()
    buffer.set_arg(0, memoryview(inputs["x"]))
    for i, result in enumerate(results):
        buffer.set_res(i, memoryview(result))
    evaluate()
    evaluate.keep = function, buffer
    return evaluate, results


def main() -> None:
    problem = read_problems(ARGS.problems)[ARGS.name]
    inputs = problem.inputs()
    os.chdir(ARGS.folder)
    start = time.perf_counter()
    call, results = (in_jax if problem.array else in_casadi)(problem, inputs)
    first = time.perf_counter() - start
    for i, result in enumerate(results):
        np.save(f"expected_{i}.npy", result)
    print(json.dumps(dict(call_us=microseconds(call, ARGS.seconds), first_call_ms=1e3 * first)))


if __name__ == "__main__":
    main()
