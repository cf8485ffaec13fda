"""Loops and branches against TensorFlow 2.19, whose Python runs this.

    control_flow.py write test/data/control    writes graphs with TensorFlow's answers, for the tests
    control_flow.py check PATH/TO/symgrad      runs in TensorFlow what `symgrad grad` makes of those graphs
"""

import json
import struct
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

Tensor = Any
Model = Callable[[Tensor, Tensor, Tensor], Tensor]
Arrays = dict[str, Any]


def branch(x: Tensor, w: Tensor, n: Tensor) -> Tensor:
    def largest() -> Tensor:
        return tf.math.top_k(tf.tanh(x @ w), 2).values * tf.split(x, [1, 2], 1)[1]

    return tf.cond(n > 0, largest, lambda: tf.exp(x[:, :2]) * tf.gather(w, [2, 2], axis=1)[0])


def loop(x: Tensor, w: Tensor, n: Tensor) -> Tensor:
    def step(i: Tensor, h: Tensor) -> tuple[Tensor, Tensor]:
        return i + 1, tf.tanh(h @ w) + tf.gather(w, i % 3) * x

    return tf.while_loop(lambda i, _: i < n, step, (0, x), maximum_iterations=100)[1]


def nested(x: Tensor, w: Tensor, n: Tensor) -> Tensor:
    def step(i: Tensor, h: Tensor) -> tuple[Tensor, Tensor]:
        return i + 1, tf.cond(i % 2 == 0, lambda: loop(h, w, i + 1), lambda: tf.nn.softmax(h) * tf.sin(x))

    return tf.while_loop(lambda i, h: tf.logical_and(i < n, tf.reduce_max(h) < 50), step, (0, x))[1]


def called(x: Tensor, w: Tensor, n: Tensor) -> Tensor:
    return tf.function(loop)(x, w, n) * x


def asserted(x: Tensor, w: Tensor, n: Tensor) -> Tensor:
    @tf.function
    def scaled(h: Tensor, i: Tensor) -> Tensor:
        tf.debugging.assert_less(i, 5, "too many steps")
        return h * x

    def step(i: Tensor, h: Tensor) -> tuple[Tensor, Tensor]:
        return i + 1, tf.tanh(scaled(h, i) @ w)

    with tf.control_dependencies([tf.debugging.assert_non_negative(n, "a negative count")]):
        return tf.while_loop(lambda i, _: i < n, step, (0, tf.identity(x)))[1]


MODELS: list[Model] = [branch, loop, nested, called, asserted]


def graph_of(model: Model) -> Any:
    def named(x: Tensor, w: Tensor, n: Tensor) -> Tensor:
        return tf.identity(tf.square(model(x, w, n)), name="y")

    specs = [tf.TensorSpec([None, 3], tf.float64), tf.TensorSpec([3, 3], tf.float64), tf.TensorSpec([], tf.int32)]
    return tf.function(named, autograph=False).get_concrete_function(*specs).graph.as_graph_def()


def runs_of(model: Model) -> list[Arrays]:
    """Feeds and answers for no step, one and several, from eager execution."""
    random = np.random.default_rng(1)
    runs = []
    for steps in (0, 1, 4):
        x, w = (tf.constant(random.uniform(-1, 1, shape)) for shape in ((2, 3), (3, 3)))
        with tf.GradientTape() as outer:
            outer.watch([x, w])
            with tf.GradientTape() as inner:
                inner.watch([x, w])
                y = tf.square(model(x, w, tf.constant(steps)))
            first = inner.gradient(y, [x, w], unconnected_gradients="zero")
        second = outer.gradient(first[0], [x, w], unconnected_gradients="zero")
        values = [x, w, steps, y, *first, *second]
        names = ["x", "w", "n", "y", "D/x", "D/w", "H/x", "H/w"]
        runs.append({name: np.asarray(tf.convert_to_tensor(value)) for name, value in zip(names, values, strict=True)})
    return runs


def write_safetensors(path: Path, arrays: Arrays) -> None:
    header = {}
    data = b""
    for name, array in arrays.items():
        dtype = {"float64": "F64", "int32": "I32"}[array.dtype.name]
        header[name] = {"dtype": dtype, "shape": array.shape, "data_offsets": [len(data), len(data) + array.nbytes]}
        data += array.tobytes()
    text = json.dumps(header).encode()
    path.write_bytes(struct.pack("<Q", len(text)) + text + data)


def write(folder: Path) -> None:
    for model in MODELS:
        (folder / f"{model.__name__}.pb").write_bytes(graph_of(model).SerializeToString(deterministic=True))
        arrays = {f"{i}/{name}": array for i, run in enumerate(runs_of(model)) for name, array in run.items()}
        write_safetensors(folder / f"{model.__name__}.safetensors", arrays)


def check(command: Path) -> None:
    for model in MODELS:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "graph.pb"
            path.write_bytes(graph_of(model).SerializeToString())
            for of, scope in (("y", "D"), ("D/x", "H")):
                request = ["--of", of, "--wrt", "x", "w", "--scope", scope]
                subprocess.run([str(command), "grad", str(path), *request, "--out", str(path)], check=True)
            written = tf.compat.v1.GraphDef.FromString(path.read_bytes())
        runs = runs_of(model)
        with tf.Graph().as_default(), tf.compat.v1.Session() as session:
            tf.import_graph_def(written, name="")
            for run in runs:
                feeds = {f"{name}:0": run.pop(name) for name in ("x", "w", "n")}
                for name, got in session.run({name: f"{name}:0" for name in run}, feeds).items():
                    np.testing.assert_allclose(got, run[name], rtol=1e-10, atol=1e-12, err_msg=name)
        print(f"{model.__name__}: TensorFlow gives the expected gradients and second gradients")


if __name__ == "__main__":
    actions = {"write": write, "check": check}
    if len(sys.argv) != 3 or sys.argv[1] not in actions:
        sys.exit(__doc__)
    actions[sys.argv[1]](Path(sys.argv[2]))
