"""Usage: check_gradients.py PATH/TO/symgrad [GROUP...]

Has `symgrad grad` write the first and second gradients of the cases in test/data/conformance, and the gradients of
the models in test/data/frozen (the group `frozen`). Runs each file in TensorFlow 2.19, and compares the results with
the expected ones. By default it checks every group.
"""

import gzip
import json
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from tensor_files import read_safetensors

DATA = Path(__file__).parents[2] / "test/data"
Json = dict[str, Any]


def array(tensor: Json) -> np.ndarray:
    values = [float(value) if isinstance(value, str) else value for value in tensor["values"]]
    return np.array(values, tensor["dtype"]).reshape(tensor["shape"])


def run_in_tensorflow(path: Path, feeds: dict[str, np.ndarray], fetches: list[str]) -> list[np.ndarray]:
    config = tf.compat.v1.ConfigProto()
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    with tf.Graph().as_default() as graph, tf.compat.v1.Session(config=config) as session:
        tf.import_graph_def(tf.compat.v1.GraphDef.FromString(path.read_bytes()), name="")
        session.run([operation for operation in graph.get_operations() if operation.name == "init"])
        named = {name if ":" in name else name + ":0": value for name, value in feeds.items()}
        results: list[np.ndarray] = session.run([name + ":0" for name in fetches], named)
        return results


def check_case(symgrad: str, case: Json, folder: Path) -> None:
    graph = folder / "graph.pbtxt"
    graph.write_text(case["graph"])
    feeds = {name: array(tensor) for name, tensor in case["feeds"].items()}
    for stage, scope in (("gradient", "D"), ("second", "H")):
        if stage not in case:
            continue
        request, out = case[stage], folder / f"{stage}.pb"
        seed = ["--seed", request["seed"]] if request["seed"] else []
        options = ["--of", request["of"], *seed, "--wrt", *request["wrt"], "--scope", scope, "--out", str(out)]
        subprocess.run([symgrad, "grad", str(graph), *options], check=True)
        results = run_in_tensorflow(out, feeds, [f"{scope}/{name}" for name in request["expected"]])
        for got, want in zip(results, request["expected"].values(), strict=True):
            np.testing.assert_allclose(got, array(want), want["rtol"], want["atol"], strict=True)
        graph = out


def check_model(symgrad: str, model: Path, folder: Path) -> None:
    inputs, out = model.with_suffix(".inputs.safetensors"), folder / "model.pb"
    options = ["--of", "loss", "--wrt", "x", "--feed", str(inputs), "--out", str(out)]
    subprocess.run([symgrad, "grad", str(model), *options], check=True)
    want = read_safetensors(model.with_suffix(".expected.safetensors"))["gradients/x"]
    got = run_in_tensorflow(out, read_safetensors(inputs), ["gradients/x"])[0]
    np.testing.assert_allclose(got, want, 1e-4, 1e-5 * np.abs(want).max(), strict=True)


def checks(symgrad: str, groups: list[str]) -> Iterator[tuple[str, Callable[[Path], None]]]:
    for path in sorted((DATA / "conformance").glob("*.jsonl.gz")):
        if not groups or path.name.split(".")[0] in groups:
            cases = map(json.loads, gzip.decompress(path.read_bytes()).splitlines())
            yield from ((case["name"], partial(check_case, symgrad, case)) for case in cases if "gradient" in case)
    if not groups or "frozen" in groups:
        yield from ((path.name, partial(check_model, symgrad, path)) for path in sorted((DATA / "frozen").glob("*.pb")))


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    passed = failed = 0
    with tempfile.TemporaryDirectory() as folder:
        for name, check in checks(sys.argv[1], sys.argv[2:]):
            try:
                check(Path(folder))
                passed += 1
            except (AssertionError, ValueError, subprocess.CalledProcessError, tf.errors.OpError) as error:
                print(f"FAIL {name}: {' '.join(str(error).split())[:400]}", flush=True)
                failed += 1
    print(f"{passed} passed, {failed} failed")
    sys.exit(1 if failed or not passed else 0)


if __name__ == "__main__":
    main()
