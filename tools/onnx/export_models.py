"""Exports the PyTorch models that the tests and the example import. It needs PyTorch 2.10, onnx and onnxscript.

Usage: export_models.py tests FOLDER | example FILE
"""

import copy
import gzip
import sys
from pathlib import Path

import onnx
import torch
from safetensors.torch import save_file
from torch import Tensor, nn
from torch.nn import functional


class Images(nn.Module):
    """The ops that common networks have between their convolutions."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, 8, 3, 1, 1), nn.BatchNorm2d(8), nn.Hardswish())
        self.down = nn.Sequential(nn.MaxPool2d(2), nn.Conv2d(8, 8, 3, 1, 1, groups=8), nn.GroupNorm(2, 8), nn.SiLU())
        self.gate = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Conv2d(8, 8, 1), nn.Hardsigmoid())
        self.up = nn.ConvTranspose2d(8, 4, 2, 2)
        self.last = nn.Conv2d(16, 6, 3, 1, 1, padding_mode="reflect")
        self.head = nn.Linear(3, 2)

    def forward(self, x: Tensor) -> Tensor:
        top = self.stem(x)
        low = self.down(top)
        low = low + low * self.gate(low)
        resized = functional.interpolate(low[:, 2:6], scale_factor=2, mode="bilinear")
        joined = self.last(torch.cat((self.up(low), top, resized), 1))
        return self.head(functional.glu(joined, 1).mean((2, 3))).square().mean()


class Text(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.table, self.norm = nn.Embedding(11, 8), nn.LayerNorm(8)
        self.qkv, self.head = nn.Linear(8, 24), nn.Linear(8, 11)

    def forward(self, x: Tensor) -> Tensor:
        hidden = self.table(x)
        query, key, value = self.qkv(self.norm(hidden)).unflatten(2, (3, 2, 4)).permute(2, 0, 3, 1, 4).unbind(0)
        seen = functional.scaled_dot_product_attention(query, key, value, is_causal=True)
        hidden = hidden + functional.gelu(seen.transpose(1, 2).flatten(2))
        return functional.cross_entropy(self.head(hidden).flatten(0, 1), x.flatten(), ignore_index=3)


class Recurrent(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.lstm = nn.LSTM(2, 3, bidirectional=True, batch_first=True)
        self.gru = nn.GRU(6, 2, batch_first=True)

    def forward(self, x: Tensor) -> Tensor:
        steps, last = self.gru(self.lstm(x)[0])
        return steps.square().mean() + last.sin().sum()


class Scripted(nn.Module):
    """A loop over the batch, with a branch in it, that fills a list."""

    def __init__(self) -> None:
        super().__init__()
        self.cell = nn.Linear(3, 3)

    def forward(self, x: Tensor) -> Tensor:
        state = torch.zeros(3)
        states = []
        for row in range(x.shape[0]):
            state = torch.tanh(self.cell(state + x[row]))
            if bool(x[row].sum() > 0):
                state = state * state
            states.append(state)
        return torch.stack(states).square().sum()


def export(model: nn.Module, x: Tensor, path: Path, exporter: str, output: str) -> None:
    names = {"input_names": ["x"], "output_names": [output]}
    if exporter == "dynamo":
        torch.onnx.export(model, (x,), path, dynamic_shapes=({0: "batch"},), optimize=False, external_data=False,
                          **names)
    else:
        torch.onnx.export(model, (x,), path, dynamo=False, do_constant_folding=False, opset_version=14,
                          dynamic_axes={"x": {0: "batch"}}, **names)
    # The notes on each node hold paths of the exporting machine.
    written = onnx.load(path)
    onnx.helper.strip_doc_string(written)
    for part in [written, written.graph, *written.graph.node, *written.graph.value_info, *written.graph.input,
                 *written.graph.output]:
        del part.metadata_props[:]
    onnx.save(written, path)


def export_tests(folder: Path) -> None:
    both = ("dynamo", "torchscript")
    cases: dict[str, tuple[nn.Module, Tensor, tuple[str, ...]]] = {
        "images": (Images(), torch.randn(5, 3, 8, 8), both),
        "text": (Text(), torch.randint(11, (5, 6)), both),
        "recurrent": (Recurrent(), torch.randn(5, 3, 2), ("torchscript",)),
        "scripted": (Scripted(), torch.randn(5, 3), ("torchscript",)),
    }
    for name, (model, x, exporters) in cases.items():
        with torch.no_grad():
            for weight in [*model.parameters(), *(b for b in model.buffers() if b.is_floating_point())]:
                weight += 0.1 * torch.randn_like(weight)  # An exporter would merge equal weights.
        model.eval()
        for exporter in exporters:
            source = torch.jit.script(model) if name == "scripted" else model
            export(source, x[:2], folder / f"{name}.{exporter}.onnx", exporter, "loss")
        exact = copy.deepcopy(model) if name == "scripted" else copy.deepcopy(model).double()
        loss = exact(x.to(next(exact.parameters()).dtype) if x.is_floating_point() else x)
        loss.backward()
        expected = {f"gradients/{key}": weight.grad.float() for key, weight in exact.named_parameters()}
        save_file(expected | {"x": x, "loss": loss.detach().float()}, folder / f"{name}.safetensors")


def export_example(path: Path) -> None:
    def read(name: str, header: int) -> Tensor:
        stored = gzip.decompress((Path("/usr/share/datasets/fashion-mnist") / name).read_bytes())
        return torch.frombuffer(bytearray(stored[header:]), dtype=torch.uint8)

    images = read("train-images-idx3-ubyte.gz", 16).reshape(-1, 1, 28, 28) / 255
    labels = read("train-labels-idx1-ubyte.gz", 8).long()
    model = nn.Sequential(nn.Conv2d(1, 8, 5, 2), nn.BatchNorm2d(8), nn.ReLU(), nn.Conv2d(8, 16, 3), nn.GELU(),
                          nn.MaxPool2d(2), nn.Flatten(), nn.Linear(400, 10))
    optimizer = torch.optim.Adam(model.parameters(), 3e-3)
    for _ in range(3):
        for batch in torch.randperm(len(images)).split(128):
            optimizer.zero_grad()
            functional.cross_entropy(model(images[batch]), labels[batch]).backward()
            optimizer.step()
    export(model.eval(), images[:2], path, "dynamo", "logits")


if __name__ == "__main__":
    torch.manual_seed(1)
    {"tests": export_tests, "example": export_example}[sys.argv[1]](Path(sys.argv[2]))
