"""Times derivatives of numerical code beside JAX and CasADi, and checks the results (see README.md)."""

import argparse
import os
import statistics
import sys
import tempfile
from pathlib import Path

import numpy as np
from problem import Problem, read_problems

sys.path.append(str(Path(__file__).resolve().parents[1] / "common"))
from harness import PEER_ENVIRONMENT, Result, minima, result_of, write_json

HERE = Path(__file__).resolve().parent
JAX_MODES = ["jax", "jax+v512", "jax+1t+v512"]
CASADI_MODES = ["casadi", "casadi+c"]


def run(engine: str, name: str, folder: Path, args: argparse.Namespace) -> Result:
    command = ([args.ours.resolve()] if engine == "ours"
               else [sys.executable, HERE / "run_peer.py", "--problems", args.problems.resolve(), "--mode", engine])
    # An inherited OPENBLAS_ variable could restrict the peers' LAPACK to older kernels.
    inherited = {key: value for key, value in os.environ.items() if not key.startswith("OPENBLAS_")}
    environment = inherited | ({} if engine == "ours" else PEER_ENVIRONMENT)
    return result_of([*command, name, folder, "--seconds", args.seconds], environment, engine)


def require_same_results(folder: Path) -> None:
    for path in sorted(folder.glob("expected_*.npy")):
        want, got = np.load(path), np.load(folder / path.name.replace("expected", "result"))
        if got.shape != want.shape or not np.linalg.norm(got - want) <= 1e-9 * np.linalg.norm(want):
            raise ValueError(f"our result differs from {path.name}")


def compare(name: str, problem: Problem, folder: Path, args: argparse.Namespace) -> Result:
    for key, array in problem.inputs().items():
        np.save(folder / f"{key}.npy", array)
    tried = {mode: run(mode, name, folder, args) for mode in (JAX_MODES if problem.array else CASADI_MODES)}
    peer = min(tried, key=lambda mode: tried[mode]["call_us"])
    runs: dict[str, list[Result]] = {"ours": [], peer: [tried[peer]]}
    for number in range(args.rounds):
        for engine in [peer, "ours"][number == 0:]:
            runs[engine].append(run(engine, name, folder, args))
    require_same_results(folder)
    ours, best = (minima(rounds, ("call_us", "first_call_ms")) for rounds in runs.values())
    ratio = best["call_us"] / ours["call_us"]
    print(f"{name:11}{ours['call_us']:11.1f}{ours['first_call_ms']:10.0f}  {peer:12}{best['call_us']:11.1f}"
          f"{best['first_call_ms']:10.0f}{ratio:11.3g}", flush=True)
    return ours | {"ratio": ratio}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ours", type=Path, required=True, help="a program that obeys the runner contract")
    parser.add_argument("--problems", type=Path, default=HERE / "problems.py")
    parser.add_argument("--problem", action="append", help="default: all")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=1.0)
    parser.add_argument("--json", type=Path, help="also write our figures to this file")
    args = parser.parse_args()
    problems = read_problems(args.problems)
    print(f"{'problem':11}{'call_us':>11}{'first_ms':>10}  {'fastest peer':12}{'call_us':>11}{'first_ms':>10}"
          f"{'peer/ours':>11}")
    reports: dict[str, Result] = {}
    for name in args.problem or problems:
        try:
            with tempfile.TemporaryDirectory() as folder:
                reports[name] = compare(name, problems[name], Path(folder), args)
        except (ValueError, OSError) as error:
            reports[name] = {"ratio": 0.0}
            print(f"{name:11}REFUSED: {error}", flush=True)
    ratios = [report["ratio"] for report in reports.values()]
    write_json(args.json, reports)
    print(f"geometric mean {statistics.geometric_mean(ratios) if all(ratios) else 0:.3f}, least {min(ratios):.3g}")
    return int(not all(ratios))


if __name__ == "__main__":
    sys.exit(main())
