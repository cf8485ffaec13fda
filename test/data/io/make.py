"""Writes the files of this folder with the packages that own their formats."""

import os
import pickle
import zipfile
from pathlib import Path
from unittest import mock

import ml_dtypes
import numpy as np
import tensorflow as tf
from safetensors.numpy import save_file

os.chdir(Path(__file__).parent)

matrix = np.arange(6).reshape(2, 3)
plain = {name: matrix.astype(name) for name in ["float32", "float64", "int32", "int64", "uint8", "bool"]}
plain |= {"scalar": np.array(2.5), "empty": np.zeros((0, 3), "float32"), "vector": np.array([7], "int32")}
narrow = {
    "float16": np.array([1.5, -0.0, 2.0**-24, 65504, -np.inf, np.nan], "float16"),
    "int8": np.array([-128, 127], "int8"),
    "int16": np.array([-32768, 32767], "int16"),
    "uint16": np.array([0, 65535], "uint16"),
    "uint32": np.array([1, 2**32 - 1], "uint32"),
}

for name, array in plain.items():
    np.save(name, array)
np.save("big_endian_float16", narrow["float16"].astype(">f2"))
np.save("big_endian_fortran", np.asfortranarray(np.arange(12).reshape(2, 3, 2).astype(">i8")))
np.save("complex", np.zeros(1, "complex64"))
np.save("structured", np.zeros(1, [("a", "f4")]))
np.savez("archive", a=matrix)
np.savez("plain", **plain)
np.savez_compressed("compressed", **plain)
np.savez_compressed(
    "model",
    w=np.asfortranarray(np.arange(70_000).reshape(700, 100) // 100 % 7).astype(">f4"),
    table=(np.arange(140_000) // 1000).astype("float16"),
    count=np.array(7, "uint64"),
    deep=np.zeros([1] * 9),
    words=np.array(["a"]),
    records=np.zeros(1, [("a]", "f4", (2,))]),
    objects=np.array([{}]),
)
# As an archive of over 4 GiB is written.
with mock.patch("zipfile.ZIP64_LIMIT", 0):
    np.savez_compressed("zip64", **plain)
with zipfile.ZipFile("like_pytorch.pt", "w") as archive:
    archive.writestr("model/data.pkl", pickle.dumps({}, 2))
    archive.writestr("model/version", "3")
for version in 2, 3:
    with open(f"version{version}.npy", "wb") as file:
        np.lib.format.write_array(file, plain["float32"], version=(version, 0))

save_file(plain, "plain.safetensors", metadata={"note": 'héllo "x"'})
save_file(narrow | {"bfloat16": np.array([1.5, -(2.0**100)], ml_dtypes.bfloat16)}, "narrow.safetensors")
save_file({"big": np.zeros(1, "uint64")}, "uint64.safetensors")

# Variables, a branch and a data set bring in functions and the fields that symgrad skips.
with tf.Graph().as_default() as graph:
    x = tf.compat.v1.placeholder("float32", [None, 3], name="x")
    w = tf.Variable(plain["float32"], name="w")
    tf.constant(7, "int64", [2, 2], name="filled")
    tf.constant([True, False], name="flags")
    tf.constant("words", name="text")
    tf.matmul(x, w, transpose_b=True, name="y")
    tf.cond(x[0, 0] > 0, lambda: w + 1, lambda: w * 2)
    tf.data.Dataset.range(2)
graph_def = graph.as_graph_def()
graph_def.node[0].experimental_debug_info.original_node_names.append("old")
graph_def.debug_info.files.append("model.py")
tf.io.write_graph(graph_def, ".", "graph.pb", as_text=False)
tf.io.write_graph(graph_def, ".", "graph.pbtxt")

event = tf.compat.v1.Event(wall_time=1.5, step=3)
event.summary.value.add(tag="loss", simple_value=0)
value = event.summary.value.add(node_name="w:0:DebugIdentity", tensor=tf.make_tensor_proto(plain["int32"]))
value.metadata.plugin_data.plugin_name = "debugger"
Path("event.pb").write_bytes(event.SerializeToString())
