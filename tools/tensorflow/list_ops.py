"""Writes interop/tensorflow/tensorflow_ops.inc and the tests' list of attrs, from the installed TensorFlow."""

import re
import textwrap
from collections import defaultdict
from pathlib import Path

import tensorflow as tf
from tensorflow.core.framework import op_def_pb2
from tensorflow.python.client import pywrap_tf_session

DTYPES = {t.as_datatype_enum for t in (tf.float32, tf.float64, tf.int32, tf.int64, tf.uint8, tf.bool)}
FOR_OTHER_DEVICES = re.compile(r"^_|TPU|^Xla|Collective|Nccl|Cudnn|Quant|Infeed|Outfeed|Stage|Debug|BoostedTrees|Risc")


def is_numeric(op: op_def_pb2.OpDef) -> bool:
    """False for an op that symgrad could never have: one on strings, handles, functions or other devices."""
    fixed_types = {argument.type for argument in [*op.input_arg, *op.output_arg] if argument.type}
    has_function = any("func" in attr.type for attr in op.attr)
    return fixed_types <= DTYPES and not has_function and not FOR_OTHER_DEVICES.search(op.name)


def required_input_attrs(op: op_def_pb2.OpDef) -> str:
    names = {name for each in op.input_arg for name in (each.type_attr, each.number_attr, each.type_list_attr)}
    return " ".join(sorted(attr.name for attr in op.attr if attr.name in names and not attr.HasField("default_value")))


def attr_line(op: op_def_pb2.OpDef) -> str:
    """The op's name and its attrs. One that has a default ends in a question mark."""
    return " ".join([op.name, *(attr.name + "?" * attr.HasField("default_value") for attr in op.attr)])


def main() -> None:
    registry = op_def_pb2.OpList.FromString(pywrap_tf_session.TF_GetBuffer(pywrap_tf_session.TF_GetAllOpList()))
    groups = defaultdict(list)
    ops = [op for op in registry.op if is_numeric(op) and hasattr(tf.raw_ops, op.name)]
    ops = [op for op in ops if not op.HasField("deprecation")]
    for op in ops:
        groups[required_input_attrs(op)].append(op.name)
    lines = [f"// Written by tools/tensorflow/list_ops.py from TensorFlow {tf.__version__}."]
    for attrs, names in sorted(groups.items()):
        rows = textwrap.wrap(" ".join(sorted(names)), 110 - len(attrs))
        lines += [f'{{"{attrs}", "{row}"}},' for row in rows]
    root = Path(__file__).parents[2]
    (root / "interop/tensorflow/tensorflow_ops.inc").write_text("\n".join(lines) + "\n")
    attr_lines = [lines[0], *sorted(map(attr_line, ops))]
    (root / "test/data/conformance/tensorflow_attrs.txt").write_text("\n".join(attr_lines) + "\n")


if __name__ == "__main__":
    main()
