"""Sweeps against single solves, and long axes against short ones.

Single solves are timed on a kernel that is already read, so that no file access flatters a sweep.
"""

import contextlib
import random
import re
import subprocess
import sys
import time
from pathlib import Path

from benchmarks.inputs import Inputs
from benchmarks.measure import Row
from oppflow.core.files import read_text
from oppflow.core.findings import InputError
from oppflow.launch.model import LaunchKernel
from oppflow.launch.reader import pair_files, read_kernel
from oppflow.launch.solver import solve
from oppflow.launch.sweep import sweep

META = Path(__file__).parent.parent / "examples/nimbus/akg_kernel_meta"

# A million shapes each, of which some break a limit.
SWEEPS = {
    "bias_add": {"s0": range(100, 100_001, 100), "s1": range(1, 1001)},
    "row_sum": {"s0": range(1, 101), "s1": range(10, 1001, 10), "s2": range(64, 6401, 64)},
}
SAMPLES = 2000
RUNS = 5


def rows(inputs: Inputs, scratch: Path) -> list[Row]:
    return [*map(_sweep_row, SWEEPS), _axis_row()]


def _sweep_row(name: str) -> Row:
    kernel, extents = _kernel(name), SWEEPS[name]
    pick = random.Random(0).choice
    samples = [{symbol: pick(run) for symbol, run in extents.items()} for _ in range(SAMPLES)]
    singly, swept = [], []
    for _ in range(RUNS):
        singly.append(_seconds_per_solve(kernel, samples))
        start = time.process_time()
        count = sweep(kernel, extents, keep=10).shapes
        swept.append((time.process_time() - start) / count)
    ratio, peak = min(singly) / min(swept), _peak_megabytes(name)
    return (
        f"Sweep of {count:,} shapes of {name}",
        f"{ratio:.0f} times as fast as single solves ({min(swept) * 1e9:.0f} ns, {peak:.0f} MB)",
    )


def _axis_row() -> Row:
    kernel = _kernel("bias_add")
    seconds: dict[int, list[float]] = {100: [], 10_000_000: []}
    for _ in range(RUNS):
        for length, runs in seconds.items():
            runs.append(_seconds_per_solve(kernel, [{"s0": 100, "s1": length}] * SAMPLES))
    short, long = map(min, seconds.values())
    return (
        "Launch with an axis of ten million",
        f"{long / short:.2f} times the cost of an axis of a hundred ({long * 1e6:.0f} us)",
    )


def _kernel(name: str) -> LaunchKernel:
    return read_kernel(read_text, pair_files(map(str, META.glob(f"{name}*.json")))[0])


def _seconds_per_solve(kernel: LaunchKernel, samples: list[dict[str, int]]) -> float:
    hosts = kernel.host_shapes
    launches = [[[sample.get(n, n) for n in host] for host in hosts] for sample in samples]
    start = time.process_time()
    for shapes in launches:
        with contextlib.suppress(InputError):
            solve(kernel, shapes)
    return (time.process_time() - start) / len(launches)


def _peak_megabytes(name: str) -> float:
    """Of a fresh process that runs only this sweep."""
    command = [sys.executable, "-m", "benchmarks.launch", name]
    status = subprocess.check_output(command, cwd=META.parents[2], text=True)
    return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) * 1024 / 1e6


if __name__ == "__main__":
    sweep(_kernel(sys.argv[1]), SWEEPS[sys.argv[1]], keep=10)
    # Unlike `ru_maxrss`, this does not inherit the peak of the process that started us.
    print(Path("/proc/self/status").read_text())
