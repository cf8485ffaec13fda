"""Reads the checkpoints and logs of the `resume` example with Python's safetensors and TensorBoard.

Usage: python python_readers.py PATH_OF_example_resume
It needs the packages numpy, safetensors and tensorboard, so the quick tests leave it out.
"""

import json
import subprocess
import sys
import tempfile
import zlib
from pathlib import Path

import numpy as np
from safetensors import safe_open
from safetensors.numpy import load_file, save_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator


def follow_while_training(example, folder):
    """Returns the log of the run without a stop, and how many losses it held each time that it was read."""
    log = EventAccumulator(str(folder / "straight"), size_guidance={"scalars": 0, "histograms": 0})
    counts = set()
    with subprocess.Popen([example, folder], stdout=subprocess.DEVNULL) as job:
        is_running = True
        while is_running:
            is_running = job.poll() is None
            if (folder / "straight").exists() and "loss" in log.Reload().Tags()["scalars"]:
                counts.add(len(log.Scalars("loss")))
    assert job.returncode == 0
    return log, counts


def check_checksums(path):
    with safe_open(path, "numpy") as file:
        for name, record in json.loads(file.metadata()["symgrad.variables"]).items():
            part = file.get_slice(name)
            start = f"{part.get_dtype()}[{','.join(map(str, part.get_shape()))}]".encode()
            assert f"{zlib.crc32(start + file.get_tensor(name).tobytes()):08x}" == record["crc32"], name


def main(example):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        log, counts = follow_while_training(example, folder)
        assert min(counts) < 1000, "the log was never read while it grew"
        assert [entry.step for entry in log.Scalars("loss")] == list(range(1, 1001))

        path = folder / "straight" / "checkpoint-1000.safetensors"
        check_checksums(path)
        tensors = load_file(path)
        assert tensors["global_step"] == 1000
        assert log.Scalars("beta2_power")[-1].value == tensors["beta2_power"]
        slot = tensors["films/table/Adam"].astype(np.float64)
        histogram = log.Histograms("films/table/Adam")[-1].histogram_value
        assert (histogram.min, histogram.max, histogram.num) == (slot.min(), slot.max(), slot.size)
        assert histogram.bucket == np.histogram(slot, 30)[0].tolist()
        assert np.isclose(histogram.sum_squares, np.square(slot).sum(), rtol=1e-12, atol=0)

        # The example resumes from a file that Python wrote.
        save_file(tensors, path)
        output = subprocess.run([example, folder], check=True, capture_output=True, text=True).stdout
        assert f"resuming from {path}" in output
        assert "differ between the two: 0" in output
    print(f"passed; the log was read at {len(counts)} lengths")


main(sys.argv[1])
