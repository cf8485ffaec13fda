"""Writes what TensorFlow 2.19, whose Python runs this, emits for sorting and for random draws.

    sampling.py test/data/sampling/tensorflow.pb
"""

import sys
from pathlib import Path
from typing import Any

import tensorflow as tf

DRAWS = 20_000


def model(x: Any, alpha: Any, high: Any) -> list[Any]:
    results = {
        "sort": tf.sort(x),
        "sort_integers": tf.sort(tf.cast(x, tf.int32), axis=0),
        "argsort": tf.argsort(x, direction="DESCENDING", stable=True),
        "left": tf.searchsorted(tf.sort(x), x),
        "right": tf.searchsorted(tf.sort(x), x, side="right", out_type=tf.int64),
        "shuffle": tf.random.shuffle(x),
        "integers": tf.random.uniform([DRAWS], 2, high, tf.int32),
        "categorical": tf.random.categorical(x, DRAWS, dtype=tf.int32),
        "gamma": tf.random.gamma([DRAWS], alpha, beta=[[1.0], [4.0]], dtype=tf.float64),
    }
    return [tf.identity(value, name=f"out/{name}") for name, value in results.items()]


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    specs = [tf.TensorSpec([None, None], tf.float64), tf.TensorSpec([None], tf.float64), tf.TensorSpec([], tf.int32)]
    graph = tf.function(model, autograph=False).get_concrete_function(*specs).graph.as_graph_def()
    Path(sys.argv[1]).write_bytes(graph.SerializeToString(deterministic=True))
