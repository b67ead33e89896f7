"""Runs commands and reads what they cost."""

import os
import statistics
import subprocess
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

Command = list[str | Path]


@dataclass
class Cost:
    wall: float
    own_cpu: float  # Seconds of the process itself, without its children.
    peak_mb: float  # Of the largest process.


def measure(command: Command, stdin: Path | None = None, stdout: Path | None = None) -> Cost:
    """GNU time reads the peak, since a child of Python would inherit Python's."""
    words = ["time", "-f", "%M", "-o", "peak", *map(str, command)]
    cost = measure_alone(list(words), stdin, stdout)
    return Cost(cost.wall, 0, int(Path("peak").read_text().split()[-1]) / 1024)


def measure_alone(command: Command, stdin: Path | None = None, stdout: Path | None = None) -> Cost:
    with (
        open(stdin or os.devnull) as source,
        open(stdout or os.devnull, "w") as sink,
        open("stderr", "w") as errors,
    ):
        start = time.perf_counter()
        child = subprocess.Popen(command, stdin=source, stdout=sink, stderr=errors)
        # Its CPU clock can be read for as long as it has not been reaped.
        os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT)
        wall = time.perf_counter() - start
        own_cpu = time.clock_gettime(~child.pid << 3 | 2)
    if child.wait() != 0:
        raise SystemExit(f"{command} failed:\n{Path('stderr').read_text()}")
    return Cost(wall, own_cpu, 0)


def interleave(rounds: int, *contenders: Callable[[], Cost]) -> list[Cost]:
    """The median cost of each contender, taking turns."""
    runs = [[contender() for contender in contenders] for _ in range(rounds)]
    return [
        Cost(
            statistics.median(cost.wall for cost in costs),
            statistics.median(cost.own_cpu for cost in costs),
            statistics.median(cost.peak_mb for cost in costs),
        )
        for costs in zip(*runs, strict=True)
    ]


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout
