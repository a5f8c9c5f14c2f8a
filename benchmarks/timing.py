"""Time a job beside its peer, and note its peak memory."""

import os
import subprocess
import sys
import time
import tracemalloc
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bayesdecide.arrays import Array

ROOT = Path(__file__).parents[1]
HEADER = "| Job | Input | Ours | Peak MB | Peer | Peer's time | Ratio | Target |\n" + "|---" * 8 + "|"

type Work = Callable[[], Any]


@dataclass(frozen=True)
class Result:
    """`is_bound` means that the peer was stopped, so the true ratio is larger."""

    job: str
    size: str
    seconds: float
    megabytes: float
    peer: str = ""
    peer_seconds: float = np.nan
    target: float | None = None
    ratio: float | None = None
    is_bound: bool = False

    def __str__(self) -> str:
        cells = [
            self.job,
            self.size,
            _duration(self.seconds),
            f"{self.megabytes:.0f}".replace("nan", ""),
            self.peer,
            "",
            "",
            "",
        ]
        if self.peer:
            ratio, over = self.ratio or self.peer_seconds / self.seconds, "over " * self.is_bound
            cells[5:7] = over + _duration(self.peer_seconds), f"{over}{_times(ratio)}"
            if self.target is not None:
                verdict = "met" if ratio >= self.target else "not shown" if self.is_bound else "**missed**"
                cells[7] = f"{_times(self.target)}: {verdict}"
        return f"| {' | '.join(cells)} |"


def best_time(work: Work, budget: float = 0.4) -> float:
    """The least time over as many runs as fit the budget, and at least two unless one is long."""
    times: list[float] = []
    while sum(times) < budget or (len(times) < 2 and sum(times) < 2):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def peak_megabytes(work: Work) -> float:
    """What Python and NumPy allocate; the sampler's own buffers show only in the whole-process rows."""
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 2**20


def race(job: str, size: str, ours: Work, peers: Mapping[str, Work] = {}, target: float | None = None) -> Result:
    """Ours against the fastest of the peers."""
    seconds = best_time(ours)
    megabytes = peak_megabytes(ours) if seconds < 1 else np.nan  # Tracing would make a long job far longer.
    peer_seconds, peer = min(((best_time(work), name) for name, work in peers.items()), default=(np.nan, ""))
    return Result(job, size, seconds, megabytes, peer, peer_seconds, target)


def process(arguments: Sequence[Any], repeats: int = 2, **environment: str) -> tuple[float, float]:
    """The least wall time of a new Python process, and its peak resident megabytes."""
    # A child of this large process would inherit its peak, so a small one starts the job and reports.
    reporter = (
        "import resource, subprocess, sys, time; start = time.perf_counter();"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
        "print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command, runs = [sys.executable, "-c", reporter, sys.executable, *map(str, arguments)], []
    for _ in range(repeats):
        done = subprocess.run(command, cwd=ROOT, env=os.environ | environment, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(done.stderr)
        seconds, peak = map(float, done.stdout.split())
        runs.append((seconds, peak / (2**20 if sys.platform == "darwin" else 2**10)))
    return min(runs)


def simulated(n_rows: int, n_features: int, n_classes: int) -> tuple[Array, Array, str]:
    """Overlapping classes with correlated features, and the size in words."""
    rng = np.random.default_rng([n_rows, n_features, n_classes])
    y, n_factors = rng.permutation(np.arange(n_rows) % n_classes), min(n_features, 5)
    X = rng.normal(size=(n_rows, n_features)) + rng.normal(size=(n_rows, n_factors)) @ rng.normal(
        0, 0.5, (n_factors, n_features)
    )
    X += rng.normal(0, 2 / np.sqrt(n_features), (n_classes, n_features))[y]
    return X, y, f"{n_rows:,} x {n_features:,}, {n_classes} classes"


def _duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 1 else f"{seconds * 1000:.3g} ms"


def _times(ratio: float) -> str:
    """How many times as fast, or as long."""
    return f"{1 / ratio:.1f}x as long" if ratio < 1 else f"{ratio:,.{int(ratio < 20)}f}x"
