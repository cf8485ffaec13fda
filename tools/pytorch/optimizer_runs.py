"""Writes the runs of PyTorch's optimizers in test/data/optimizers. Needs torch 2.14.

python tools/pytorch/optimizer_runs.py test/data/optimizers

Each run fits tanh(x fc.weight' + fc.bias) out.weight' to y, by the mean squared error. test/optimizers/pytorch_test.cpp
builds the same model.
"""

import json
import struct
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any
from unittest import mock

import torch

Tensors = dict[str, torch.Tensor]
MakeOptimizer = Callable[[Iterable[torch.Tensor]], torch.optim.Optimizer]

SHAPES = {"fc.weight": (7, 4), "fc.bias": (7,), "out.weight": (3, 7)}
MATRICES = ["fc.weight", "out.weight"]
STEPS = 10


def write_safetensors(path: Path, tensors: Tensors) -> None:
    header: dict[str, Any] = {}
    data = b""
    for name, tensor in tensors.items():
        elements = tensor.detach().contiguous().numpy().tobytes()
        dtype = {torch.float32: "F32", torch.float64: "F64"}[tensor.dtype]
        span = [len(data), len(data) + len(elements)]
        header[name] = {"dtype": dtype, "shape": list(tensor.shape), "data_offsets": span}
        data += elements
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    path.write_bytes(struct.pack("<Q", len(text)) + text + data)


class Run:
    def __init__(self, start: Tensors, make: MakeOptimizer, names: Iterable[str], dtype: torch.dtype) -> None:
        self.values = {name: value.to(dtype).clone() for name, value in start.items()}
        self.names = list(names)
        self.optimizer = make([self.values[name] for name in self.names])

    def train(self, steps: int, names: Iterable[str] | None = None) -> None:
        v = self.values
        trained = self.names if names is None else list(names)
        for name in SHAPES:
            v[name].requires_grad_(name in trained)
        for _ in range(steps):
            self.optimizer.zero_grad()
            hidden = torch.tanh(v["x"] @ v["fc.weight"].T + v["fc.bias"])
            (hidden @ v["out.weight"].T - v["y"]).square().mean().backward()
            self.optimizer.step()

    def weights(self, prefix: str) -> Tensors:
        return {f"{prefix}/{name}": self.values[name].detach().clone() for name in SHAPES}

    def state(self, key: Callable[[int, str], str]) -> Tensors:
        state = self.optimizer.state_dict()["state"]
        return {key(index, field): value.clone() for index in state for field, value in state[index].items()}


def taken_over_runs(start: Tensors, folder: Path) -> Tensors:
    """AdamW in float32: its state halfway, under names and under indices, and its weights then and at the end."""
    plain = Run(start, lambda p: torch.optim.AdamW(p, lr=0.01, weight_decay=0.1), SHAPES, torch.float32)
    plain.train(STEPS)
    write_safetensors(folder / "adamw_state.safetensors", plain.state(lambda i, field: f"{plain.names[i]}.{field}"))

    uneven = Run(start, lambda p: torch.optim.AdamW(p, lr=0.01, betas=(0.8, 0.9), amsgrad=True), SHAPES, torch.float32)
    uneven.train(STEPS, ["out.weight"])
    uneven.train(3)
    write_safetensors(folder / "amsgrad_state.safetensors", uneven.state(lambda i, field: f"state/{i}/{field}"))

    results = plain.weights("adamw/halfway") | uneven.weights("amsgrad/halfway")
    plain.train(STEPS)
    uneven.train(STEPS)
    return results | plain.weights("adamw") | uneven.weights("amsgrad")


def late_run(start: Tensors) -> Tensors:
    """The first layer joins after 5,000 steps."""
    run = Run(start, lambda p: torch.optim.AdamW(p, lr=1e-4), SHAPES, torch.float64)
    run.train(5000, ["out.weight"])
    run.train(STEPS)
    return run.weights("late")


def whole_run(start: Tensors, case: str, make: MakeOptimizer, names: Iterable[str], dtype: torch.dtype) -> Tensors:
    run = Run(start, make, names, dtype)
    run.train(STEPS)
    return run.weights(case) | run.state(lambda i, field: f"{case}/{run.names[i]}/{field}")


def muon_runs(start: Tensors) -> Tensors:
    """Muon unmodified, and then in float64 with its cast to bfloat16 switched off."""
    results = whole_run(start, "muon_bfloat16", lambda p: torch.optim.Muon(p, lr=0.02), MATRICES, torch.float32)
    cases: dict[str, MakeOptimizer] = {
        "muon": torch.optim.Muon,
        "muon_rms": lambda p: torch.optim.Muon(p, lr=0.02, nesterov=False, adjust_lr_fn="match_rms_adamw"),
        "muon_spectral": lambda p: torch.optim.Muon(
            p, 0.02, 0.3, 0.5, ns_coefficients=(2, -1.5, 0.5), eps=0.3, ns_steps=3, adjust_lr_fn="spectral_unclamped"
        ),
    }
    with mock.patch.object(torch.Tensor, "bfloat16", torch.Tensor.clone):
        for case, make in cases.items():
            results |= whole_run(start, case, make, MATRICES, torch.float64)
    return results


def adafactor_runs(start: Tensors) -> Tensors:
    def tuned(parameters: Iterable[torch.Tensor]) -> torch.optim.Optimizer:
        return torch.optim.Adafactor(parameters, lr=0.4, beta2_decay=-0.5, eps=(0.01, 0.6), d=1.1, weight_decay=0.1)

    return (
        whole_run(start, "adafactor", torch.optim.Adafactor, SHAPES, torch.float64)
        | whole_run(start, "adafactor_float32", torch.optim.Adafactor, SHAPES, torch.float32)
        | whole_run(start, "adafactor_tuned", tuned, SHAPES, torch.float64)
    )


def other_ranks() -> Tensors:
    """Adafactor on a scalar and on a stack of matrices, with the loss sum(x^4)."""
    results = {}
    for name, shape in {"scalar": (), "stack": (2, 3, 4)}.items():
        x = torch.randn(shape, dtype=torch.float64, requires_grad=True)
        results[f"{name}/start"] = x.detach().clone()
        optimizer = torch.optim.Adafactor([x])
        for _ in range(STEPS):
            optimizer.zero_grad()
            x.pow(4).sum().backward()
            optimizer.step()
        results[f"{name}/end"] = x
    return results


def main() -> None:
    folder = Path(sys.argv[1])
    torch.manual_seed(1)
    start = {name: 0.5 * torch.randn(shape) for name, shape in SHAPES.items()}
    start |= {"x": torch.randn(16, 4), "y": torch.randn(16, 3)}
    results = {f"start/{name}": value for name, value in start.items()}
    results |= taken_over_runs(start, folder) | late_run(start) | muon_runs(start) | adafactor_runs(start)
    write_safetensors(folder / "pytorch_runs.safetensors", results | other_ranks())


if __name__ == "__main__":
    main()
