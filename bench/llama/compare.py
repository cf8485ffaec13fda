"""Checks and times a Llama in bfloat16 beside Transformers in float32 (see README.md)."""

import argparse
import os
import sys
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from transformers import LlamaConfig, LlamaForCausalLM

sys.path.append(str(Path(__file__).resolve().parents[1] / "common"))
from harness import BUILD, PEER_ENVIRONMENT, Result, minima, result_of

HERE = Path(__file__).resolve().parent
FOLDER = BUILD / "llama"
ADAPTER_RANK = 8
# Bounds on `differences`, by the cache's dtype. bfloat16 has only 8 significant bits.
TOLERANCES = {"float32": 1e-4, "bfloat16": 2e-2}


def make_files() -> None:
    """A model with the sizes of SmolLM2-135M and random weights, its adapters, and random tokens."""
    torch.manual_seed(0)
    config = LlamaConfig(vocab_size=49152, hidden_size=576, intermediate_size=1536, num_hidden_layers=30,
                         num_attention_heads=9, num_key_value_heads=3, max_position_embeddings=8192,
                         rms_norm_eps=1e-5, rope_parameters={"rope_theta": 1e5}, tie_word_embeddings=True)
    model = LlamaForCausalLM(config).requires_grad_(False)
    adapters = {}
    for name, weight in model.named_parameters():
        if weight.ndim == 1:
            weight.uniform_(0.5, 1.5)  # Gains of 1 would hide a norm that forgets them.
        elif name.endswith(("q_proj.weight", "v_proj.weight")):
            layer = name.removesuffix(".weight")
            adapters[f"{layer}.lora_A.weight"] = torch.randn(ADAPTER_RANK, weight.shape[1]) / weight.shape[1] ** 0.5
            adapters[f"{layer}.lora_B.weight"] = torch.zeros(weight.shape[0], ADAPTER_RANK)
    model.to(torch.bfloat16).save_pretrained(FOLDER, max_shard_size="100MB")
    save_file(adapters, FOLDER / "adapters.safetensors")
    shapes = {"text": (2048,), "batch": (2, 65)}
    save_file({name: torch.randint(config.vocab_size, shape) for name, shape in shapes.items()},
              FOLDER / "tokens.safetensors")


def execute(command: list[object], environment: dict[str, str]) -> Result:
    try:
        return result_of(command, environment | dict(os.environ), str(command[0]), tail=600)
    except ValueError as error:
        sys.exit(str(error))


def differences() -> dict[str, float]:
    """For each kind of result, norm(ours - PyTorch's) / norm(PyTorch's)."""
    ours, theirs = (load_file(FOLDER / f"{side}.safetensors") for side in ("ours", "theirs"))
    found = {}
    for kind in ("logits", "losses", "lora_A", "lora_B"):
        if names := [name for name in theirs if kind in name]:
            mine, other = (torch.cat([side[name].flatten() for name in names]).double() for side in (ours, theirs))
            found[kind] = float((mine - other).norm() / other.norm())
    return found


def compare(program: Path, rounds: int, task: list[object], variants: list[list[object]]) -> bool:
    """Runs PyTorch on `task`, and our program with each of `variants` added. Returns whether they all agree."""
    runs: dict[str, list[Result]] = {}
    errors: dict[str, dict[str, float]] = {}
    for _ in range(rounds):
        peer = execute([sys.executable, HERE / "run_torch.py", FOLDER, *task], PEER_ENVIRONMENT)
        runs.setdefault("PyTorch", []).append(peer)
        for variant in variants:
            name = " ".join(["ours", *map(str, variant)])
            runs.setdefault(name, []).append(execute([program, FOLDER, *task, *variant], {}))
            errors[name] = differences()
    best = {name: minima(each, each[0]) for name, each in runs.items()}
    print(*task)
    for name, result in best.items():
        figures = [f"{key} {value:.1f}" for key, value in result.items()]
        figures += [f"{kind} off by {error:.1e}" for kind, error in errors.get(name, {}).items()]
        print(f"  {name:22}{best['PyTorch']['step_ms'] / result['step_ms']:5.2f}x ", ", ".join(figures), flush=True)
    return all(error < TOLERANCES["bfloat16" if "bfloat16" in name else "float32"]
               for name, each in errors.items() for error in each.values())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ours", type=Path, required=True, help="symgrad_bench_llama")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    if not (FOLDER / "tokens.safetensors").exists():
        make_files()
    print(f"the shards have {sum(shard.stat().st_size for shard in FOLDER.glob('model-*')) / 2**20:.1f} MB")
    program = args.ours.resolve()
    caches: list[list[object]] = [[2048, "float32"], [8192, "float32"], [2048, "bfloat16"]]
    agreements = [compare(program, args.rounds, ["generate", position], caches) for position in (16, 2000)]
    agreements.append(compare(program, args.rounds, ["train"], [[]]))
    if not all(agreements):
        print("a result differs from PyTorch's", file=sys.stderr)
    return int(not all(agreements))


if __name__ == "__main__":
    sys.exit(main())
