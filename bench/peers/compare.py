#!/usr/bin/env python3
"""Times a symgrad benchmark binary against its peers, alternating the runs (see WORKLOADS.md)."""

import argparse
import json
import math
import os
import statistics
import subprocess
import sys
import zlib
from pathlib import Path
from typing import Any

sys.path.append(str(Path(__file__).resolve().parents[1] / "common"))
from harness import BUILD, PEER_ENVIRONMENT, PEERS, alternating, medians_with_fastest_step, write_json

HERE = Path(__file__).resolve().parent
EXPECTED = json.loads((HERE / "expected.json").read_text())
MODES = json.loads((HERE / "modes.json").read_text())  # per workload, likeliest winner first
WORK = json.loads((HERE / "work.json").read_text())  # per workload, the flops or the bytes of a step
CONTENDERS = 5  # how many of each list are timed; they include the three fastest on every processor tried
OURS = "ours"
METRICS = ("step_us", "first_step_ms", "peak_rss_mb")
RUNNER_ENVIRONMENT = PEER_ENVIRONMENT | {"TORCHINDUCTOR_CACHE_DIR": str(BUILD / "inductor")}

Result = dict[str, Any]


class Refused(Exception):
    """A run that failed, or whose result cannot be trusted."""


def execute(command: list[Any], environment: dict[str, str]) -> str:
    try:
        done = subprocess.run(command, env=environment | dict(os.environ),
                              capture_output=True, text=True)
    except OSError as error:
        raise Refused(str(error)) from error
    if done.returncode:
        raise Refused(f"{command[0]} exited with {done.returncode}: {done.stderr[-500:].strip()}")
    return done.stdout


def libtorch_runner() -> Path:
    binary, torch = BUILD / "run_libtorch", PEERS / "torch"
    sources = [HERE / "run_libtorch.cpp", HERE.parent / "workloads.hpp"]
    if not binary.exists() or binary.stat().st_mtime < max(s.stat().st_mtime for s in sources):
        print("building the libtorch runner", file=sys.stderr)
        BUILD.mkdir(parents=True, exist_ok=True)
        execute([os.environ.get("CXX", "g++"), "-std=c++20", "-O2", sources[0], "-o", binary,
                 "-isystem", torch / "include", "-isystem", torch / "include/torch/csrc/api/include",
                 f"-L{torch}/lib", f"-Wl,-rpath,{torch}/lib", "-ltorch", "-ltorch_cpu", "-lc10"], {})
    return binary


def checked(output: str, workload: str) -> Result:
    try:
        result = json.loads(output.splitlines()[-1])
        if result["workload"] != workload:
            raise Refused(f"ran {result['workload']} instead")
        for key in ("loss_1", "loss_10"):
            want = EXPECTED["losses"][workload][key]
            if not abs(result[key] - want) <= EXPECTED["rtol"][workload][key] * abs(want):
                raise Refused(f"{key} is {result[key]}, expected {want}")
        if not all(0 < result[key] < math.inf for key in METRICS):
            raise Refused("times and memory must be positive and finite")
        if not math.isfinite(result.get("loss_last", 0)):
            raise Refused("training diverged while it was timed")
    except (ValueError, LookupError, TypeError) as error:
        raise Refused(f"malformed result ({error!r}): {output[-200:].strip()}") from error
    return result


def run(engine: str, workload: str, args: argparse.Namespace) -> Result:
    common = [workload, "--seconds", str(args.seconds)]
    if engine == OURS:
        return checked(execute([args.ours.resolve(), *common], {}), workload)
    peer, mode = engine.split(":")
    runner = ([libtorch_runner()] if peer == "libtorch"
              else [PEERS / peer / "bin/python", HERE / f"run_{peer}.py"])
    return checked(execute([*runner, *common, "--mode", mode], RUNNER_ENVIRONMENT), workload)


def fastest_peers(workload: str, args: argparse.Namespace) -> list[str]:
    """The two fastest contenders. Which they are depends on the processor, so the ranking is cached per model."""
    described = Path("/proc/cpuinfo").read_text().split("\n\n")[0].splitlines()
    processor = [line for line in described if line.startswith(("model", "flags", "CPU part"))]
    cache = BUILD / f"ranking-{zlib.crc32(repr(processor).encode()):08x}-{workload}.json"
    if not cache.exists():
        print(f"ranking the peers of {workload} on this processor", file=sys.stderr)
        brief = argparse.Namespace(**vars(args) | {"seconds": 0.7})
        times = {mode: run(mode, workload, brief)["step_us"] for mode in MODES[workload][:CONTENDERS]}
        BUILD.mkdir(parents=True, exist_ok=True)
        cache.write_text(json.dumps(times))
    times = json.loads(cache.read_text())
    return sorted(times, key=times.__getitem__)[:2]


def compare(workload: str, args: argparse.Namespace) -> Result:
    try:
        peers = MODES[workload] if args.all_engines else fastest_peers(workload, args)
    except Refused as error:
        return {"medians": {}, "runs": {}, "refused": {"a peer": str(error)}, "ratio": None}
    engines = [OURS] * bool(args.ours) + peers
    runs: dict[str, list[Result]] = {engine: [] for engine in engines}
    refused: dict[str, str] = {}
    for engine in alternating(engines, args.rounds):
        try:
            if engine not in refused:
                runs[engine].append(run(engine, workload, args))
        except Refused as error:
            refused[engine] = str(error)
    medians = {engine: medians_with_fastest_step(runs[engine], METRICS) for engine in engines if engine not in refused}
    ratio = None
    if args.ours and not refused:  # a missing peer might have been the fastest
        ratio = min(medians[e]["step_us"] for e in engines[1:]) / medians[OURS]["step_us"]
    return {"medians": medians, "runs": runs, "refused": refused, "ratio": ratio}


def share_of_peak(workload: str, report: Result, program: Path) -> Result:
    """The peak is measured for each workload, since the clock of a shared machine changes over minutes."""
    peak = json.loads(execute([program.resolve()], {}))
    least_us = 1e6 * max(amount / peak[kind] for kind, amount in WORK[workload].items())
    return {"peak": peak, "share": least_us / report["medians"][OURS]["step_us"]}


def print_rows(workload: str, report: Result) -> None:
    for engine, median in report["medians"].items():
        times = [r["step_us"] for r in report["runs"][engine]]
        spread = (max(times) - min(times)) / median["step_us"]
        ratio = f"{report['ratio']:11.2f}" if engine == OURS and report["ratio"] else ""
        share = f"{report['share']:9.0%}" if engine == OURS and "share" in report else ""
        print(f"{workload:12}{engine:28}{median['step_us']:11.1f}{spread:8.0%}"
              f"{median['first_step_ms']:15.1f}{median['peak_rss_mb']:13.0f}{ratio}{share}", flush=True)
    for engine, reason in report["refused"].items():
        print(f"{workload:12}{engine:28}REFUSED: {reason}", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ours", type=Path, help="binary that obeys the runner contract")
    parser.add_argument("--peak", type=Path, help="symgrad_bench_peak, to show our share of the processor's peak")
    parser.add_argument("--workload", action="append", choices=list(MODES), help="default: all")
    parser.add_argument("--all-engines", action="store_true", help="default: the two fastest")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--seconds", type=float, default=2.0, help="timed seconds per run")
    parser.add_argument("--json", type=Path, help="also write every run to this file")
    args = parser.parse_args()
    if args.rounds < 1 or not 0 < args.seconds < math.inf:
        parser.error("--rounds and --seconds must be positive")

    print(f"{'workload':12}{'engine':28}{'step_us':>11}{'spread':>8}"
          f"{'first_step_ms':>15}{'peak_rss_mb':>13}{'peer/ours':>11}{'  of peak' * bool(args.peak)}")
    reports: dict[str, Result] = {}
    for workload in dict.fromkeys(args.workload or MODES):
        reports[workload] = compare(workload, args)
        if args.peak and reports[workload]["ratio"]:
            reports[workload] |= share_of_peak(workload, reports[workload], args.peak)
        print_rows(workload, reports[workload])
    ratios = [report["ratio"] for report in reports.values()]
    mean = statistics.geometric_mean(ratios) if all(ratios) else None
    write_json(args.json, {"workloads": reports, "geomean": mean})
    if args.ours:
        print("geometric mean of fastest peer / ours:", f"{mean:.3f}" if mean else "none (refused runs)")
    return int(any(report["refused"] for report in reports.values()))


if __name__ == "__main__":
    sys.exit(main())
