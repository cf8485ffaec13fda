"""PyTorch's side of compare.py, in float32, with the arguments and the output of symgrad_bench_llama."""

import json
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from transformers import LlamaForCausalLM

TRAINING_STEPS = 10
TIMED_TOKENS = 50


class Adapted(nn.Module):
    def __init__(self, frozen: nn.Module, down: Tensor, up: Tensor) -> None:
        super().__init__()
        self.frozen, self.down, self.up = frozen, nn.Parameter(down), nn.Parameter(up)

    def forward(self, x: Tensor) -> Tensor:
        return self.frozen(x) + x @ self.down.T @ self.up.T


def milliseconds_of(function: Callable[[], object]) -> float:
    start = time.perf_counter()
    function()
    return 1e3 * (time.perf_counter() - start)


@torch.inference_mode()
def generate(model: LlamaForCausalLM, folder: Path, position: int) -> dict[str, float]:
    text = load_file(folder / "tokens.safetensors")["text"][None]
    start = time.perf_counter()
    cache = model(text[:, :position], logits_to_keep=1).past_key_values
    prompt = 1e3 * (time.perf_counter() - start)
    results: dict[str, Tensor] = {}

    def step() -> None:
        results["logits"] = model(text[:, position:position + 1], past_key_values=cache).logits[:, -1]
        cache.crop(position)

    times = [milliseconds_of(step) for _ in range(TIMED_TOKENS)]
    save_file(results, folder / "theirs.safetensors")
    return {"step_ms": statistics.median(times), "prompt_ms": prompt}


def train(model: LlamaForCausalLM, folder: Path) -> dict[str, float]:
    rows = load_file(folder / "tokens.safetensors")["batch"]
    adapters = load_file(folder / "adapters.safetensors")
    for name in {name.split(".lora_")[0] for name in adapters}:
        down, up = f"{name}.lora_A.weight", f"{name}.lora_B.weight"
        layer = Adapted(model.get_submodule(name), adapters[down], adapters[up])
        model.set_submodule(name, layer)
        adapters[down], adapters[up] = layer.down, layer.up
    optimizer = torch.optim.AdamW(adapters.values(), fused=True)
    losses: list[float] = []

    def step() -> None:
        optimizer.zero_grad()
        logits = model(rows[:, :-1], use_cache=False).logits
        loss = nn.functional.cross_entropy(logits.flatten(0, 1), rows[:, 1:].flatten())
        loss.backward()
        optimizer.step()
        losses.append(loss.item())

    times = [milliseconds_of(step) for _ in range(TRAINING_STEPS)]
    results = {name: value.detach() for name, value in adapters.items()}
    save_file(results | {"losses": torch.tensor(losses)}, folder / "theirs.safetensors")
    return {"step_ms": statistics.median(times), "first_step_ms": times[0]}


def main() -> None:
    folder, task = Path(sys.argv[1]), sys.argv[2]
    torch.set_flush_denormal(True)
    model = LlamaForCausalLM.from_pretrained(folder, dtype=torch.float32).requires_grad_(False)
    result = train(model, folder) if task == "train" else generate(model, folder, int(sys.argv[3]))
    peak = next(line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith("VmHWM"))
    print(json.dumps(result | {"peak_rss_mb": int(peak.split()[1]) / 1024}))


if __name__ == "__main__":
    main()
