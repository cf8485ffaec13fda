"""Usage: check_exports.py BUILD [GROUP...]

Checks what symgrad writes as ONNX: each file must pass ONNX's checker, and give the right results in ONNX Runtime.
BUILD is a folder that CMake has built. By default it checks every group:

  conformance  the values, gradients and second gradients of test/data/conformance, written by the command
  frozen       the models of test/data/frozen and their gradients, written by the command
  tests        all that the tests export: each layer, loops and branches, and the samples of each gradient rule
  examples     what each program of examples/ fetches, with the gradients of its loss
"""

import gzip
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from safetensors.numpy import load_file

ROOT = Path(__file__).resolve().parents[2]
DATA = ROOT / "test/data"
Json = dict[str, Any]
Values = dict[str, np.ndarray]
Checks = Iterator[tuple[str, Callable[[], None]]]


class Refused(Exception):
    """The exporter has said that ONNX cannot express the graph."""


def failure(message: str) -> Exception:
    is_refusal = re.search("ONNX cannot express|cannot write a variable", message)
    return Refused(message) if is_refusal else ValueError(message)


def call(*command: object) -> None:
    done = subprocess.run([str(word) for word in command], capture_output=True, text=True)
    if done.returncode:
        raise failure(f"exit status {done.returncode}: {done.stderr}")


def run_checked(path: Path, feeds: Values, names: list[str]) -> list[np.ndarray]:
    onnx.checker.check_model(path, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    inputs = {value.name for value in session.get_inputs() + session.get_overridable_initializers()}
    results: list[np.ndarray] = session.run(names, {name: value for name, value in feeds.items() if name in inputs})
    return results


def require_close(name: str, got: np.ndarray, want: np.ndarray, relative: float, absolute: float) -> None:
    if want.dtype.kind == "f":
        np.testing.assert_allclose(got, want, relative, absolute, err_msg=name, strict=True)
    else:
        np.testing.assert_array_equal(got, want, err_msg=name, strict=True)


def largest_finite(values: np.ndarray) -> float:
    return float(np.abs(values[np.isfinite(values)].astype(float)).max(initial=0))


def require_near(name: str, got: np.ndarray, want: np.ndarray, scale: float = 0) -> None:
    """For results without tolerances of their own. `scale` is the size of terms that may have cancelled."""
    tolerance = 1e-9 if want.dtype == np.float64 else 1e-4
    require_close(name, got, want, tolerance, tolerance * max(largest_finite(want), scale) / 10)


def array(tensor: Json) -> np.ndarray:
    values = [float(value) if isinstance(value, str) else value for value in tensor["values"]]
    return np.array(values, tensor["dtype"]).reshape(tensor["shape"])


def check_conformance_case(symgrad: Path, case: Json, folder: Path) -> None:
    graph, model = folder / "graph.pbtxt", folder / "model.onnx"
    graph.write_text(case["graph"])
    valid = case["control"] if "error" in case else case

    def compare(expected: Json, prefix: str) -> None:
        feeds = {name.removesuffix(":0"): array(tensor) for name, tensor in valid["feeds"].items()}
        results = run_checked(model, feeds, [prefix + name for name in expected])
        for got, (name, want) in zip(results, expected.items(), strict=True):
            require_close(prefix + name, got, array(want), want.get("rtol", 0), want.get("atol", 0))

    call(symgrad, "convert", graph, model, "--outputs", *valid["expected"])
    compare(valid["expected"], "")
    for stage, scope in (("gradient", "D"), ("second", "H")):
        if request := case.get(stage):
            seed = ["--seed", request["seed"]] if request["seed"] else []
            command = [symgrad, "grad", graph, "--of", request["of"], *seed, "--wrt", *request["wrt"], "--scope", scope]
            call(*command, "--out", model)
            compare(request["expected"], scope + "/")
            graph = folder / f"{stage}.pb"
            call(*command, "--out", graph)


def conformance(build: Path, folder: Path) -> Checks:
    for path in sorted((DATA / "conformance").glob("*.jsonl.gz")):
        for case in map(json.loads, gzip.decompress(path.read_bytes()).splitlines()):
            yield case["name"], partial(check_conformance_case, build / "bin/symgrad", case, folder)


def check_frozen_model(symgrad: Path, graph: Path, folder: Path) -> None:
    inputs, model = graph.with_suffix(".inputs.safetensors"), folder / "model.onnx"
    expected = load_file(graph.with_suffix(".expected.safetensors"))
    values = [name for name in expected if not name.startswith("gradients/")]
    for names, command in (
        (values, ["convert", graph, model, "--outputs", *values]),
        (["gradients/x"], ["grad", graph, "--of", "loss", "--wrt", "x", "--out", model]),
    ):
        call(symgrad, *command, "--feed", inputs)
        for name, got in zip(names, run_checked(model, load_file(inputs), names), strict=True):
            require_near(name, got, expected[name])


def frozen(build: Path, folder: Path) -> Checks:
    for path in sorted((DATA / "frozen").glob("*.pb")):
        yield path.name, partial(check_frozen_model, build / "bin/symgrad", path, folder)


def check_kept_case(stem: Path) -> None:
    """For the files that `keep_case` of test/support/onnx_cases.hpp has written."""
    if stem.with_suffix(".refused").exists():
        raise failure(stem.with_suffix(".refused").read_text())
    model, expected = stem.with_suffix(".onnx"), load_file(stem.with_suffix(".expected"))
    results = run_checked(model, load_file(stem.with_suffix(".inputs")), list(expected))
    is_random = re.search(b"Random(Uniform|Normal)Like", model.read_bytes())
    scale = max(map(largest_finite, expected.values()))
    for got, (name, want) in zip(results, expected.items(), strict=True):
        if is_random:  # The engine draws values of its own.
            np.testing.assert_array_equal(np.isfinite(got), np.isfinite(want), err_msg=name, strict=True)
        else:
            require_near(name, got, want, scale / 100)


def kept_cases(name: str, folder: Path, *command: object) -> Checks:
    cases = Path(tempfile.mkdtemp(dir=folder))
    environment = os.environ | {"SYMGRAD_ONNX_CASES": str(cases)}
    done = subprocess.run([str(word) for word in command], cwd=folder, env=environment, capture_output=True, text=True)
    stems = sorted({path.with_suffix("") for path in cases.iterdir()})
    yield name, partial(np.testing.assert_, done.returncode == 0 and bool(stems), done.stderr + done.stdout[-400:])
    for stem in stems:
        yield f"{name}/{stem.name}", partial(check_kept_case, stem)


def tests(build: Path, folder: Path) -> Checks:
    for name in ("onnx_export", "gradients"):
        yield from kept_cases(name, folder, build / f"bin/test_{name}", "[onnx]")


def compile_with_recorder(build: Path, source: Path, program: Path) -> None:
    """Repeats the two commands that make an example, with recorder.hpp before its first line."""

    def command(target: str, marker: str, output: Path) -> list[str]:
        lines = subprocess.check_output(["ninja", "-C", build, "-t", "commands", target], text=True).splitlines()
        words = shlex.split(next(line for line in lines if marker in line))
        words = [word for word in words if word not in (":", "&&")]
        for option in {"-o", "-MF"} & set(words):
            words[words.index(option) + 1] = str(output if option == "-o" else output.with_suffix(".d"))
        return words

    compiled = program.with_suffix(".o")
    recorder = ["-O0", f"-I{ROOT / 'test'}", "-include", str(ROOT / "tools/onnx/recorder.hpp")]
    subprocess.run(command(f"example_{source.stem}", source.name + ".o -c", compiled) + recorder, cwd=build, check=True)
    # Not every example links the file formats.
    linker = command("example_fine_tune", "-o bin/example_fine_tune", program)
    subprocess.run([str(compiled) if word.endswith(".cpp.o") else word for word in linker], cwd=build, check=True)


def examples(build: Path, folder: Path) -> Checks:
    for source in sorted((ROOT / "examples").glob("*.cpp")):
        if "symgrad/mpi.hpp" not in source.read_text():  # That one has the model of wordnet.cpp.
            compile_with_recorder(build, source, folder / "example")
            yield from kept_cases(source.stem, folder, folder / "example")


def main() -> None:
    groups = {group.__name__: group for group in (conformance, frozen, tests, examples)}
    if len(sys.argv) < 2 or not groups.keys() >= set(sys.argv[2:]):
        sys.exit(__doc__)
    onnxruntime.set_default_logger_severity(4)
    passed = failed = refused = 0
    with tempfile.TemporaryDirectory() as folder:
        for group in sys.argv[2:] or groups:
            for name, check in groups[group](Path(sys.argv[1]).resolve(), Path(folder)):
                try:
                    check()
                    passed += 1
                except Refused as error:
                    print(f"refused {name}: {str(error).split('these ops: ')[-1].strip()[:200]}", flush=True)
                    refused += 1
                except Exception as error:  # ONNX Runtime's errors share no other base.
                    print(f"FAIL {name}: {' '.join(str(error).split())[:400]}", flush=True)
                    failed += 1
    print(f"{passed} passed, {refused} refused, {failed} failed")
    sys.exit(1 if failed or not passed else 0)


if __name__ == "__main__":
    main()
