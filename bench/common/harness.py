"""What the compare.py scripts share: the peers' folders and environment, running an engine, and summarising rounds."""

import json
import os
import statistics
import subprocess
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

PEERS = Path(os.environ.get("SYMGRAD_PEERS") or "~/.cache/symgrad-peers").expanduser()
BUILD = Path(os.environ.get("SYMGRAD_BENCH_BUILD") or PEERS / "build")
# Peers get huge pages and a heap that keeps freed memory, so no step pays for page faults.
PEER_ENVIRONMENT = {
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1:glibc.malloc.mmap_threshold=33554432:"
                      "glibc.malloc.trim_threshold=1073741824:glibc.malloc.top_pad=67108864",
    "PYTHONDONTWRITEBYTECODE": "1",
}
Result = dict[str, float]


def result_of(command: Sequence[object], environment: Mapping[str, str], name: str = "", tail: int = 300) -> Result:
    """The JSON on the last line that `command` prints. If it fails, raises ValueError with the `tail` of its stderr."""
    done = subprocess.run([str(word) for word in command], env=environment, capture_output=True, text=True)
    if done.returncode:
        raise ValueError(f"{name} exited with {done.returncode}: {done.stderr.strip()[-tail:]}".lstrip())
    return json.loads(done.stdout.splitlines()[-1])


def alternating(engines: list[str], rounds: int) -> Iterator[str]:
    """Each engine once per round. The order reverses every round, so that drift affects all engines alike."""
    for number in range(rounds):
        yield from engines[::-1 if number % 2 else 1]


def minima(runs: list[Result], keys: Iterable[str]) -> Result:
    """The least value of each key, since other load on the machine can only slow a round down."""
    return {key: min(run[key] for run in runs) for key in keys}


def medians_with_fastest_step(runs: list[Result], keys: Iterable[str]) -> Result:
    return {key: statistics.median(run[key] for run in runs) for key in keys} | minima(runs, ["step_us"])


def write_json(path: Path | None, report: object) -> None:
    """Does nothing if `path` is None."""
    if path:
        path.write_text(json.dumps(report, indent=1) + "\n")
