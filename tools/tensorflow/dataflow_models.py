"""Usage: dataflow_models.py FOLDER [NAME...]

Writes graphs with the control flow and the ops of TensorFlow 1, in the files that freeze_models.py describes.
"""

import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import tensorflow as tf
from tensor_files import write_safetensors
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2
from tensorflow.python.grappler import tf_optimizer

v1 = tf.compat.v1
raw = tf.raw_ops
Model = Callable[[tf.Tensor], list[tf.Tensor]]
SHAPE = (3, 4, 2)


def floats(*shape: int) -> np.ndarray:
    return np.random.default_rng(shape).standard_normal(shape).astype(np.float32)


def branches(x: tf.Tensor) -> list[tf.Tensor]:
    total = tf.reduce_sum(x * x)
    large, small = total > 1, total < 1
    flag = v1.placeholder_with_default(False, [], "training") if not tf.inside_function() else small

    def nested() -> tuple[tf.Tensor, tf.Tensor]:
        y = tf.tanh(x * floats(2))
        inner = tf.cond(small, lambda: y + 1, lambda: tf.cond(large, lambda: y * x, lambda: x))
        return inner, tf.cond(tf.reduce_max(y) > 0, lambda: y[:2], lambda: y)

    def asserting() -> tf.Tensor:
        with tf.control_dependencies([tf.Assert(large, ["too small", total])]):
            return tf.sin(x)

    chain = x
    for _ in range(3):
        chain = tf.cond(flag, lambda y=chain: y * 2, lambda y=chain: tf.sin(y) * tf.cos(x))
    with tf.control_dependencies([tf.debugging.assert_positive(total)]):
        guarded = tf.cond(large, asserting, lambda: tf.constant(1.0, shape=SHAPE))
    cases = [lambda: x + 1, lambda: x * x, lambda: tf.exp(x)]
    return [
        *tf.cond(large, nested, lambda: (x, -x)),
        chain,
        guarded,
        tf.cond(tf.constant(False), lambda: x * 3, lambda: x * x),
        tf.case([(small, cases[0]), (large, cases[1])], cases[2]),
        *(tf.switch_case(tf.cast(large, tf.int32) * step, cases) for step in (0, 1, -1, 7)),
    ]


def loops(x: tf.Tensor) -> list[tf.Tensor]:
    weights = tf.constant(floats(2, 2), name="weights")
    large = tf.reduce_sum(x * x) > 1

    def inner(y: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
        return tf.while_loop(lambda j, _: j < count, lambda j, z: (j + 1, tf.sin(z) + x), (0, y))[1]

    def outer(i: tf.Tensor, y: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        return i + 1, tf.cond(i % 2 > 0, lambda: inner(y, i), lambda: tf.tanh(y @ weights))

    def cell(state: tf.Tensor, row: tf.Tensor) -> tf.Tensor:
        return tf.tanh(state @ weights + row)

    return [
        tf.while_loop(lambda i, _: i < 4, outer, (0, x))[1],
        tf.while_loop(lambda y: tf.norm(y) < 20, lambda y: [1.5 * y + tf.sin(x)], [x])[0],
        tf.cond(large, lambda: inner(x, tf.constant(2)), lambda: x),
        inner(x, tf.constant(0)),
        tf.scan(cell, x),
        tf.scan(cell, x, tf.ones_like(x[0]), reverse=True),
        tf.map_fn(lambda rows: tf.map_fn(lambda row: row * tf.reduce_sum(rows), rows), x),
        tf.cast(tf.map_fn(lambda rows: tf.argmax(rows[0]), x, fn_output_signature=tf.int64), tf.float32),
        tf.foldl(cell, x),
    ]


class Cell:
    """What dynamic_rnn asks of a cell."""

    output_size = state_size = 3

    def get_initial_state(self, inputs: None, batch_size: tf.Tensor, dtype: tf.DType) -> tf.Tensor:
        return tf.zeros([batch_size, self.state_size], dtype)

    def __call__(self, row: tf.Tensor, state: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        state = tf.tanh(row @ floats(2, 3) + state @ floats(3, 3))
        return state, state


def recurrent(x: tf.Tensor) -> list[tf.Tensor]:
    outputs, states = v1.nn.bidirectional_dynamic_rnn(Cell(), Cell(), x, [2, 3, 1], dtype=tf.float32)
    return [*outputs, *states]


def batch_norms(x: tf.Tensor) -> list[tf.Tensor]:
    parts = []
    forms = [
        (raw.FusedBatchNorm, raw.FusedBatchNormGrad, "NHWC", 1.0),
        (raw.FusedBatchNormV2, raw.FusedBatchNormGradV2, "NCHW", 0.25),
        (raw.FusedBatchNormV3, raw.FusedBatchNormGradV3, "NDHWC", 0.25),
        (raw.FusedBatchNormV3, raw.FusedBatchNormGradV3, "NCDHW", 1.0),
    ]
    for norm, gradient, layout, share in forms:
        images = tf.reshape(x, [-1, 2, 2, 2] if len(layout) == 4 else [-1, 2, 2, 1, 2])
        scale, offset, mean, variance = np.abs(floats(4, 2))
        for training in (True, False):
            options = {"x": images, "scale": scale, "epsilon": 0.01, "data_format": layout, "is_training": training}
            out = norm(offset=offset, mean=mean, variance=variance, exponential_avg_factor=share, **options)
            # For inference, TensorFlow leaves the reserve spaces unset.
            used = out[3:5] if training else [tf.constant(mean), tf.constant(variance)]
            saved = {f"reserve_space_{i + 1}": value for i, value in enumerate([*used, *out[5:]])}
            has_kernel = training or layout.endswith("C")
            slopes = gradient(y_backprop=tf.sin(images), **saved, **options) if has_kernel else []
            # TensorFlow differentiates only the first output.
            parts += [out[0], *map(tf.stop_gradient, [*out[1:3], *used, *slopes[:3]])]
    return parts


def old_ops(x: tf.Tensor) -> list[tf.Tensor]:
    order = raw.InvertPermutation(x=raw.Concat(concat_dim=0, values=[raw.ListDiff(x=[0, 1, 2], y=[0])[0], [0]]))
    mixed = tf.sin(tf.concat([x * floats(2), x * tf.cos(x), x - x[:, :1]], -2))
    return [
        tf.gradients(mixed, x)[0],
        raw.Gather(params=x, indices=[[2, 0]]),
        raw.CheckNumericsV2(tensor=tf.debugging.check_numerics(x, "x"), message="again"),
        tf.ensure_shape(x, [3, None, 2]),
        raw.BatchMatMul(x=x, y=tf.sin(x), adj_y=True),
        raw.BatchMatMulV3(x=x, y=x, Tout=tf.float32, adj_x=True),
        tf.stop_gradient(raw.PreventGradient(input=raw.Snapshot(input=x))),
        tf.reshape(v1.Print(x, [x], first_n=0), tf.shape_n([x, tf.transpose(x, order)])[1]),
        tf.transpose(x, order),
        tf.nn.lrn(tf.reshape(x, [1, 2, 2, 6]), 2, 1.5, 0.3, 0.75),
        tf.reverse_sequence(x, [4, 0, 3], 1, 0),
        tf.reverse_sequence(x, [1, 3], 0, 2),
    ]


def joined(parts: list[tf.Tensor]) -> tf.Tensor:
    return tf.concat([tf.reshape(part, [-1]) for part in parts], 0)


def with_loss(model: Model, x: tf.Tensor) -> dict[str, tf.Tensor]:
    output = tf.identity(joined(model(x)), "output")
    return {"output": output, "loss": tf.reduce_sum(output * output, name="loss")}


def as_version_1(model: Model) -> tf.compat.v1.GraphDef:
    v1.disable_control_flow_v2()
    with tf.Graph().as_default() as graph:
        with_loss(model, v1.placeholder(tf.float32, (None, *SHAPE[1:]), "x"))
    v1.enable_control_flow_v2()
    return graph.as_graph_def()


def as_optimized(model: Model) -> tf.compat.v1.GraphDef:
    """After Grappler, which shares the nodes of different conds and moves control edges."""
    meta = v1.train.export_meta_graph(graph_def=as_version_1(model), graph=tf.Graph())
    meta.collection_def["train_op"].node_list.value.extend(["output", "loss"])
    config = v1.ConfigProto()
    config.graph_options.rewrite_options.optimizers.extend(["pruning", "constfold", "arithmetic", "dependency", "loop"])
    return tf_optimizer.OptimizeGraph(config, meta)


def as_frozen(model: Model, lowered: bool = True) -> tf.compat.v1.GraphDef:
    function = tf.function(lambda x: with_loss(model, x), autograph=False)
    concrete = function.get_concrete_function(tf.TensorSpec((None, *SHAPE[1:]), tf.float32, "x"))
    return convert_variables_to_constants_v2(concrete, lower_control_flow=lowered).graph.as_graph_def()


def in_function(model: Model) -> tf.compat.v1.GraphDef:
    """A function refers to the outputs of a node by their names."""

    def called(x: tf.Tensor) -> list[tf.Tensor]:
        return [tf.cond(tf.size(x) > 0, lambda: joined(model(x)), lambda: joined([x]))]

    return as_frozen(called, lowered=False)


FORMS = {"v1": as_version_1, "optimized": as_optimized, "lowered": as_frozen, "function": in_function}
MODELS = {model.__name__: model for model in (branches, loops, recurrent, batch_norms, old_ops)}
TESTED = [
    *(f"{model}-{form}" for model in ("branches", "loops") for form in ("v1", "optimized", "lowered")),
    "branches-function",
    "batch_norms-function",
    "old_ops-v1",
    "recurrent-v1",
]


def write(stem: Path) -> None:
    model, form = stem.name.split("-")
    stem.with_suffix(".pb").write_bytes(FORMS[form](MODELS[model]).SerializeToString())
    feeds = {"x": floats(*SHAPE)}
    with tf.Graph().as_default(), v1.Session() as session:
        x = tf.constant(feeds["x"])
        fetches = with_loss(MODELS[model], x)
        fetches["gradients/x"] = tf.convert_to_tensor(tf.gradients(fetches["loss"], x)[0])
        expected = session.run(fetches)
    write_safetensors(stem.with_suffix(".inputs.safetensors"), feeds)
    write_safetensors(stem.with_suffix(".expected.safetensors"), expected)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    for name in sys.argv[2:] or TESTED:
        write(Path(sys.argv[1]) / name)
