"""safetensors files from and to NumPy, so that these scripts need nothing beside TensorFlow."""

import json
from pathlib import Path

import numpy as np

LABELS = {"float32": "F32", "float64": "F64", "int32": "I32", "int64": "I64", "uint8": "U8", "bool": "BOOL"}


def write_safetensors(path: Path, tensors: dict[str, np.ndarray]) -> None:
    header, data = {}, b""
    for name, value in sorted(tensors.items(), key=lambda item: -item[1].itemsize):
        offsets = [len(data), len(data) + value.nbytes]
        header[name] = {"dtype": LABELS[value.dtype.name], "shape": value.shape, "data_offsets": offsets}
        data += value.tobytes()
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    path.write_bytes(len(text).to_bytes(8, "little") + text + data)


def read_safetensors(path: Path) -> dict[str, np.ndarray]:
    blob = path.read_bytes()
    start = 8 + int.from_bytes(blob[:8], "little")
    dtypes = {label: dtype for dtype, label in LABELS.items()}
    return {
        name: np.frombuffer(blob[start:][slice(*entry["data_offsets"])], dtypes[entry["dtype"]]).reshape(entry["shape"])
        for name, entry in json.loads(blob[8:start]).items()
    }
