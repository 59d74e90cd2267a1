"""Time the code that hicupy generates against hand-written CUDA of the same structure."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

HERE = Path(__file__).resolve().parent

# The number of launches, then the sizes. matmul's size is compiled in, and 4001 leaves ragged tiles.
ARGUMENTS = {
    "matmul": ["20"],
    "matmul_runtime": ["20", "4001"],
    "stencil": ["400", "512", "512", "512"],
}


def build(compiler: str, source: str, program: Path) -> Path:
    subprocess.run([*compiler.split(), HERE / source, "-o", program, "-lm"], check=True)
    return program


def alternate(
    measure: Callable[[Path], float], ours: Path, theirs: Path, rounds: int
) -> tuple[list[float], list[float]]:
    """Take turns, so that drifting clocks affect both alike, and discard the first round as a warm-up."""
    times = [(measure(ours), measure(theirs)) for _ in range(1 + rounds)][1:]
    return [first for first, _ in times], [second for _, second in times]


def print_heading(baseline: str) -> None:
    print(f"{'':15}{'hicupy':>10}{'spread':>8}{baseline:>14}{'spread':>8}{'ratio':>8}")


def print_row(name: str, ours: list[float], theirs: list[float]) -> None:
    def summary(times: list[float], width: int) -> str:
        median = statistics.median(times)
        return f"{median:{width}.4f}{(max(times) - min(times)) / median:8.1%}"

    ratio = statistics.median(ours) / statistics.median(theirs)
    print(f"{name:15}{summary(ours, 10)}{summary(theirs, 14)}{ratio:8.3f}", flush=True)


def compare_on_gpu(names: list[str], rounds: int, folder: Path) -> None:
    devices = set()

    def ms_per_launch(program: Path) -> float:
        profile = folder / "profile.json"
        profile.unlink(missing_ok=True)
        environment = os.environ | {"HICUPY_PROFILE": str(profile)}
        printed = subprocess.check_output([program, *ARGUMENTS[program.stem]], env=environment, text=True)
        report = json.loads(printed if program.suffix == ".twin" else profile.read_text())
        devices.add(report["device"])
        (kernel,) = report["kernels"]
        return float(kernel["ms"] / kernel["launches"])

    print(f"Milliseconds a launch, median of {rounds} rounds. Spread is (max - min) / median.")
    print_heading("hand-written")
    for name in names:
        ours = build("hicupy-cc --backend cuda -O3", f"{name}.c", folder / f"{name}.hicupy")
        twin = build("nvcc -O3 -arch=native", f"{name}.cu", folder / f"{name}.twin")
        print_row(name, *alternate(ms_per_launch, ours, twin, rounds))
    print(f"Device: {', '.join(sorted(devices))}")


def compare_on_cpu(rounds: int, folder: Path) -> None:
    def seconds(program: Path) -> float:
        start = time.perf_counter()
        subprocess.run([program, "1"], check=True)
        return time.perf_counter() - start

    ours = build("hicupy-cc --backend cpu -O2 -DN=1024", "matmul.c", folder / "matmul.hicupy")
    sequential = build("cc -O2 -DN=1024", "matmul.c", folder / "matmul.cc")
    print(f"Seconds a whole run at N = 1024, median of {rounds} rounds. Spread is (max - min) / median.")
    print_heading("cc")
    print_row("matmul", *alternate(seconds, ours, sequential, rounds))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"default: {' '.join(ARGUMENTS)}")
    parser.add_argument("--cpu", action="store_true", help="time matmul on the CPU back end against cc")
    parser.add_argument("--rounds", type=int, default=5, help="timed rounds after the warm-up (default: 5)")
    args = parser.parse_args()
    known = ["matmul"] if args.cpu else list(ARGUMENTS)
    if not set(args.names) <= set(known):
        parser.error(f"choose names from {', '.join(known)}")
    if args.rounds < 1:
        parser.error("--rounds must be at least 1")

    try:
        with tempfile.TemporaryDirectory() as folder:
            if args.cpu:
                compare_on_cpu(args.rounds, Path(folder))
            else:
                compare_on_gpu(args.names or known, args.rounds, Path(folder))
    except subprocess.CalledProcessError as failure:
        sys.exit(f"error: {' '.join(map(str, failure.cmd))} ended with status {failure.returncode}")
    except OSError as failure:
        sys.exit(f"error: {failure}")
    return 0


if __name__ == "__main__":
    sys.exit(main())
