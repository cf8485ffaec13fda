"""Writes test/data/linalg/tensorflow.json.gz: graphs of linear algebra with TensorFlow's gradients and answers."""

import gzip
import json
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

random = np.random.default_rng(1)
Function = Callable[..., tf.Tensor]
Case = tuple[str, Function, list[tuple[int, ...]]]


def joined(values: tf.Tensor, *vectors: tf.Tensor) -> tf.Tensor:
    """The signs of the vectors differ between libraries."""
    parts = [values, *map(tf.square, vectors)]
    return tf.stack([tf.reduce_sum(part * random.standard_normal(part.shape)) for part in parts])


def symmetric(a: tf.Tensor) -> tf.Tensor:
    """TensorFlow puts the whole gradient of eigh into the lower triangle, where ours is symmetric."""
    return tf.matmul(a, a, transpose_b=True)


def least_squares(a: tf.Tensor, b: tf.Tensor, penalty: float, fast: bool) -> tf.Tensor:
    return tf.raw_ops.MatrixSolveLs(matrix=a, rhs=b, l2_regularizer=penalty, fast=fast)


def with_gradients() -> Iterator[Case]:
    yield "eigh", lambda a: joined(*tf.linalg.eigh(symmetric(a))), [(2, 3, 3)]
    yield "eigvalsh", lambda a: tf.linalg.eigvalsh(symmetric(a)), [(4, 4)]
    for shape in [(2, 3, 3), (4, 2), (2, 4)]:
        yield "svd", lambda a: joined(*tf.linalg.svd(a)), [shape]
    for shape in [(3, 2), (2, 3)]:
        yield "full svd", lambda a: joined(*tf.linalg.svd(a, full_matrices=True)), [shape]
    yield "singular values", partial(tf.linalg.svd, compute_uv=False), [(2, 4, 3)]
    for rows, columns in [(4, 2), (2, 4)]:
        for penalty in (0.0, 0.5):
            yield "MatrixSolveLs", partial(least_squares, penalty=penalty, fast=True), [(rows, columns), (rows, 3)]
    yield "lstsq", tf.linalg.lstsq, [(2, 4, 3), (2, 4, 1)]
    yield "diag", partial(tf.linalg.diag, k=-1, padding_value=2), [(2, 3)]
    yield "diag", partial(tf.linalg.diag, k=(1, 2), num_rows=3, num_cols=5), [(2, 3)]
    for align in ("LEFT_RIGHT", "RIGHT_LEFT"):
        yield "diag", partial(tf.linalg.diag, k=(-1, 2), align=align), [(2, 4, 3)]
        yield "set_diag", partial(tf.linalg.set_diag, k=(-2, 1), align=align), [(2, 3, 4), (2, 4, 3)]


def without_gradients() -> Iterator[Case]:
    """TensorFlow has no gradient for this MatrixSolveLs, and that of expm keeps tensor lists in optionals."""
    yield "MatrixSolveLs", partial(least_squares, penalty=0.5, fast=False), [(2, 2, 4), (2, 2, 3)]
    yield "expm", lambda a: tf.linalg.expm(3 * a), [(2, 3, 3)]


def as_json(array: np.ndarray) -> dict[str, Any]:
    return {"dtype": "float64", "shape": array.shape, "values": array.ravel().tolist()}


def record(case: Case, has_gradients: bool) -> dict[str, Any]:
    name, function, shapes = case
    with tf.Graph().as_default() as graph, tf.compat.v1.Session() as session:
        xs = [tf.compat.v1.placeholder(tf.float64, shape, f"x{i}") for i, shape in enumerate(shapes)]
        y = tf.identity(function(*xs), "y")
        gradients = tf.gradients(tf.sin(y), xs) if has_gradients else []
        feeds = {x.name: random.standard_normal(x.shape) for x in xs}
        results = session.run([y, *gradients], feeds)
    return {
        "name": name,
        "graph": str(graph.as_graph_def()),
        "feeds": {key: as_json(value) for key, value in feeds.items()},
        "fetches": [tensor.name for tensor in [y, *gradients]],
        "expected": [as_json(result) for result in results],
    }


def main() -> None:
    records = [record(case, True) for case in with_gradients()] + [record(case, False) for case in without_gradients()]
    path = Path(__file__).parents[2] / "test/data/linalg/tensorflow.json.gz"
    path.write_bytes(gzip.compress(json.dumps(records).encode(), mtime=0))


if __name__ == "__main__":
    main()
